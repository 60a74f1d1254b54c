/** Which sentences have been on screen. */
import { $ } from "./dom.js";
import { sentences } from "./reviews.js";

const seen = new Set();
const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    seen.add(target);
    observer.unobserve(target);
  }
});
for (const { node } of sentences) observer.observe(node);

/** @param {import("./types.js").Sentence[]} some */
export function unseen(some) {
  // The observer reports a frame late.
  const view = $("#reviews").getBoundingClientRect();
  return some.filter(({ node }) => {
    if (seen.has(node)) return false;
    const box = node.getBoundingClientRect();
    return box.top >= view.bottom || box.bottom <= view.top;
  });
}
