/** Runs commands for keys and buttons. The `?` sheet is the key map, so the two cannot differ. */
import { $, all, closest, toast } from "./dom.js";

/** @param {import("./types.js").Commands} commands */
export function listen(commands) {
  const keys = new Map(all("#help [data-keys]").flatMap(({ dataset }) => (dataset.keys ?? "").split(" ").map((key) => [key, dataset.runs])));

  /** @param {string} name */
  async function perform(name) {
    try {
      await commands[name]?.();
    } catch (error) {
      toast(/** @type {Error} */ (error).message);
    }
  }

  addEventListener("click", ({ target }) => {
    const name = closest(target, "[data-command]")?.dataset.command;
    if (!name) return;
    /** @type {HTMLDialogElement | null} */ (closest(target, "dialog"))?.close();
    perform(name);
  });

  addEventListener("keydown", (event) => {
    const { key, target, shiftKey } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.defaultPrevented || $("dialog[open]")) return;
    // Caps Lock must not turn a move into a run.
    const plain = key.length > 1 ? key : key.toLowerCase();
    let name = (shiftKey && keys.get(`Shift+${plain}`)) || keys.get(plain);
    if (closest(target, "input, textarea")) {
      const finishes = key === "Enter" && !shiftKey && closest(target, "[data-enter]");
      name = finishes ? finishes.dataset.enter : key === "Escape" ? name : "";
    } else if (key === "Enter" ? closest(target, "a, button, select") : key.startsWith("Arrow") && closest(target, "#side, #problems")) {
      return;
    }
    if (!name) return;
    event.preventDefault();
    // A key held down may move, but never label.
    if (!event.repeat || /^(extend-)?(up|down)$/.test(name)) perform(name);
  });
}
