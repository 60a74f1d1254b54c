/**
 * Shows what this browser still holds for the account in `#unsent`: changes that a workbench or a desk never sent.
 * While the work can be opened, that sends them. Once it is withdrawn, they can only be copied.
 * @import {Change} from "./bench/types.js"
 */
import { call } from "./api.js";
import { $, count, el } from "./bench/dom.js";

const holder = $("#unsent");
/** As `Shelf` names its keys. */
const KEY = new RegExp(`^secondread:outbox:${holder.dataset.account}(/(?:assignments|bundles)/[\\w-]+):`);

/** @returns {Map<string, string[]>} The storage keys of each piece of work, by its page. */
function shelves() {
  const found = new Map();
  try {
    for (const key of Object.keys(localStorage).sort()) {
      const page = key.match(KEY)?.[1].replace(/^\/bundles.*/, "$&/desk");
      if (page) found.set(page, [...(found.get(page) ?? []), key]);
    }
  } catch {
    // Storage that is turned off holds nothing.
  }
  return found;
}

/** @param {Change} change */
function words({ value: { text, error_type, explanation, question, note } }) {
  const lines = { "Private notes": text, "Error type": error_type, Explanation: explanation, Question: question, Note: note };
  return Object.entries(lines).flatMap(([name, line]) => (line ? `${name}: ${line}` : [])).join("\n");
}

/** @type {(changes: Change[], keys: string[]) => HTMLElement} */
function stranded(changes, keys) {
  const text = changes.map(words).filter(Boolean).join("\n\n") || "They are verdicts, without any text of yours.";
  const [copy, discard] = [el("button", "small", "Copy"), el("button", "small quiet", "Discard")];
  const intro = `This browser holds ${count(changes.length, "unsent change")} to a paper that is no longer yours. Copy what you want to keep.`;
  const notice = el("div", "notice warn", intro, Object.assign(el("pre", "", text), { tabIndex: 0 }), copy, " ", discard);
  copy.dataset.copy = "";
  discard.onclick = () => {
    if (!confirm("This text is stored nowhere else. Discard it?")) return;
    for (const key of keys) localStorage.removeItem(key);
    notice.remove();
  };
  return notice;
}

for (const [page, keys] of shelves()) {
  const work = await call("GET", page).catch((/** @type {import("./api.js").ApiError} */ error) => error);
  /** @type {Change[]} Read after the reply, as an open tab may have sent them meanwhile. */
  const changes = keys.flatMap((key) => JSON.parse(localStorage.getItem(key) ?? "[]"));
  if (!changes.length) continue;
  if ([403, 404, 409].includes(work.status)) {
    holder.append(stranded(changes, keys));
  } else {
    const link = Object.assign(el("a", "", work.title ?? "a paper"), { href: page });
    holder.append(el("p", "notice warn", `This browser holds ${count(changes.length, "unsent change")}. Open `, link, " to send them."));
  }
}
