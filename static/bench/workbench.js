/**
 * The labelling page.
 * @import {Entry, Receipt, Saved, Sentence, Workbench} from "./types.js"
 */
import { showProgress, startBench } from "./bench.js";
import { NO_FAULT, boot, isComplete, plain, readOnly, request } from "./context.js";
import { $, ask, count, el, field, fill, toast } from "./dom.js";
import { Outbox } from "./outbox.js";
import { openTab } from "./panes.js";
import { trackPlace } from "./place.js";
import { byId, current, focusSentence, mark, moveTo, run, sentences } from "./reviews.js";
import { unseen } from "./seen.js";
import { undoable } from "./undo.js";

const work = /** @type {Workbench} */ (boot);
const path = `/assignments/${work.id}`;

/** @type {(changes: Saved[], lane: string) => Promise<Receipt>} */
async function send(changes, lane) {
  if (lane !== "notes") return request("PUT", `${path}/labels`, { guidelines_version: Number(lane), changes });
  const [{ text, version }] = changes;
  const reply = await request("PUT", `${path}/notes`, { text, version });
  const now = [{ ...reply.current, segment: "notes" }];
  return reply.saved ? { saved: now, conflicts: [] } : { saved: [], conflicts: now };
}

// A label's lane is the version of the guidelines under which it was made.
const outbox = new Outbox(work.user_id + path, [...work.labels, { ...work.notes, segment: "notes" }], send, (id) =>
  id === "notes" ? id : String(work.guidelines.version),
);
const history = undoable(outbox, { verdict: null, ...NO_FAULT, unsure: false, question: "", bulk: false });
const { get, edit } = history;
/** @type {Map<string, Entry>} Deficient labels that gave way to another verdict, in case they are wanted back. */
const setAside = new Map();

const unlabelled = () => sentences.filter(({ id, review }) => review === current.review && !get(id).verdict);

/** Moves on, but not out of a review that has gaps. */
function advance() {
  const next = sentences[run[run.length - 1].index + 1];
  moveTo(next?.review === current.review ? next : (unlabelled()[0] ?? next ?? current));
}

/** @param {Sentence[]} hidden Sentences about to be labelled that were never on screen. */
async function confirmUnseen(hidden) {
  $("#unseen-count").textContent = count(hidden.length, "sentence");
  $("#show-unseen").onclick = () => setTimeout(moveTo, 0, hidden[0]);
  return ask("#unseen");
}

/**
 * Gives sentences a verdict. `then` runs in the same key press unless there is a question to ask,
 * so that the next key finds the focus where it belongs.
 * @type {(some: Sentence[], bulk: boolean, then: () => void, fields: Entry, step?: string) => Promise<void>}
 */
async function label(some, bulk, then, fields, step) {
  const hidden = bulk ? unseen(some) : [];
  if (hidden.length && !(await confirmUnseen(hidden))) return;
  for (const { id } of some) if (get(id).verdict === "deficient") setAside.set(id, get(id));
  edit(some, () => ({ ...NO_FAULT, ...fields, bulk }), step);
  then();
}

/** @param {string} id */
const showFlag = (id) => $(`[data-review="${id}"] h2:not(:has(.badge))`)?.append(" ", el("span", "badge", "You flagged this review"));

/** @type {(dialog: string, subject: object) => Promise<boolean>} */
async function report(dialog, subject) {
  const sent = await ask(dialog, (fields) => request("POST", `${path}/reports`, { ...subject, ...fields }));
  if (sent) toast("Thank you. Your report was sent.");
  return sent;
}

const edits = {
  fine: () => label(run, run.length > 1, advance, { verdict: "fine" }),
  deficient() {
    if (plain) return label(run, run.length > 1, advance, { verdict: "deficient" });
    const source = [current, ...run].map(({ id }) => get(id)).find(({ verdict }) => verdict === "deficient");
    const { error_type, explanation, evidence } = source ?? setAside.get(current.id) ?? NO_FAULT;
    return label(run, run.length > 1, () => $("#type").focus(), { verdict: "deficient", error_type, explanation, evidence }, "fault");
  },
  clear: () => label(run, false, focusSentence, { verdict: null }),
  confirm() {
    const carried = run.filter(({ id }) => get(id).unconfirmed);
    if (!carried.length) return toast("There is nothing to confirm here.");
    edit(carried, () => ({}));
    advance();
  },
  done: advance,
  rest() {
    const rest = unlabelled();
    if (!rest.length) return toast("Every sentence of this review has a verdict.");
    function onward() {
      toast(`Marked ${count(rest.length, "sentence")} of review ${current.review.number} fine.`);
      moveTo(sentences.find(({ id, index }) => index > current.index && !get(id).verdict) ?? current);
    }
    return label(rest, true, onward, { verdict: "fine" });
  },
  unsure() {
    const unsure = !get(current.id).unsure;
    edit(run, () => ({ unsure, question: "" }));
    if (unsure) $("#question").focus();
    else focusSentence();
  },
  segmentation() {
    $("#segmentation blockquote").textContent = current.node.textContent;
    return report("#segmentation", { kind: "segmentation", segment: current.id });
  },
  async flag() {
    const { id, number } = current.review;
    $("#flag-number").textContent = String(number);
    if (await report("#flag", { kind: "machine_written", review: id })) showFlag(id);
  },
};

function render() {
  const { unsure = false, question } = get(current.id);
  $("#doubt").hidden = !unsure;
  if (!plain) $("[data-command=unsure]").ariaPressed = String(unsure);
  fill("#question", question);
  fill("#notes", outbox.get("notes")?.text);
  showProgress(sentences.filter(({ id }) => isComplete(get(id))).length, sentences.length, "labelled");
  return unsure;
}

// The question goes to the lead once, however long the run.
$("#question").oninput = () => edit([current], () => ({ question: field("#question").value }), "question");
$("#notes").oninput = () => outbox.put(new Map([["notes", { text: field("#notes").value }]]), true);
$("#practice").hidden = !work.practice;
$("#due").textContent = work.due_on && !readOnly ? `Due ${work.due_on}` : "";
$("[data-command=reopen]").hidden = !work.can_reopen;
work.flagged_reviews.forEach(showFlag);
for (const { segment, question, answer } of work.answers) {
  byId.get(segment)?.node.after(el("div", "aside plain", el("b", "", "You asked: "), question, el("b", "", "\nThe lead: "), answer));
  byId.get(segment)?.node.classList.add("answered");
}
$("#answers").hidden = !$(".answered");
$("#answers b").textContent = count(work.answers.length, "question");
if (work.feedback) (await import("./feedback.js")).showFeedback(work.feedback, get);

await startBench(
  {
    outbox,
    path,
    finish: "submit",
    edited: () => ({ bulk: run.length > 1 }),
    isOpen: (id) => (work.feedback ? Boolean(byId.get(id)?.node.matches(".differs")) : !isComplete(get(id))),
    paint: (sentence) => mark(sentence, get(sentence.id)),
    render,
    commands: {
      notes: () => $("textarea", openTab("notes")).focus(),
      search: () => open($("[data-search]").dataset.search + encodeURIComponent(current.node.textContent.replace(/^\d+\. /, "")), "_blank", "noopener"),
    },
    edits,
    place: (!readOnly && trackPlace(path)) || work.place,
  },
  history,
);
