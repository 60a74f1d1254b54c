/**
 * What the workbench and the desk have in common, wired together.
 * @import {Screen, Sentence} from "./types.js"
 */
import { boot, bundlePath, readOnly, request } from "./context.js";
import { $, all, ask, count, toast } from "./dom.js";
import { faultEditor } from "./editor.js";
import { findEvidence } from "./evidence.js";
import { finish } from "./finish.js";
import { listen } from "./keys.js";
import "./memory.js";
import { openTab, stepTab } from "./panes.js";
import { selectedEvidence } from "./paper.js";
import { byId, current, focusSentence, moveTo, run, sentences } from "./reviews.js";
import { showSaving, signIn } from "./saving.js";

const home = `/projects/${boot.project.slug}/${$("#home").dataset.page}`;
export const leave = () => location.assign(home);

/** @type {(done: number, total: number, what: string) => void} */
export function showProgress(done, total, what) {
  Object.assign($("progress"), { max: total || 1, value: total ? done : 1 });
  for (const node of all(".tally")) node.textContent = `${done} of ${total} ${what}`;
}

/**
 * @param {Screen} screen
 * @param {ReturnType<import("./undo.js").undoable>} history
 */
export async function startBench(screen, { get, edit, undo, redo }) {
  const { outbox, isOpen } = screen;
  const editor = faultEditor(get, edit, screen.edited);
  const card = $("#card");

  function render() {
    editor.render();
    const carried = readOnly ? 0 : all("#reviews .unconfirmed").length;
    $("#recut").hidden = !carried;
    $("#recut b").textContent = count(carried, "sentence");
    $("#carried").hidden = !carried || !current.node.matches(".unconfirmed");
    card.hidden = !screen.render() && $("#fault").hidden && $("#evidence").hidden && $("#carried").hidden;
    $("#run").textContent = run.length > 1 ? `${run.length} sentences` : "";
    if (!$("#reviews .missing")) $("#incomplete").hidden = true;
  }

  /** @type {(step: number, extend?: boolean) => () => void} */
  const move = (step, extend) => () => moveTo(sentences[current.index + step], extend);

  /** @param {Sentence[]} open */
  function next(open) {
    if (open.length) moveTo(open.find(({ index }) => index > current.index) ?? open[0]);
    else toast($("#toast").dataset.done ?? "");
  }

  const commands = {
    down: move(1),
    up: move(-1),
    "extend-down": move(1, true),
    "extend-up": move(-1, true),
    next: () => next(sentences.filter(({ id, node }) => isOpen(id) || node.matches(".missing"))),
    "next-carried": () => next(sentences.filter(({ node }) => node.matches(".unconfirmed"))),
    "next-answer": () => next(sentences.filter(({ node }) => node.matches(".answered"))),
    back: () => (document.activeElement === current.node ? moveTo(current) : focusSentence()),
    evidence() {
      $("#evidence").hidden = !$("#evidence").hidden;
      render();
      focusSentence();
      if (!$("#evidence").hidden) findEvidence(editor.quote);
    },
    paper: () => $("[role=tabpanel]:not([hidden])").focus(),
    "next-tab": () => stepTab(1),
    guidelines: () => openTab($("#panel-guidelines").hidden ? "guidelines" : "paper"),
    help: () => ask("#help"),
    more: () => ask("#more"),
    problems: () => $("#signed-out:not([hidden]) button, #problems:not([hidden]) .version button")?.focus(),
    "sign-in": async () => (await signIn()) && outbox.drain(),
    async reopen() {
      if (await ask("#reopen", (fields) => request("POST", `${screen.path}/reopen`, fields))) location.reload();
    },
    ...screen.commands,
  };
  const edits = {
    undo,
    redo,
    explain: () => $("#fault").hidden || editor.explain(),
    quote() {
      const evidence = selectedEvidence();
      if (evidence) editor.quote(evidence);
      else toast("Select some text in the paper first.");
    },
    finish: () => finish(screen),
    async conflict() {
      await outbox.drain();
      if (await ask("#conflict", (fields) => request("POST", `${bundlePath}/conflict`, fields))) leave();
    },
    ...screen.edits,
  };

  $("#home").setAttribute("href", home);
  $("#home").append(boot.project.name);
  document.body.classList.toggle("read-only", readOnly);
  for (const input of all("#card :is(input, textarea), #notes")) input.toggleAttribute("readonly", readOnly);
  await outbox.start();
  showSaving(outbox);
  sentences.forEach(screen.paint);
  outbox.listeners.add((ids) => {
    for (const id of ids) {
      const sentence = byId.get(id);
      if (sentence) screen.paint(sentence);
    }
    render();
  });
  $("#reviews").addEventListener("move", () => {
    $("#evidence").hidden = true;
    run[run.length - 1].node.after(card);
    render();
    if (outbox.link === "online") outbox.drain();
  });
  listen(readOnly ? commands : { ...commands, ...edits });
  moveTo(byId.get(screen.place ?? "") ?? sentences.find(({ id }) => isOpen(id)) ?? current);
}
