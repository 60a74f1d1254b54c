/**
 * Shows the outbox's state, and the changes that wait for a person.
 * @import {Change, Entry} from "./types.js"
 */
import { call } from "../api.js";
import { boot, verdictName } from "./context.js";
import { $, ask, button, count, el, field } from "./dom.js";
import { byId, focusSentence, moveTo } from "./reviews.js";

const STATES = { saved: "Saved", saving: "Saving…", offline: "Offline", "signed-out": "Signed out", stuck: "Not saved" };

/** @type {(title: string, entry: Entry, ...actions: Node[]) => HTMLElement} */
function version(title, entry, ...actions) {
  const { explanation, question, note, unsure, evidence = [] } = entry;
  const lines = [verdictName(entry), explanation, ...evidence.map(({ quote }) => `“${quote}”`), unsure && "Unsure", question, note];
  return el("div", "version", el("b", "", title), el("p", "plain", entry.text ?? lines.filter(Boolean).join("\n")), ...actions);
}

/** @param {import("./outbox.js").Outbox} outbox */
export function showSaving(outbox) {
  /** @param {Change} change */
  function problem(change) {
    const sentence = byId.get(change.id);
    /** @type {(label: string, action: "insist" | "discard") => HTMLElement} */
    const choice = (label, action) =>
      button(label, () => {
        outbox[action](change);
        focusSentence();
      });
    const subject = sentence ? button(sentence.node.textContent, () => moveTo(sentence)) : change.id === "notes" ? "Your notes" : "A sentence that has since been split or merged";
    const versions = change.theirs
      ? [version("Yours, here", change.value, choice("Keep mine", "insist")), version("Saved elsewhere", change.theirs, choice("Keep the saved one", "discard"))]
      : [version(`Refused: ${change.refusal}`, change.value, choice("Discard", "discard"))];
    return el("li", "", el("div", "subject", subject), ...versions);
  }

  let drawn = "";
  function render() {
    const { changes, stuck, link, shelf } = outbox;
    const state = !changes.length ? "saved" : link !== "online" ? link : stuck.length ? "stuck" : "saving";
    const status = $("#save-state");
    if (status.dataset.state !== state) status.textContent = STATES[state];
    status.dataset.state = state;
    $("#offline").hidden = state !== "offline" || !shelf.works;
    $("#signed-out").hidden = state !== "signed-out";
    $("#no-storage").hidden = shelf.works;
    $("#problems").hidden = !stuck.length;
    // Redrawing the same list would take the focus from its buttons.
    const listed = JSON.stringify(stuck);
    if (listed === drawn) return;
    drawn = listed;
    $("#problem-count").textContent = `${count(stuck.length, "change")} could not be saved.`;
    $("#refusals").hidden = !stuck.some(({ refusal }) => refusal);
    $("#problems ul").replaceChildren(...stuck.map(problem));
  }

  outbox.listeners.add(render);
  render();
  $("#retry").onclick = () => outbox.retry(outbox.stuck);
  $("#discard-all").onclick = async () => {
    if (await ask("#discard")) for (const change of outbox.stuck) if (change.refusal) outbox.discard(change);
  };
  $("#sign-in-tab").setAttribute("href", `/sign-in?next=${encodeURIComponent(`/projects/${boot.project.slug}/work`)}`);
  addEventListener("beforeunload", (event) => {
    if (outbox.changes.length && !outbox.shelf.works) event.preventDefault();
  });
}

export const signIn = () =>
  ask("#sign-in", async (fields) => {
    const account = await call("POST", "/session", fields);
    field("#sign-in [type=password]").value = "";
    if (account.id !== boot.user_id) throw new Error("This work belongs to another account. Sign in as its owner.");
  });
