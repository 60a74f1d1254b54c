/**
 * The fields of a deficient sentence: its error type, explanation and quotes.
 * @import {Edit, Entry, Evidence} from "./types.js"
 */
import { errorType, plain, readOnly } from "./context.js";
import { $, button, field, fill, toast } from "./dom.js";
import { citation } from "./evidence.js";
import { current, run } from "./reviews.js";
import { typeahead } from "./typeahead.js";

/**
 * @param {(id: string) => Entry} get
 * @param {Edit} edit
 * @param {() => Entry} edited
 */
export function faultEditor(get, edit, edited) {
  const explanation = field("#explanation");
  /** @type {Evidence[] | undefined} */
  let quoted;

  /** @param {Entry} fields Given to the whole run, with the rest of what the editor shows. */
  function change(fields) {
    const { error_type, explanation, evidence } = get(current.id);
    edit(run, () => ({ verdict: "deficient", error_type, explanation, evidence, ...edited(), ...fields }), "fault");
  }

  function explain() {
    explanation.focus();
    explanation.setSelectionRange(explanation.value.length, explanation.value.length);
  }

  function render() {
    const entry = get(current.id);
    const type = errorType(entry.error_type);
    $("#fault").hidden = plain || entry.verdict !== "deficient";
    if (document.activeElement !== $("#type")) fill("#type", type?.name);
    $("#definition").textContent = type?.definition ?? "";
    fill("#explanation", entry.explanation);
    if (quoted === entry.evidence) return;
    const list = (quoted = entry.evidence ?? []);
    /** @param {Evidence} gone */
    const unlink = (gone) =>
      button("Unlink", () => {
        change({ evidence: list.filter((item) => item !== gone) });
        explain();
      });
    $("#quotes").replaceChildren(...list.map((item) => citation(item, readOnly ? [] : [unlink(item)])));
  }

  /** @param {Evidence} found */
  function quote(found) {
    const { error_type, explanation = "", evidence = [] } = get(current.id);
    const item = { ...found, quote: [...found.quote].slice(0, 2000).join("") };
    const text = `${explanation.trimEnd()} “${item.quote}” `.trimStart();
    if (evidence.length >= 20 || text.length > 10_000) return toast("This explanation has no room for another quote.");
    change({ explanation: text, evidence: [...evidence, item] });
    if (error_type) explain();
    else $("#type").focus();
  }

  typeahead(
    () => get(current.id).error_type,
    (key) => {
      change({ error_type: key });
      explain();
    },
  );
  $("#type").addEventListener("blur", () => fill("#type", errorType(get(current.id).error_type)?.name));
  explanation.oninput = () => change({ explanation: explanation.value });
  return { render, quote, explain };
}
