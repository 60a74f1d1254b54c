/** The analyses of the demo, with a real embedder. */
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, before, test } from "node:test";
import { startSite } from "./site.js";
import { follow, send, text } from "./steps.js";

let site;
before(async () => (site = await startSite({ demo: true })));
after(() => site.close());

test("an admin goes from an error type to its sentences", async (t) => {
  const page = await site.open(t, null, site.links.admin);
  await follow(page, "Analyses");
  await page.waitForSelector("section svg");
  await site.checkPage(page);
  const row = page.locator(".results tbody tr").first();
  const type = await row.locator("td").first().innerText();
  await row.getByRole("link").first().click();
  await page.waitForURL(/sentences/);
  assert.match(await text(page), new RegExp(type));
  await site.checkPage(page);
});

test("a researcher runs diversity, downloads its chart and reads the most generic sentences", async (t) => {
  const page = await site.open(t, null, site.links.researcher);
  await follow(page, "Analyses");
  await follow(page, "Diversity");
  await send(page, "Run with this model");
  await page.getByRole("heading", { name: "ITF-IDF by section" }).waitFor({ timeout: 300_000 });
  await site.checkPage(page);
  const [download] = await Promise.all([page.waitForEvent("download"), follow(page.locator("section").first(), "SVG")]);
  assert.match(await readFile(await download.path(), "utf8"), /^<svg.*Whole review/s);
  await page.locator(".results a").first().click();
  await page.getByRole("heading", { name: "The most generic sentences" }).waitFor();
  await site.checkPage(page);
});
