import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { startSite } from "./site.js";

const REVIEW = ["The first remark.", "The second remark.", "The third remark."];
const LABELS = "**/api/v1/assignments/*/labels";

let site;
before(async () => (site = await startSite()));
after(() => site.close());

const status = (page, state) => page.waitForSelector(`#save-state[data-state="${state}"]`, { state: "attached" });

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** Marks the current sentence deficient, and leaves the caret in its explanation. */
async function explain(page, text) {
  await press(page, "d", "Enter");
  await page.keyboard.type(text);
}

async function setUp(t) {
  const study = await site.study({ reviews: [REVIEW] });
  const [person] = study.annotators;
  const context = await person.newContext();
  t.after(() => context.close());
  const path = `/assignments/${person.assignmentId}`;
  const work = () => person.api("GET", path);

  async function openTab(at = path) {
    const page = await context.newPage();
    await page.goto(site.url + at);
    await page.click(".sentence >> nth=0");
    return page;
  }

  /** For each sentence, the explanation or else the verdict that the server holds. */
  async function stored() {
    const { reviews, labels } = await work();
    const found = reviews[0].segments.map(({ id }) => labels.find(({ segment }) => segment === id));
    return found.map((label) => label?.explanation || label?.verdict || null);
  }

  // The route is there before any page, as one added later can miss the next request.
  let fault;
  await context.route(LABELS, (route) => (fault ? fault(route) : route.continue()));
  const cutSaves = (how = (route) => route.abort()) => (fault = how);
  const mendSaves = () => (fault = undefined);
  return { study, person, context, work, openTab, stored, cutSaves, mendSaves };
}

test("text that is half typed survives a reload", async (t) => {
  const { openTab, stored, cutSaves, mendSaves } = await setUp(t);
  const page = await openTab();
  cutSaves();
  await explain(page, "Half a thou");
  await page.reload();
  await status(page, "offline");
  assert.equal(await page.inputValue("#explanation"), "Half a thou");
  mendSaves();
  await status(page, "saved");
  assert.deepEqual(await stored(), ["Half a thou", null, null]);
  assert.deepEqual(await page.evaluate(() => Object.keys(localStorage).filter((key) => key.includes("outbox"))), []);
});

test("a dead network loses nothing, and the last word on each sentence wins", async (t) => {
  const { context, openTab, stored, work } = await setUp(t);
  const page = await openTab();
  await context.setOffline(true);
  await press(page, "f", "f", "k", "k");
  await explain(page, "On second thoughts.");
  await press(page, "Enter", "x", "j", "f", "m");
  await page.keyboard.type("Written on a train.");
  await status(page, "offline");
  await context.setOffline(false);
  await status(page, "saved");
  assert.deepEqual(await stored(), ["On second thoughts.", null, "fine"]);
  assert.equal((await work()).notes.text, "Written on a train.");
});

test("a save whose reply was lost is resent before the edits that follow it", async (t) => {
  const { openTab, stored, cutSaves, mendSaves } = await setUp(t);
  const page = await openTab();
  // The server gets each request, and the page no reply. The reload may cancel one half-way.
  cutSaves((route) => route.fetch().then(() => route.abort()).catch(() => {}));
  await press(page, "f");
  await status(page, "offline");
  assert.deepEqual(await stored(), ["fine", null, null]);
  await press(page, "k");
  await explain(page, "Not fine after all.");
  await page.reload();
  mendSaves();
  await status(page, "saved");
  assert.deepEqual(await stored(), ["Not fine after all.", null, null]);
});

test("a server restart loses nothing", async (t) => {
  const { openTab, stored } = await setUp(t);
  const page = await openTab();
  await press(page, "f");
  await status(page, "saved");
  await site.stopServer();
  try {
    await explain(page, "Typed while it was down.");
    await status(page, "offline");
  } finally {
    await site.startServer();
  }
  await status(page, "saved");
  assert.deepEqual(await stored(), ["fine", "Typed while it was down.", null]);
});

