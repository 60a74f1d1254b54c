/** The forms with which an admin shapes a project. */
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { PASSWORD, importPaper, invite, newProject } from "./people.js";
import { startSite } from "./site.js";
import { click, file, finish, follow, object, send, text } from "./steps.js";

let site;
before(async () => (site = await startSite()));
after(() => site.close());

async function open(t, section) {
  const slug = await newProject(site);
  return { slug, page: await site.open(t, await site.admin(), `/projects/${slug}/${section}`) };
}

async function saveRow(row) {
  await click(row, "Save");
  await row.getByText("Saved", { exact: true }).waitFor();
}

test("saving a row keeps the edits in the others, and leaving them unsaved asks first", async (t) => {
  const { page } = await open(t, "settings");
  const [first, second] = [0, 1].map((i) => page.locator("[data-stay]").nth(i));
  await first.getByLabel("Definition").fill("The first, reworded.");
  await second.getByLabel("Definition").fill("The second, reworded.");
  await saveRow(first);
  assert.equal(await second.getByLabel("Definition").inputValue(), "The second, reworded.");
  assert.equal(await second.locator("output").textContent(), "Not saved");
  await site.checkAccessibility(page);

  const asked = [];
  page.on("dialog", (dialog) => asked.push(dialog.type()) && dialog.dismiss());
  await Promise.all([page.waitForEvent("dialog"), page.evaluate(() => location.reload())]);
  await saveRow(second);
  await page.reload();
  assert.deepEqual(asked, ["beforeunload"]);
  assert.equal(await first.getByLabel("Definition").inputValue(), "The first, reworded.");
  assert.equal(await second.getByLabel("Definition").inputValue(), "The second, reworded.");
});

test("edited guidelines and error types reach the workbench", async (t) => {
  const { admin, slug, annotators } = await site.study({ reviews: [["One remark."]] });
  const page = await site.open(t, admin, `/projects/${slug}/guidelines`);
  await page.getByText("Edit", { exact: true }).click();
  await page.getByLabel("Text, in Markdown").fill("Be **fair**.");
  await send(page, "Save as version 2");
  await follow(page, "Earlier");
  assert.match(await text(page, ".lead"), /Version 1 of 2/);
  await page.goto(`/projects/${slug}/settings`);
  await page.getByLabel("New type").fill("Rudeness");
  await page.getByLabel("Its definition").fill("Insults the authors.");
  await send(page, "Add");
  const neglect = page.locator('form:has([value="Neglect"])');
  await neglect.getByLabel("Retired").check();
  await saveRow(neglect);

  const bench = await site.open(t, annotators[0], `/assignments/${annotators[0].assignmentId}`);
  assert.equal(await bench.textContent("#guidelines strong"), "fair");
  const types = await bench.locator("#definitions dt").allTextContents();
  assert.deepEqual([types.includes("Rudeness"), types.includes("Neglect")], [true, false]);
});

test("papers are assigned automatically, and late work shows on the dashboard", async (t) => {
  const { page, slug } = await open(t, "bundles");
  await importPaper(site, slug, { title: "On Tides", reviews: [["One remark."]] });
  await invite(site, slug, ["annotator"], "Ada");
  await page.getByText("Assign automatically").click();
  await send(page, "Assign");
  assert.equal(await text(page, ".flash"), "New assignments: 1. Places still free: 1.");
  await follow(page, "On Tides");
  await page.getByLabel("Due date of Ada").fill("2020-01-31");
  await send(page, "Set due date");
  await follow(page, "Dashboard");
  assert.match(await text(page, "#overdue"), /On Tides Ada Due 2020-01-31/);
  await follow(page, "Audit log");
  assert.match(await text(page, "tbody"), /Imported/);
});

test("a member's roles change, and a password link lets them in", async (t) => {
  const { page, slug } = await open(t, "members");
  const person = await invite(site, slug, ["annotator"], "Grace");
  await page.reload();
  const row = page.locator("form", { hasText: "Grace" });
  await row.getByLabel("Researcher").check();
  await saveRow(row);
  await follow(page, "Accounts");
  await click(row, "Password link");
  const theirs = await site.open(t, null, await row.locator(".outcome pre").textContent());
  await theirs.getByLabel("Password").fill(`${PASSWORD}, renewed`);
  await send(theirs, "Save and sign in");
  assert.match(await text(theirs), /annotator researcher/);
  await send(page, "Deactivate", page.locator("form", { hasText: person.email }));
  await theirs.reload();
  assert.equal(await text(theirs, "h1"), "Sign in");
});

test("reopened gold makes a second release, which is compared and scored again", async (t) => {
  const { page, slug } = await open(t, "runs");
  const review = [{ segment_text: "There is no baseline.", reliability: "No" }, { segment_text: "It is dull.", reliability: "Yes" }];
  const bundle = await importPaper(site, slug, { title: "On Tides", reviews: [review] });
  await page.reload();
  for (const [name, segment] of [["Good", 0], ["Stray", 9]]) {
    await page.getByText("Upload predictions").click();
    await page.getByLabel("Prediction file").setInputFiles(file(`${name}.csv`, `paper,review,segment\nOn Tides,review#1,${segment}\n`));
    await send(page, "Upload and score");
    await page.waitForSelector("#runs:not([data-live])");
  }
  assert.match(await text(page, "#runs"), /Stray .*Failed .*(line|row) 2.*Good .*F1 1\.000/);
  await send(page, "Archive", page.locator("tr", { hasText: "Stray" }));

  await page.goto(`/bundles/${bundle}`);
  await page.getByLabel("Reason to reopen").fill("A fault was missed.");
  await send(page, "Reopen");
  const desk = await site.open(t, await invite(site, slug, ["adjudicator"]), `/projects/${slug}`);
  await send(desk, "Claim");
  await object(desk, "It is dull.", "Subjective", "It gives no reason.");
  await finish(desk);

  await follow(page, "Releases");
  await send(page, "Make a release");
  await send(page, "Compare");
  assert.match(await text(page), /It is dull\. .*Before Fine After Subjective It gives no reason\./);
  await site.checkAccessibility(page);
  await follow(page, "Runs");
  await send(page, "Score on release 2");
  await page.getByRole("link", { name: "F1 0.667" }).click();
  assert.match(await text(page, ".lead"), /release 2/);
});
