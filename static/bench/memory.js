/** What this browser remembers for an account: the guidelines that it last saw, and its place in each paper. */
import { boot } from "./context.js";
import { $, all } from "./dom.js";
import { openTab } from "./panes.js";
import { loadPaper } from "./paper.js";
import { focusSentence } from "./reviews.js";

/**
 * Gives the number kept under a name, or 0, and keeps `value` in its place.
 * @type {(name: string, value?: number) => number}
 */
function swap(name, value) {
  const key = `secondread-seen:${boot.user_id}:${name}`;
  try {
    const old = Number(localStorage.getItem(key));
    if (value !== undefined) localStorage.setItem(key, String(value));
    return old;
  } catch {
    return 0;
  }
}

const { version } = boot.guidelines;
const notice = $("#new-guidelines");
notice.hidden = (swap(`guidelines:${boot.project.slug}`, version) || version) >= version;
const [open, dismiss] = all("button", notice);
open.onclick = () => openTab("guidelines").focus();
dismiss.onclick = () => {
  notice.hidden = true;
  focusSentence();
};
$("#panel-guidelines").addEventListener("open", () => (notice.hidden = true));

// The place is counted in passages, as pixels would depend on the pane's width.
loadPaper().then(() => {
  const panel = $("#panel-paper");
  const nodes = all("[data-passage]", panel);
  const place = swap(boot.bundle_id);
  const first = nodes[Math.floor(place)];
  if (place && first) panel.scrollTop = first.offsetTop + (place % 1) * first.offsetHeight;
  panel.onscroll = () => {
    const at = nodes.findIndex((node) => node.offsetTop + node.offsetHeight > panel.scrollTop);
    if (at >= 0) swap(boot.bundle_id, at + Math.max(0, (panel.scrollTop - nodes[at].offsetTop) / nodes[at].offsetHeight));
  };
}, () => {});
