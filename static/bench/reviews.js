/**
 * The reviews as prose, and the cursor that moves over their sentences.
 * @import {Entry, Review, Sentence} from "./types.js"
 */
import { boot, isComplete, verdictName } from "./context.js";
import { $, closest, el } from "./dom.js";

/** @type {Sentence[]} */
export const sentences = [];
const pane = $("#reviews");
/** In sentences. Segments carry no paragraph breaks, and a wall of text is slow both to read and to lay out. */
const LONGEST_PARAGRAPH = 10;

/** @param {Review} review */
function draw(review) {
  const article = el("article", "review", el("h2", "", `Review ${review.number}`));
  article.dataset.review = review.id;
  const titled = review.segments.some(({ heading }) => heading);
  let block = article;
  review.segments.forEach(({ id, html, section, heading, item }, i) => {
    const node = Object.assign(el("span", "sentence"), { innerHTML: html, tabIndex: -1 });
    const before = review.segments[i - 1];
    const newSection = section !== before?.section;
    if (newSection && !titled && section !== "other") article.append(el("h3", "section", section));
    if (newSection || heading || item || before.heading) {
      const bullet = item && !/^\W?\w{1,3}[.):]\s/.test(node.textContent);
      block = article.appendChild(el("div", heading ? "heading" : bullet ? "item bullet" : item ? "item" : "prose"));
    } else if (block.childElementCount >= LONGEST_PARAGRAPH) {
      block = article.appendChild(el("div", block.matches(".item") ? "item" : "prose"));
    }
    node.dataset.segment = id;
    block.append(node, " ");
    sentences.push({ id, index: sentences.length, review, node });
  });
  return article;
}

pane.append(...boot.reviews.map(draw));
// One frame draws everything, so that paragraphs keep their true heights once out of view, and jumps land exactly.
requestAnimationFrame(() => requestAnimationFrame(() => pane.classList.add("measured")));

export const byId = new Map(sentences.map((sentence) => [sentence.id, sentence]));
/** The sentence under the cursor, and the selected run that ends at it. */
export let current = sentences[0];
export let run = [current];
let anchor = current;

/** @type {(sentence: Sentence | undefined, extend?: boolean) => void} */
export function moveTo(sentence, extend) {
  if (!sentence || (extend && sentence.review !== anchor.review)) return;
  for (const { node } of run) Object.assign(node, { ariaCurrent: null, tabIndex: -1 }).classList.remove("selected");
  current = sentence;
  if (!extend) anchor = sentence;
  run = sentences.slice(Math.min(anchor.index, current.index), Math.max(anchor.index, current.index) + 1);
  for (const { node } of run) node.classList.add("selected");
  Object.assign(current.node, { ariaCurrent: "true", tabIndex: 0 });
  pane.dispatchEvent(new Event("move"));
  focusSentence();
}

export function focusSentence() {
  current.node.focus({ preventScroll: true });
  $("#card").scrollIntoView({ block: "nearest" });
  current.node.scrollIntoView({ block: "nearest" });
}

/** @type {(sentence: Sentence, entry: Entry) => void} */
export function mark({ node }, entry) {
  const tag = entry.verdict === "deficient" && verdictName(entry) + (isComplete(entry) || entry.unconfirmed ? "" : ", unfinished");
  node.dataset.verdict = entry.verdict ?? "";
  node.dataset.tag = [tag, entry.unsure && "unsure", entry.unconfirmed && "to confirm"].filter(Boolean).join(", ");
  node.classList.toggle("unconfirmed", Boolean(entry.unconfirmed));
  if (isComplete(entry)) node.classList.remove("missing");
}

/** @param {EventTarget | null} target */
const sentenceAt = (target) => byId.get(closest(target, ".sentence")?.dataset.segment ?? "");

pane.addEventListener("click", ({ target, shiftKey, detail }) => {
  const { anchorNode = null, focusNode = null } = getSelection() ?? {};
  const [from, to] = [sentenceAt(anchorNode), sentenceAt(focusNode)];
  // A link that was followed by keyboard keeps the focus, so that Tab goes on to the next.
  if (closest(target, "#card") || (!detail && sentenceAt(target) === current)) return;
  if (!shiftKey && from && to && from !== to) {
    moveTo(from);
    moveTo(to, true);
  } else {
    moveTo(sentenceAt(target), shiftKey);
  }
  if (run.length > 1) getSelection()?.removeAllRanges();
});
