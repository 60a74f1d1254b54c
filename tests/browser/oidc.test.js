/** Single sign-on through a real, certified provider. It is at `localhost`, which is another site than `127.0.0.1`. */
import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import Provider from "oidc-provider";
import { invite, newProject } from "./people.js";
import { startSite } from "./site.js";
import { click, follow, send, text } from "./steps.js";

const CLIENT = { client_id: "secondread", client_secret: "a secret: with +odd &characters" };
/** What the provider says of each login. */
const people = {};
const listener = createServer();
let site;

before(async () => {
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://localhost:${listener.address().port}`;
  const settings = { ISSUER: issuer, CLIENT_ID: CLIENT.client_id, CLIENT_SECRET: CLIENT.client_secret, NAME: "Campus" };
  site = await startSite({ env: Object.fromEntries(Object.entries(settings).map(([name, value]) => [`SECONDREAD_OIDC_${name}`, value])) });
  const provider = new Provider(issuer, {
    clients: [{ ...CLIENT, redirect_uris: [`${site.url}/sign-in/callback`] }],
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    pkce: { required: () => true },
    claims: { email: ["email", "email_verified"], profile: ["name"] },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...people[sub] }) }),
  });
  // Its own pages would load a font from the internet.
  provider.use(async (context, next) => {
    await next();
    if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
  });
  listener.on("request", provider.callback());
});
after(() => site.close().finally(() => listener.close()));

/** Signs in and agrees at the provider, and waits until the browser is back. */
async function atProvider(page, login, claims) {
  people[login] = claims;
  await page.locator("[name=login]").fill(login);
  await page.locator("[name=password]").fill("any");
  await click(page, "Sign-in");
  await click(page, "Continue");
  await page.waitForURL(`${site.url}/**`);
}

async function invitation(email, consentText = "") {
  const [admin, slug] = [await site.admin(), await newProject(site)];
  const settings = await admin.api("GET", `/projects/${slug}/settings`);
  await admin.api("PUT", `/projects/${slug}/settings`, { ...settings, consent_text: consentText });
  return (await admin.api("POST", `/projects/${slug}/invitations`, { emails: email, roles: ["researcher"] }))[0].link;
}

test("an invited address gets in once it is verified, and comes to the page asked for", async (t) => {
  await invitation("ada@example.org");
  const page = await site.open(t, null, "/account");
  await site.checkAccessibility(page);
  await click(page, "Sign in with Campus");
  await atProvider(page, "ada", { name: "Ada L.", email: "ada@example.org", email_verified: false });
  assert.match(await text(page), /Campus has not verified your address/);

  people.ada.email_verified = true;
  await page.goto("/account");
  const [callback] = await Promise.all([page.waitForRequest(/callback/), click(page, "Sign in with Campus")]);
  await page.waitForURL(`${site.url}/account`);
  assert.match(await text(page, "body"), /Ada L\..*ada@example.org.*You can sign in with Campus/);
  await site.checkAccessibility(page);
  assert.equal((await page.goto(callback.url())).status(), 403);
});

test("an invitation's link is accepted without a password, after consent", async (t) => {
  const page = await site.open(t, null, await invitation("ben@example.org", "I agree to be timed."));
  await click(page, "Join with Campus");
  assert.match(await text(page, "[role=alert]"), /agree to its consent text/);
  await page.getByLabel("I have read this").check();
  await click(page, "Join with Campus");
  await atProvider(page, "b123", { name: "Ben B.", email: "b123@campus.example", email_verified: true });
  assert.match(page.url(), /\/projects\/study-/);
  await follow(page, "Ben B.");
  await page.getByText("ben@example.org").waitFor();
});

test("an account is connected from inside, and refused once it is deactivated", async (t) => {
  const person = await invite(site, await newProject(site), ["researcher"]);
  const page = await site.open(t, person, "/account");
  await click(page, "Connect");
  await atProvider(page, "cy", {});
  await send(page, "Sign out");
  await click(page, "Sign in with Campus");
  await page.waitForURL(`${site.url}/`);
  await (await site.admin()).api("PATCH", `/users/${person.id}`, { active: false });
  await page.reload();
  await click(page, "Sign in with Campus");
  await page.getByText("Your account has been deactivated").waitFor();
});

test("cancelling at the provider says so", async (t) => {
  const page = await site.open(t, null, "/sign-in");
  await click(page, "Sign in with Campus");
  await follow(page, "[ Cancel ]");
  await page.getByText("cancelled or refused at Campus").waitFor();
});