test("an expired login is renewed in place, and the outbox drains", async (t) => {
  const { person, openTab, stored } = await setUp(t);
  const page = await openTab();
  await person.expireLogins();
  await explain(page, "Typed while signed out.");
  await status(page, "signed-out");
  await press(page, "Enter", "c", "Enter");
  await page.fill("#sign-in [name=email]", person.email);
  await page.fill("#sign-in [name=password]", person.password);
  await site.checkAccessibility(page);
  await press(page, "Enter");
  await status(page, "saved");
  assert.deepEqual(await stored(), ["Typed while signed out.", null, null]);
});

test("another account in the same browser neither sees nor sends the outbox", async (t) => {
  const { study, person, context, openTab, stored } = await setUp(t);
  const other = study.annotators[1];
  const signIn = (page, { email, password }) =>
    page.evaluate(async (fields) => (await import("/static/api.js")).call("POST", "/session", fields), { email, password });
  const mine = await openTab();
  await signIn(mine, other);
  await explain(mine, "For my eyes only.");
  await status(mine, "signed-out");
  await mine.close();

  const sent = [];
  context.on("request", (request) => sent.push(request.postData() ?? ""));
  const theirs = await openTab(`/assignments/${other.assignmentId}`);
  assert.equal(await theirs.inputValue("#explanation"), "");
  await press(theirs, "f");
  await status(theirs, "saved");
  assert.ok(sent.some((body) => body.includes("fine")) && !sent.some((body) => body.includes("my eyes")));
  assert.deepEqual(await stored(), [null, null, null]);

  await signIn(theirs, person);
  await status(await openTab(), "saved");
  assert.deepEqual(await stored(), ["For my eyes only.", null, null]);
});

test("an open tab takes over what a closing tab leaves unsent", async (t) => {
  const { openTab, stored, cutSaves, mendSaves } = await setUp(t);
  const [staying, closing] = [await openTab(), await openTab()];
  cutSaves();
  await explain(closing, "Left behind.");
  await status(closing, "offline");
  assert.equal(await staying.inputValue("#explanation"), "");
  await closing.close();
  await status(staying, "offline");
  mendSaves();
  await status(staying, "saved");
  assert.deepEqual(await stored(), ["Left behind.", null, null]);
});

test("what two closed tabs left unsent is all picked up", async (t) => {
  const { openTab, stored, cutSaves, mendSaves } = await setUp(t);
  const tabs = [await openTab(), await openTab()];
  cutSaves();
  for (const [i, tab] of tabs.entries()) {
    await explain(tab, `Both wrote here, tab ${i}.`);
    await press(tab, "Enter", ...Array(i).fill("j"));
    await explain(tab, `Only tab ${i}.`);
  }
  for (const tab of tabs) await tab.close();
  const page = await openTab();
  mendSaves();
  await status(page, "stuck");
  assert.deepEqual((await stored()).slice(1), ["Only tab 0.", "Only tab 1."]);
  const shown = await page.textContent("#problems");
  assert.ok(shown.includes("Both wrote here, tab 0.") && shown.includes("Both wrote here, tab 1."), shown);
});

for (const [choice, kept] of [["Keep mine", "From the second tab."], ["Keep the saved one", "From the <i>first</i> tab."]]) {
  test(`a stale tab keeps its text and offers both versions: ${choice}`, async (t) => {
    const { openTab, stored } = await setUp(t);
    const [first, second] = [await openTab(), await openTab()];
    await explain(first, "From the <i>first</i> tab.");
    await status(first, "saved");
    await explain(second, "From the second tab.");
    await status(second, "stuck");
    assert.equal(await second.inputValue("#explanation"), "From the second tab.");
    assert.match(await second.textContent("#problems"), /From the second tab\.[^]*From the <i>first<\/i> tab\./);

    await Promise.all([second.waitForResponse(LABELS), press(second, "Enter", "f")]);
    assert.deepEqual(await stored(), ["From the <i>first</i> tab.", "fine", null], "the conflict holds up nothing else");
    await site.checkAccessibility(second);
    await second.getByRole("button", { name: choice }).click();
    await status(second, "saved");
    assert.equal((await stored())[0], kept);
    await second.click(".sentence >> nth=0");
    assert.equal(await second.inputValue("#explanation"), kept);
  });
}

