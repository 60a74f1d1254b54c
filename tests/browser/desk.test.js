import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { startSite } from "./site.js";

const REVIEW = ["Both find this fine.", "Only one objects to this.", "Both object to this alike.", "They differ on the type.", "One more dispute."];

let site;
before(async () => (site = await startSite()));
after(() => site.close());

/** Submits labels that are fine, except for `faults`: `{position: [index of the type, explanation]}`. */
async function submit(person, faults) {
  const path = `/assignments/${person.assignmentId}`;
  const { reviews, error_types, guidelines, bundle_id } = await person.api("GET", path);
  const { passages } = await person.api("GET", `/bundles/${bundle_id}/paper`);
  const evidence = [{ source: "paper", passage: passages.find(({ html }) => html.includes("three seeds")).id, page: null, quote: "three seeds" }];
  const changes = reviews[0].segments.map(({ id }, i) => ({
    segment: id,
    version: 0,
    unsure: false,
    question: "",
    bulk: false,
    ...(faults[i]
      ? { verdict: "deficient", error_type: error_types[faults[i][0]].key, explanation: faults[i][1], evidence }
      : { verdict: "fine", error_type: null, explanation: "", evidence: [] }),
  }));
  await person.api("PUT", `${path}/labels`, { guidelines_version: guidelines.version, changes });
  await person.api("POST", `${path}/submit`);
}

/** Opens a desk on which sentences 1, 3 and 4 are disputed. */
async function open(t) {
  const { annotators, adjudicator, bundleId } = await site.study({ reviews: [REVIEW], body: "We report the mean of three seeds." });
  await submit(annotators[0], { 1: [0, "It is <b>in</b> the paper."], 2: [0, "Wrong."], 3: [0, "One type."] });
  await submit(annotators[1], { 2: [0, "Mistaken."], 3: [1, "Another type."], 4: [1, "Too vague."] });
  const path = `/bundles/${bundleId}/desk`;
  await adjudicator.api("POST", `/bundles/${bundleId}/adjudicator`);
  const context = await adjudicator.newContext();
  t.after(() => context.close());
  const page = await context.newPage();
  await page.goto(site.url + path);
  await page.waitForSelector(".sentence[aria-current]");
  const desk = () => adjudicator.api("GET", path);
  const { reviews, labels, error_types } = await desk();
  const ids = reviews[0].segments.map(({ id }) => id);
  return {
    page,
    desk,
    types: error_types,
    /** The label that has this explanation; the letters are shuffled. */
    label: (explanation) => labels.find((label) => label.explanation === explanation),
    async press(...keys) {
      for (const key of keys) await page.keyboard.press(key);
    },
    async decisions() {
      await page.waitForSelector('#save-state[data-state="saved"]', { state: "attached" });
      const { decisions } = await desk();
      return ids.map((id) => decisions.find(({ segment }) => segment === id));
    },
  };
}

const currentText = (page) => page.textContent(".sentence[aria-current]");

test("disputes are settled and the bundle is made final by keyboard alone", async (t) => {
  const { page, press, label, types, decisions, desk } = await open(t);
  assert.equal(await currentText(page), REVIEW[1]);
  assert.equal(await page.locator(".sentence.disputed").count(), 3);
  const taken = label("It is <b>in</b> the paper.");
  assert.equal(await page.textContent(`.opinion[data-letter="${taken.letter}"] .plain`), taken.explanation);
  await press(taken.letter.toLowerCase(), "m");
  await page.keyboard.type("Checked against the paper.");
  await press("Enter", "n");
  assert.equal(await currentText(page), REVIEW[3]);
  await press("w");
  await page.keyboard.type(types[2].name);
  await press("Enter", "ControlOrMeta+a");
  await page.keyboard.type("Neither has it right.");
  await press("Enter", "n", "f");

  const [, first, agreed, second, third] = await decisions();
  assert.deepEqual([first.took, first.explanation, first.evidence], [taken.letter, taken.explanation, taken.evidence]);
  assert.equal(first.note, "Checked against the paper.");
  assert.equal(agreed, undefined);
  assert.deepEqual([second.took, second.error_type, second.explanation], [null, types[2].key, "Neither has it right."]);
  assert.equal(third.verdict, "fine");

  await press("s", "Enter");
  await page.waitForSelector("body.read-only");
  assert.equal((await desk()).state, "final");
  await press("j", "f");
  assert.equal(await page.locator('.sentence[data-tag^="Decided"]').count(), 3, "a final bundle ignores editing keys");
  await site.checkAccessibility(page);

  await page.click("[data-command=reopen]");
  await page.fill("#reopen textarea", "The guidelines changed.");
  await page.click("#reopen .primary");
  await page.waitForSelector('#save-state[data-state="saved"]');
  assert.equal((await desk()).state, "adjudication");
});

test("editing a label that was taken makes it the adjudicator's own, until undone", async (t) => {
  const { page, press, label, decisions } = await open(t);
  const { letter, explanation } = label("It is <b>in</b> the paper.");
  await page.getByRole("button", { name: `Take ${letter}` }).click();
  await press("Enter");
  await page.keyboard.type(" Twice.");
  const edited = (await decisions())[1];
  assert.deepEqual([edited.took, edited.explanation], [null, `${explanation} Twice.`]);
  await press("Escape", "z");
  assert.equal((await decisions())[1].took, letter);
});

test("an agreed label can be overruled, and the history shows every step", async (t) => {
  const { page, press, decisions } = await open(t);
  await press("j", "f", "m");
  await page.keyboard.type("Both misread it.");
  await press("Enter", "h");
  await page.waitForSelector("#history[open]");
  const history = await page.textContent("#history tbody");
  for (const words of ["Wrong.", "Mistaken.", "Adjudicator", "Both misread it."]) assert.ok(history.includes(words), words);
  assert.equal((await decisions())[2].verdict, "fine");
  await site.checkAccessibility(page);
  await press("Escape", "x");
  assert.equal((await decisions())[2]?.verdict ?? null, null);
});

test("finalizing points to the open disputes", async (t) => {
  const { page, press, desk } = await open(t);
  await press("f", "s", "Enter");
  await page.waitForSelector("#incomplete");
  assert.equal(await page.textContent("#gaps"), "2 sentences with no decision");
  assert.equal(await currentText(page), REVIEW[3]);
  assert.equal((await desk()).state, "adjudication");
});

test("a decision that could not be sent survives a reload", async (t) => {
  const { page, press, decisions } = await open(t);
  await page.route("**/decisions", (route) => route.abort());
  // A route that is added to an open page can miss its next request.
  await page.reload();
  await press("f");
  await page.reload();
  await page.waitForSelector('#save-state[data-state="offline"]');
  await page.unroute("**/decisions");
  assert.equal((await decisions())[1].verdict, "fine");
});

test("an annotator's evidence leads to the paper, and the desk is accessible", async (t) => {
  const { page, press } = await open(t);
  await page.click(".opinion .citation button");
  assert.match(await page.textContent("#panel-paper .target"), /three seeds/);
  await site.checkAccessibility(page);
  await page.emulateMedia({ colorScheme: "dark" });
  await page.setViewportSize({ width: 768, height: 1024 });
  await press("n", "a");
  await site.checkAccessibility(page);
});
