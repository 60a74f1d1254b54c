/** Every page, with the demo's data and in an empty project: accessible in light and dark, and never wider than the screen. */
import assert from "node:assert/strict";
import { readFile, readdir } from "node:fs/promises";
import { after, before, test } from "node:test";
import { modelServer } from "./models.js";
import { newProject } from "./people.js";
import { startSite } from "./site.js";
import { file, send } from "./steps.js";

/** The router's own list, so that a new page fails the last test until it is checked here. */
const folder = new URL("../../src/web/pages/", import.meta.url);
const routesOf = async (name) => [...(await readFile(new URL(name, folder), "utf8")).matchAll(/\("(\/[^"*]*)", get\(/g)].map(([, route]) => route);
const sectionsOf = (routes) => routes.flatMap((route) => route.match(/^\/projects\/\{project\}\/([\w-]+)$/)?.[1] ?? []);
/** These have tests of their own, which need models and other data. */
const APART = ["analysis.rs", "literature.rs", "references.rs"];
const ROUTES = (await Promise.all((await readdir(folder)).filter((name) => name.endsWith(".rs") && !APART.includes(name)).map(routesOf))).flat();
const SECTIONS = sectionsOf(ROUTES).filter((name) => !["setup", "validation"].includes(name));
const checked = [];

let site;
before(async () => (site = await startSite({ demo: true })));
after(() => site.close());

async function check(page, address) {
  if (address) assert.equal((await page.goto(address)).status(), 200, address);
  await site.checkPage(page);
  checked.push(new URL(page.url()).pathname);
}

/** Gives the site admin every role in a project, and opens a page. */
async function asEveryone(t, slug) {
  const admin = await site.admin();
  await admin.api("PUT", `/projects/${slug}/members/${admin.id}`, { roles: ["annotator", "adjudicator", "admin", "researcher"] });
  return site.open(t, admin, "/");
}

test("the pages outside projects", async (t) => {
  const visitor = await site.open(t, null, "/sign-in");
  await check(visitor);
  await check(visitor, site.links.setup);
  const admin = await site.admin();
  const [{ link }] = await admin.api("POST", "/projects/demo/invitations", { emails: "someone.with.a.long.address@example.org", roles: ["annotator"] });
  await check(visitor, link);
  const page = await site.open(t, admin, "/no-such-page");
  await check(page);
  for (const address of ["/", "/account", "/users", "/providers"]) await check(page, address);
});

test("the pages of an empty project, which say what to do next", async (t) => {
  const slug = await newProject(site);
  const page = await asEveryone(t, slug);
  for (const section of SECTIONS.filter((name) => name !== "diff")) {
    await check(page, `/projects/${slug}/${section}`);
    assert.ok(await page.locator("main :is(.empty, form, table)").count(), `${section} is blank`);
  }
});

test("the pages of the demo project", async (t) => {
  const page = await asEveryone(t, "demo");
  for (const section of SECTIONS) await check(page, `/projects/demo/${section}${section === "diff" ? "?from=1&to=current" : ""}`);
  const { items } = await (await site.admin()).api("GET", "/projects/demo/bundles");
  const bundle = (state) => `/bundles/${items.find((one) => one.state === state).id}`;
  for (const state of ["open", "labelling", "final"]) await check(page, bundle(state));
  for (const part of ["gold", "segments"]) await check(page, `${bundle("final")}/${part}`);

  await page.goto("/projects/demo/imports");
  await page.getByLabel(/^Files/).setInputFiles(file("reviews.csv", "title,review\nOn Tides,It is clear.\n"));
  await send(page, "Preview");
  await page.getByText("Would add").waitFor();
  await check(page);
});

test("the pages of a model's run and of its leaderboard", async (t) => {
  const [admin, page] = [await site.admin(), await asEveryone(t, "demo")];
  await admin.api("PUT", "/providers", { name: "Stand-in", kind: "openai", base_url: await modelServer(t) });
  const { run } = await admin.api("POST", "/projects/demo/critiques", { provider: "Stand-in", model: "a-model-with-a-long-name-7B-Instruct" });
  await page.goto(`/projects/demo/runs/${run.id}`);
  await page.waitForSelector("#run .badge.done");
  await check(page);
  const links = ["/calls/", "/entries/"].map((part) => page.locator(`main a[href*="${part}"]`).first().getAttribute("href"));
  for (const address of await Promise.all(links)) await check(page, address);
  for (const view of ["tradeoff", "strategies", "explanations", "types", "cost"]) await check(page, `/projects/demo/leaderboard?view=${view}`);
  await admin.api("PUT", "/projects/demo/leaderboard/publication", { published: true });
  await check(await site.open(t, null, "/boards/demo"));
});

test("the demo's links lead an annotator to the workbench and an adjudicator to the desk", async (t) => {
  const annotator = await site.open(t, null, site.links.annotator);
  await check(annotator);
  await check(annotator, await annotator.getByRole("link", { name: "Continue" }).getAttribute("href"));
  const adjudicator = await site.open(t, null, site.links.adjudicator);
  await send(adjudicator, "Claim", adjudicator.locator("tr:has(.badge.warn)"));
  await check(adjudicator);
});

test("no page was left out", () => {
  assert.ok(ROUTES.length > 20, "the router's list was read");
  const seen = (route) => checked.some((address) => new RegExp(`^${route.replace(/\{\w+\}/g, "[^/]+")}$`).test(address));
  // The first and the last only lead to other pages, and validation.test.js has the second.
  assert.deepEqual(ROUTES.filter((route) => !seen(route)), ["", "/validation", "/setup"].map((rest) => `/projects/{project}${rest}`));
});
