/**
 * Compares a submitted practice bundle with its gold labels. Imported only for such a bundle.
 * @import {Entry, Gold} from "./types.js"
 */
import { verdictName } from "./context.js";
import { $, count, el } from "./dom.js";
import { byId } from "./reviews.js";

/** @type {(gold: Gold, mine: Entry) => string} */
function outcome(gold, mine) {
  if (gold.verdict === "fine") return mine.verdict === "fine" ? "" : "Not a fault";
  if (mine.verdict !== "deficient") return "Missed";
  return gold.error_type && gold.error_type !== mine.error_type ? "Found, with another type" : "Found";
}

/**
 * @param {Gold[]} feedback
 * @param {(id: string) => Entry} get
 */
export function showFeedback(feedback, get) {
  const outcomes = feedback.map((gold) => {
    const result = outcome(gold, get(gold.segment));
    const node = byId.get(gold.segment)?.node;
    if (result && node) {
      const text = [`The gold label is ${verdictName(gold)}.`, ...gold.explanations].join("\n");
      node.after(el("div", `aside plain feedback ${result === "Found" ? "agrees" : "disagrees"}`, el("b", "", `${result}. `), text));
      node.classList.toggle("differs", result !== "Found");
    }
    return result;
  });
  /** @param {string} start */
  const tally = (start) => outcomes.filter((result) => result.startsWith(start)).length;
  const [found, missed, extra] = [tally("Found"), tally("Missed"), tally("Not")];
  $("#feedback-summary").textContent =
    `Your verdict matches gold on ${feedback.length - missed - extra} of ${count(feedback.length, "sentence")}. ` +
    `You found ${found} of ${count(found + missed, "fault")} (${tally("Found,")} with another type), ` +
    `and marked ${count(extra, "fine sentence")} as deficient.`;
  $("#feedback").hidden = false;
  $("#toast").dataset.done = "Your labels match gold everywhere.";
}
