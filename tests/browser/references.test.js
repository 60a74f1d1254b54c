import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { invite, newProject } from "./people.js";
import { startSite } from "./site.js";
import { click, text } from "./steps.js";

const WORK = {
  DOI: "10.1000/tides", title: ["Long-term drift of tides"], "container-title": ["Ocean Letters"], issued: { "date-parts": [[2020]] },
  author: [{ given: "Ada", family: "King" }, { given: "Bo", family: "Li" }], volume: "7", page: "253-261",
};
const BIBLIOGRAPHY = `@article{right, author = {King, A. and Li, B.}, title = {Long-term drift of tides}}
@article{wrong, author = {Ada King and Bo Li}, title = {Long-term drift of tides}, year = 2017}
@article{broken, title = {Open {brace}
@article{absent, author = {Eve Nobody}, title = {Surfing <img src=x> explained}}`;

let site, crossref, isDown;
before(async () => {
  crossref = createServer((_, response) => response.writeHead(isDown ? 503 : 200).end(JSON.stringify({ message: { items: [WORK] } })));
  await once(crossref.listen(0, "127.0.0.1"), "listening");
  Object.assign(process.env, { CROSSREF_URL: `http://127.0.0.1:${crossref.address().port}`, CROSSREF_RATE: "1000" });
  site = await startSite();
});
after(() => site.close().finally(() => crossref.close()));

const badges = (page) => page.locator("#entries > li:visible .badge").allTextContents();

test("a bibliography is checked, resumed after a failure, and downloaded with its corrections", async (t) => {
  const page = await site.open(t, await invite(site, await newProject(site), ["annotator"]), "/references");
  await page.getByLabel("Paste a bibliography").fill(BIBLIOGRAPHY);
  await click(page, "Check");
  assert.equal(await text(page, "#refusal:visible"), "Choose at least one index.");

  isDown = true;
  await page.getByLabel("Crossref").check();
  await click(page, "Check");
  await page.waitForSelector("#resume");
  assert.match(await text(page, "#trouble"), /Crossref is not working/);
  assert.deepEqual(await badges(page), ["Unchecked", "Unchecked"]);

  isDown = false;
  await click(page, "Check the rest");
  await page.getByText("4 references done.", { exact: true }).waitFor();
  assert.deepEqual(await badges(page), ["Verified", "Wrong details", "Unchecked", "Not found"]);
  assert.match(await text(page, "#entries"), /Line 3: Its braces do not balance.*Surfing <img src=x> explained/s);
  assert.deepEqual(await page.locator("#entries > li > table :is(del, ins)").allTextContents(), ["2017", "2020"]);
  assert.equal(await text(page, "[data-verdict=partly]"), "0 Partly confirmed");
  await page.getByText("All fields and the corrected entry").click();
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    await site.checkAccessibility(page);
  }

  await page.locator("[data-verdict=wrong_details]").click();
  assert.deepEqual(await badges(page), ["Wrong details"]);
  const [download] = await Promise.all([page.waitForEvent("download"), click(page, "Download corrected BibTeX")]);
  assert.match(await readFile(await download.path(), "utf8"), /@article\{right,.*@article\{wrong,[^@]*year = \{2020\}.*@article\{absent,/s);
});
