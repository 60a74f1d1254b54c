import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { invite, newProject } from "./people.js";
import { startSite } from "./site.js";
import { click, send, text } from "./steps.js";

let site;
before(async () => (site = await startSite()));
after(() => site.close());

const newcomer = async () => invite(site, await newProject(site), ["researcher"]);

test("a changed password is the only one that signs in, and leads back to the page asked for", async (t) => {
  const person = await newcomer();
  const page = await site.open(t, person, "/account");
  await page.getByLabel("Current password").fill(person.password);
  await page.getByLabel("New password").fill("quite another password");
  await send(page, "Change password");
  assert.equal(await text(page, ".flash"), "Your password is changed.");
  await send(page, "Sign out");

  await page.goto("/account");
  await page.getByLabel("E-mail address").fill(person.email);
  await page.getByLabel("Password").fill(person.password);
  await click(page, "Sign in");
  assert.match(await text(page, "[role=alert]"), /wrong/);
  await page.getByLabel("Password").fill("quite another password");
  await send(page, "Sign in");
  assert.equal(await text(page, "h1"), "Your account");
});

test("an API token is shown once, and works until it is revoked", async (t) => {
  const person = await newcomer();
  const page = await site.open(t, person, "/account");
  await page.getByLabel("Name of a new token").fill("My notebook");
  await click(page, "Create token");
  const token = await page.textContent(".outcome pre");
  const me = () => fetch(`${site.url}/api/v1/me`, { headers: { Authorization: `Bearer ${token}` } });
  assert.equal((await (await me()).json()).email, person.email);
  await page.reload();
  assert.ok(!(await page.content()).includes(token));
  await send(page, "Revoke", page.locator("tr", { hasText: "My notebook" }));
  assert.equal((await me()).status, 401);
});

test("a site admin deactivates an account and then anonymises it", async (t) => {
  const person = await newcomer();
  const page = await site.open(t, await site.admin(), "/users");
  const row = page.locator("form", { hasText: person.email });
  await send(page, "Deactivate", row);
  await send(page, "Anonymise", row);
  assert.equal(await text(page, ".flash"), `The account is now Former member ${person.id}.`);
  assert.ok(!(await page.content()).includes(person.email));
});
