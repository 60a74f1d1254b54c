/** The list of error types, narrowed as one types. */
import { boot, readOnly } from "./context.js";
import { $, el, field } from "./dom.js";

/**
 * How well a type matches: 0 is best, and -1 is not at all.
 * @type {(type: import("./types.js").ErrorType, query: string) => number}
 */
function rank(type, query) {
  const name = type.name.toLowerCase();
  const inDefinition = type.definition.toLowerCase().includes(query);
  return [name === query, name.startsWith(query), name.includes(` ${query}`), name.includes(query), inDefinition].indexOf(true);
}

/**
 * @param {() => string | null | undefined} chosen
 * @param {(key: string) => void} choose
 */
export function typeahead(chosen, choose) {
  const input = field("#type");
  const list = $("#types");
  let matches = boot.error_types;
  let active = 0;

  /** @param {number} index */
  function activate(index) {
    active = (index + matches.length) % matches.length || 0;
    [...list.children].forEach((option, i) => (option.ariaSelected = String(i === active)));
    input.setAttribute("aria-activedescendant", matches.length ? `type-${active}` : "");
    list.children[active]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {string} query */
  function offer(query) {
    matches = boot.error_types.filter((type) => !type.retired && rank(type, query) >= 0);
    matches.sort((a, b) => rank(a, query) - rank(b, query));
    list.replaceChildren(
      ...matches.map(({ key, name, definition }, i) =>
        Object.assign(el("li", "", el("b", "", name), " ", definition), { id: `type-${i}`, role: "option", onclick: () => choose(key) }),
      ),
    );
    input.ariaExpanded = "true";
    activate(query ? 0 : Math.max(0, matches.findIndex(({ key }) => key === chosen())));
  }

  input.onfocus = () => {
    if (readOnly) return;
    input.select();
    offer("");
    list.scrollIntoView({ block: "nearest" });
  };
  input.oninput = () => offer(input.value.trim().toLowerCase());
  input.onblur = () => (input.ariaExpanded = "false");
  list.onmousedown = (event) => event.preventDefault();
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (readOnly || event.isComposing || (!step && event.key !== "Enter")) return;
    event.preventDefault();
    if (step) activate(active + step);
    else if (matches.length) choose(matches[active].key);
  };
}
