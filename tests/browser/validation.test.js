/** The demo's sample of references, judged in the workbench by three people. */
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { invite } from "./people.js";
import { startSite } from "./site.js";
import { finish, follow, press, saved, send, text } from "./steps.js";

const PROJECT = "/projects/demo-literature";

let site;
before(async () => (site = await startSite({ demo: true })));
after(() => site.close());

test("three annotators judge a sample by keyboard, and an admin reads how the checker fared", async (t) => {
  const admin = await site.open(t, await invite(site, "demo-literature", ["admin"]), `${PROJECT}/validation`);
  assert.match(await text(admin), /0 of 3 annotators have submitted/);
  await site.checkPage(admin);
  for (const number of [0, 1, 2]) {
    const page = await site.open(t, await invite(site, "demo-literature", ["annotator"]), `${PROJECT}/work`);
    await send(page, "Claim");
    await page.waitForSelector(".sentence[aria-current]");
    assert.doesNotMatch(await page.content(), /(Careful|Hasty|Inventive) script/);
    if (number === 0) await site.checkPage(page);
    for (const reference of await page.locator(".sentence").allInnerTexts()) await press(page, reference.includes("Imagined") ? "d" : "f");
    await saved(page);
    await finish(page);
  }
  await follow(admin, "Validation");
  await admin.waitForSelector(".results");
  assert.match(await text(admin, ".results tbody"), /Found, with right or wrong details 100\.00/);
  await site.checkPage(admin);
  await admin.getByLabel("References", { exact: true }).fill("5");
  await send(admin, "Draw a sample");
  await admin.getByText("Sample 2 has 5 references").waitFor();
});
