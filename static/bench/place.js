/** Tells the server where the annotator is and how long they have worked. Best effort. */
import { request } from "./context.js";
import { $ } from "./dom.js";
import { current } from "./reviews.js";

/**
 * @param {string} path
 * @returns {string | null} The place before a reload, which the server may not have heard yet.
 */
export function trackPlace(path) {
  let lastInput = -Infinity;
  let seconds = 0;
  function report() {
    if (lastInput < 0) return;
    request("PUT", `${path}/place`, { segment: current.id, active_seconds: seconds }).catch(() => {});
    seconds = 0;
  }
  for (const event of ["keydown", "pointerdown", "pointermove", "wheel"]) {
    addEventListener(event, () => (lastInput = Date.now()), { passive: true });
  }
  setInterval(() => {
    if (!document.hidden && Date.now() - lastInput < 120_000 && ++seconds >= 30) report();
  }, 1000);
  addEventListener("visibilitychange", () => document.hidden && report());
  // Time reported after submitting would not count.
  $("#finish").addEventListener("focusin", report);
  addEventListener("beforeunload", () => history.replaceState(current.id, ""));
  return history.state;
}
