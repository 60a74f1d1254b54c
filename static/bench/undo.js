/**
 * Edits that can be undone and redone.
 * @import {Edit, Entry} from "./types.js"
 */
import { $, toast } from "./dom.js";
import { byId, moveTo } from "./reviews.js";

/**
 * @param {import("./outbox.js").Outbox} outbox
 * @param {Entry} blank
 */
export function undoable(outbox, blank) {
  /** @type {Map<string, Entry>[][]} */
  const [past, future] = [[], []];
  let lastStep = "";
  /** @param {string} id */
  const get = (id) => outbox.get(id) ?? blank;

  /** @type {Edit} Consecutive edits of the same sentences under one `step` name are undone together. */
  function edit(run, change, step) {
    const name = step ? step + run.map(({ id }) => id) : "";
    const continues = Boolean(name) && name === lastStep;
    if (!continues) past.push(new Map(run.map(({ id }) => [id, get(id)])));
    future.length = 0;
    lastStep = name;
    outbox.put(new Map(run.map(({ id }) => [id, { ...get(id), ...change(get(id), id) }])), continues);
  }

  /** @type {(from: typeof past, to: typeof past, verb: string) => () => void} */
  const travel = (from, to, verb) => () => {
    const values = from.pop();
    if (!values) return toast(`Nothing to ${verb}.`);
    const ids = [...values.keys()];
    to.push(new Map(ids.map((id) => [id, get(id)])));
    lastStep = "";
    outbox.put(values);
    moveTo(byId.get(ids[0]));
  };

  $("#reviews").addEventListener("move", () => (lastStep = ""));
  return { get, edit, undo: travel(past, future, "undo"), redo: travel(future, past, "redo") };
}
