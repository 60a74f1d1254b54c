/** The divider between the two panes, and the tabs of the right one. */
import { $, all } from "./dom.js";

const divider = $("#divider");

/** @param {number} percent */
function resize(percent) {
  divider.ariaValueNow = String(Math.round(Math.max(30, Math.min(75, percent))));
  $("main").style.setProperty("--split", `${divider.ariaValueNow}%`);
}

/** @param {KeyboardEvent} event */
function sideways(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0;
  if (step) event.preventDefault();
  return step;
}

divider.addEventListener("pointerdown", ({ pointerId }) => divider.setPointerCapture(pointerId));
divider.addEventListener("pointermove", ({ pointerId, clientX }) => {
  if (divider.hasPointerCapture(pointerId)) resize((100 * clientX) / innerWidth);
});
divider.addEventListener("keydown", (event) => resize(Number(divider.ariaValueNow) + 3 * sideways(event)));

/** @param {string} name */
export function openTab(name) {
  for (const tab of all("[role=tab]")) {
    const open = tab.dataset.tab === name;
    Object.assign(tab, { ariaSelected: String(open), tabIndex: open ? 0 : -1 });
    $(`#panel-${tab.dataset.tab}`).hidden = !open;
  }
  $("#side").dataset.tab = name;
  const panel = $(`#panel-${name}`);
  panel.dispatchEvent(new Event("open"));
  return panel;
}

/** @param {number} step */
export function stepTab(step) {
  const tabs = all("[role=tab]:not([hidden])");
  const tab = tabs[(tabs.findIndex(({ tabIndex }) => !tabIndex) + step + tabs.length) % tabs.length];
  tab.click();
  tab.focus();
}

for (const tab of all("[role=tab]")) {
  tab.onclick = () => openTab(tab.dataset.tab ?? "");
  tab.onkeydown = (event) => {
    if (sideways(event)) stepTab(sideways(event));
  };
}
