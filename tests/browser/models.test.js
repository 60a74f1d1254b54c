/** From a provider to a leaderboard row, through the pages. */
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { modelServer } from "./models.js";
import { importPaper, invite, newProject } from "./people.js";
import { startSite } from "./site.js";
import { click, follow, send, text } from "./steps.js";

let site;
before(async () => (site = await startSite()));
after(() => site.close());

test("a site admin adds a provider, and a researcher runs, compares, combines and generates", async (t) => {
  const [address, slug] = [await modelServer(t), await newProject(site)];
  const admin = await site.open(t, await site.admin(), "/providers");
  const form = admin.locator("h2 + .card");
  await form.getByLabel("Name", { exact: true }).fill("Lab");
  await form.getByLabel(/^Address/).fill(address);
  await click(form, "Test connection");
  await form.getByText("It answered. Its models: small-model").waitFor();
  await send(admin, "Save", form);

  for (const title of ["On Tides", "On Winds"]) {
    const review = [{ segment_text: `It is about ${title}.`, reliability: "Yes" }, { segment_text: "It is dull.", reliability: "No" }];
    await importPaper(site, slug, { title, reviews: [review] });
  }
  const page = await site.open(t, await invite(site, slug, ["researcher"]), `/projects/${slug}/runs`);
  async function start(heading) {
    const card = page.locator("details.card", { hasText: heading });
    await card.getByText(heading).click();
    await card.getByLabel("Provider").selectOption("Lab");
    await card.getByLabel("Model", { exact: true }).fill("small-model");
    const asked = page.waitForEvent("dialog");
    await send(page, "Estimate and start", card);
    assert.match((await asked).message(), new RegExp(`2 papers.* will be sent to ${address}: \\d calls`));
  }
  await start("Run a model as meta-reviewer");
  await page.getByRole("link", { name: "Best F1 1.000" }).click();
  assert.match(await text(page, "#board"), /1= small-model, Both-No 1\.000/);
  await click(page, "F1");
  await click(page, "F1");
  assert.match(await text(page, "#board tbody tr"), /^ ?Random/);

  await page.getByText("Compare two rows").click();
  await click(page, "Test the difference");
  await page.getByText("The difference in F1 is +0.333").waitFor();
  await page.getByText("Combine rows by vote").click();
  for (const name of ["Labeling-All", "Select-Deficient"]) await page.getByRole("checkbox", { name: `small-model, ${name}` }).check();
  await send(page, "Combine");
  await page.getByRole("link", { name: "F1 1.000 on human reviews", exact: true }).waitFor();

  await start("Have a model write reviews");
  await page.getByText("Queued 2 reviews for labelling").waitFor();
  await follow(page, "Prompts");
  const prompt = page.locator("details.card").first();
  await prompt.locator("summary").click();
  await prompt.locator("textarea").fill("{body_text} {review_text}");
  await send(page, "Save as version 1", prompt);
  assert.match(await text(page), /Labeling-All Version 1/);
});