test("notes from two tabs conflict too", async (t) => {
  const { openTab, work } = await setUp(t);
  const [first, second] = [await openTab(), await openTab()];
  await press(first, "m", "1");
  await status(first, "saved");
  await press(second, "m", "2");
  await status(second, "stuck");
  assert.equal((await work()).notes.text, "1");
  await press(second, "Escape", "c", "Enter");
  await status(second, "saved");
  assert.equal((await work()).notes.text, "2");
});

test("a change that is refused after a submission elsewhere is saved on reopening", async (t) => {
  const { openTab, stored } = await setUp(t);
  const stale = await openTab();
  await press(stale, "r");
  await status(stale, "saved");
  const other = await openTab();
  await press(other, "s", "Enter");
  await other.waitForSelector("body.read-only");
  await other.close();

  await explain(stale, "Too late?");
  await status(stale, "stuck");
  await stale.reload();
  assert.match(await stale.textContent("#problems li"), /Too late\?/);
  await stale.click("[data-command=reopen]");
  await Promise.all([stale.waitForEvent("load"), press(stale, "Enter")]);
  await status(stale, "saved");
  assert.deepEqual(await stored(), ["Too late?", "fine", "fine"]);
});

test("one invalid change does not hold up the rest", async (t) => {
  const { openTab, stored, work, cutSaves, mendSaves } = await setUp(t);
  const page = await openTab();
  cutSaves();
  await press(page, "f");
  await explain(page, "Its type is unknown.");
  await press(page, "Enter", "f");
  const third = (await work()).reviews[0].segments[2].id;
  const accepted = page.waitForResponse((response) => response.ok() && response.url().endsWith("/labels") && response.request().postData().includes(third));
  cutSaves((route) => {
    const postData = route.request().postData().replace(/"error_type":"[^"]+"/, '"error_type":"no_such_type"');
    return route.continue({ postData });
  });
  await accepted;
  assert.deepEqual(await stored(), ["fine", null, "fine"]);
  assert.match(await page.textContent("#problems li"), /Its type is unknown\./);
  mendSaves();
  await page.click("#retry");
  await status(page, "saved");
  assert.deepEqual(await stored(), ["fine", "Its type is unknown.", "fine"]);
});

test("submitting waits for the outbox", async (t) => {
  const { openTab, work, cutSaves, mendSaves } = await setUp(t);
  const page = await openTab();
  cutSaves();
  await press(page, "r", "s", "Enter");
  await status(page, "offline");
  assert.ok(await page.isVisible("#waiting"));
  assert.equal((await work()).state, "labelling");
  mendSaves();
  await page.waitForSelector("body.read-only");
  assert.equal((await work()).state, "submitted");
});

test("without Web Locks, as on plain HTTP, a reload still loses nothing", async (t) => {
  const { context, openTab, stored, cutSaves, mendSaves } = await setUp(t);
  await context.addInitScript(() => delete Navigator.prototype.locks);
  const page = await openTab();
  cutSaves();
  await explain(page, "No locks here.");
  await page.reload();
  mendSaves();
  await status(page, "saved");
  assert.deepEqual(await stored(), ["No locks here.", null, null]);
});

const BROKEN_STORAGE = {
  full: () => (Storage.prototype.setItem = () => { throw new DOMException("Full", "QuotaExceededError"); }),
  off: () => Object.defineProperty(window, "localStorage", { get() { throw new DOMException("Off", "SecurityError"); } }),
};
for (const [name, breakStorage] of Object.entries(BROKEN_STORAGE)) {
  test(`when local storage is ${name}, the page says so and still saves`, async (t) => {
    const { context, openTab, stored } = await setUp(t);
    await context.addInitScript(breakStorage);
    const page = await openTab();
    await press(page, "f");
    await status(page, "saved");
    assert.ok(await page.isVisible("#no-storage"));
    assert.deepEqual(await stored(), ["fine", null, null]);
  });
}
