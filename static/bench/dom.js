/** Small DOM helpers. */

/** @type {(selector: string, root?: ParentNode) => HTMLElement} */
export const $ = (selector, root = document) => /** @type {HTMLElement} */ (root.querySelector(selector));

/** @type {(selector: string, root?: ParentNode) => HTMLElement[]} */
export const all = (selector, root = document) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);

/** @param {string} selector */
export const field = (selector) => /** @type {HTMLInputElement} */ ($(selector));

/** @type {(target: EventTarget | null, selector: string) => HTMLElement | null} */
export const closest = (target, selector) =>
  (target instanceof Text ? target.parentElement : /** @type {Element} */ (target))?.closest?.(selector) ?? null;

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** @type {(label: string, onclick: () => unknown) => HTMLElement} */
export const button = (label, onclick) => Object.assign(el("button", "small quiet", label), { onclick });

/** @type {(n: number, noun: string) => string} */
export const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

/**
 * Leaves a field that already holds the text alone, to keep its caret.
 * @type {(selector: string, text?: string) => void}
 */
export function fill(selector, text = "") {
  if (field(selector).value !== text) field(selector).value = text;
}

let toastTimer = 0;

/** @param {string} message */
export function toast(message) {
  $("#toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 5000);
}

/**
 * Opens a dialog, and resolves to whether it was confirmed. If `action` fails, the dialog stays
 * open with its text and says why.
 * @param {string} selector
 * @param {(fields: Record<string, unknown>) => unknown} [action]
 * @returns {Promise<boolean>}
 */
export function ask(selector, action) {
  const dialog = /** @type {HTMLDialogElement} */ ($(selector));
  const form = /** @type {HTMLFormElement} */ ($("form", dialog));
  $(".failure", dialog)?.remove();
  dialog.showModal();
  return new Promise((resolve) => {
    let busy = false;
    dialog.onclose = () => dialog.open || resolve(false);
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (busy) return;
      busy = true;
      $(".failure", dialog)?.remove();
      try {
        await action?.(Object.fromEntries(new FormData(form)));
        form.reset();
        dialog.close();
        resolve(true);
      } catch (error) {
        form.append(Object.assign(el("p", "failure notice error", /** @type {Error} */ (error).message), { role: "alert" }));
      }
      busy = false;
    };
  });
}
