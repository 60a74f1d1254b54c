/** Accounts and studies, set up through the API. */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

export const PASSWORD = "a long enough password";
let serial = 0;

/** Calls the API, and fails on a refusal. */
async function send(site, headers, method, path, body) {
  const json = body !== undefined && !(body instanceof FormData);
  const response = await fetch(`${site.url}/api/v1${path}`, {
    method,
    headers: { ...headers, ...(json && { "Content-Type": "application/json" }) },
    body: json ? JSON.stringify(body) : body,
  });
  const text = await response.text();
  assert.ok(response.ok, `${method} ${path}: ${response.status} ${text}`);
  return { reply: text ? JSON.parse(text) : null, cookie: response.headers.getSetCookie()[0]?.split(";")[0] };
}

/** Makes an account from a set-up or invitation link. Its API calls use a token, so they outlive its logins. */
export async function redeem(site, link, name, email) {
  const { reply: account, cookie } = await send(site, {}, "POST", new URL(link).pathname, { email, name, password: PASSWORD });
  const { reply: token } = await send(site, { cookie }, "POST", "/me/tokens", { name: "tests" });
  const api = async (...request) => (await send(site, { Authorization: `Bearer ${token.secret}` }, ...request)).reply;
  return {
    ...account,
    password: PASSWORD,
    api,
    async newContext(options) {
      const context = await site.newContext(options);
      const [name, value] = cookie.split("=");
      await context.addCookies([{ name, value, url: site.url }]);
      return context;
    },
    async expireLogins() {
      for (const { id, kind } of await api("GET", "/me/credentials")) if (kind !== "token") await api("DELETE", `/me/credentials/${id}`);
    },
  };
}

/** A new account with these roles in a project. */
export async function invite(site, slug, roles, name = `Person ${serial + 1}`) {
  const admin = await site.admin();
  const [{ link, email }] = await admin.api("POST", `/projects/${slug}/invitations`, { emails: `person${++serial}@example.org`, roles });
  return redeem(site, link, name, email);
}

export async function newProject(site) {
  const slug = `study-${++serial}`;
  await (await site.admin()).api("POST", "/projects", { slug, name: `Study ${serial}` });
  return slug;
}

/**
 * A line of a ReviewCritique file.
 * @param {{title: string, body?: string, rebuttal?: string, reviews: (string | object)[][]}} paper A segment is its text, or all its fields.
 */
export function paperLine({ title, body = "Some body text.", rebuttal, reviews }) {
  const keyed = reviews.map((segments, i) => [
    `review#${i + 1}`,
    { review: segments.map((one) => (typeof one === "string" ? { segment_text: one } : one)), rebuttals: rebuttal && !i ? [rebuttal] : [] },
  ]);
  return `${JSON.stringify({ title, decision: "accepted", body_text: body, ...Object.fromEntries(keyed) })}\n`;
}

function upload(name, content) {
  const form = new FormData();
  form.append("file", new Blob([content]), name);
  return form;
}

/** Imports a paper, and gives its bundle's id. Labels in it become gold. */
export async function importPaper(site, slug, paper) {
  const admin = await site.admin();
  const form = upload("paper.jsonl", paperLine(paper));
  form.append("apply", "true");
  form.append("without_labels", String(typeof paper.reviews[0][0] === "string"));
  let job = await admin.api("POST", `/projects/${slug}/imports`, form);
  while (job.status === "queued" || job.status === "running") {
    await sleep(25);
    job = await admin.api("GET", `/projects/${slug}/imports/${job.id}`);
  }
  assert.equal(job.status, "done", job.error);
  const { id } = (await admin.api("GET", `/projects/${slug}/bundles`)).items.find(({ title }) => title === paper.title);
  if (paper.pdf) await admin.api("PUT", `/bundles/${id}/submission`, upload("paper.pdf", paper.pdf));
  return id;
}

/** A new project with one paper, its two annotators and an adjudicator. */
export async function study(site, paper) {
  const [admin, slug] = [await site.admin(), await newProject(site)];
  const [bundleId, adjudicator, ...annotators] = await Promise.all([
    importPaper(site, slug, { title: `The paper of ${slug}`, ...paper }),
    ...["adjudicator", "annotator", "annotator"].map((role) => invite(site, slug, [role])),
  ]);
  for (const person of annotators) person.assignmentId = (await admin.api("POST", `/bundles/${bundleId}/assignments`, { user_id: person.id })).id;
  return { slug, bundleId, annotators, adjudicator, admin };
}
