/**
 * Times key press to paint in the workbench, on a bundle of 1,000 sentences and the real server.
 * After `cargo build`, and `npm ci` in tests/browser: `node benches/keys.js`.
 */
import { startSite } from "../tests/browser/site.js";

const BUDGET_MS = 50;
const PRESSES = 100;
const sentence = (review, i) => `Remark ${i} of review ${review} doubts that Table ${(i % 5) + 1} supports the claim that $x_${i % 9}$ improves accuracy.`;
const reviews = [1, 2, 3, 4].map((review) => Array.from({ length: 250 }, (_, i) => sentence(review, i)));
const body = Array.from({ length: 200 }, (_, i) => `Paragraph ${i}. ${"The method prunes heads and keeps the accuracy of the full model. ".repeat(6)}`).join("\n\n");

/** In the page: from the key's own timestamp to the first task after the frame that follows it. */
function watchKeys() {
  window.times = [];
  const measure = ({ timeStamp }) =>
    requestAnimationFrame(() => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => window.times.push(performance.now() - timeStamp);
      port2.postMessage(null);
    });
  addEventListener("keydown", measure, true);
}

const site = await startSite();
try {
  const [person] = (await site.study({ reviews, body })).annotators;
  const page = await (await person.newContext()).newPage();
  await page.goto(`/assignments/${person.assignmentId}`);
  await page.waitForSelector("[data-passage]");
  await page.evaluate(watchKeys);

  /** @type {Record<string, number[]>} */
  const samples = {};
  async function press(key, name) {
    await page.keyboard.press(key);
    // A quick typist's pace, which also lets saves land between presses.
    await page.waitForTimeout(80);
    await page.waitForFunction(() => window.times.length);
    const [time] = await page.evaluate(() => window.times.splice(0));
    if (name) (samples[name] ??= []).push(time);
  }

  for (let i = 0; i < PRESSES; i++) await press("j", "move");
  for (let i = 0; i < PRESSES; i++) await press("f", "fine");
  for (let i = 0; i < PRESSES / 5; i++) {
    await press("d", "deficient");
    await press("Enter", "choose a type");
    for (const letter of "wrong") await press(letter, "type a letter");
    await press("Enter", "done");
  }
  for (let i = 0; i < reviews.length; i++) {
    await press("r");
    await press("Enter", "rest of a review fine");
  }

  const rows = Object.entries(samples).map(([name, times]) => {
    const at = (share) => Number(times.toSorted((a, b) => a - b)[Math.ceil(share * times.length) - 1].toFixed(1));
    return [name, { presses: times.length, "median ms": at(0.5), "95% ms": at(0.95), "most ms": at(1) }];
  });
  console.table(Object.fromEntries(rows));
  if (rows.some(([, row]) => row["95% ms"] > BUDGET_MS)) process.exitCode = 1;
} finally {
  await site.close();
}
