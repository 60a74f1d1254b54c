/**
 * The adjudication page.
 * @import {Commands, Desk, Entry, Opinion, Sentence} from "./types.js"
 */
import { leave, showProgress, startBench } from "./bench.js";
import { NO_FAULT, boot, bundlePath, isComplete, readOnly, request, verdictName } from "./context.js";
import { $, ask, el, field, fill, toast } from "./dom.js";
import { citation } from "./evidence.js";
import { Outbox } from "./outbox.js";
import { current, focusSentence, mark, run } from "./reviews.js";
import { undoable } from "./undo.js";

const desk = /** @type {Desk} */ (boot);
const disputes = new Set(desk.disputes);
const outbox = new Outbox(desk.user_id + bundlePath, desk.decisions, (changes) => request("PUT", `${bundlePath}/decisions`, { changes }));
const blank = { verdict: null, ...NO_FAULT, took: null, note: "" };
const history = undoable(outbox, blank);
const { get, edit } = history;

/** @type {Map<string, Opinion[]>} */
const opinions = new Map();
for (const letter of desk.letters) {
  for (const label of desk.labels.filter((label) => label.letter === letter)) {
    opinions.set(label.segment, [...(opinions.get(label.segment) ?? []), label]);
  }
}
/** @param {string} id */
const opinionsOn = (id) => opinions.get(id) ?? [];

/** @param {Entry} entry Imported labels may lack an explanation. */
const substance = ({ verdict, error_type, explanation, evidence }) => ({
  verdict,
  error_type: error_type ?? null,
  explanation: explanation ?? "",
  evidence: evidence ?? [],
});

/** @param {string} id */
const isOpen = (id) => (get(id).verdict ? !isComplete(get(id)) : disputes.has(id));

/**
 * What was carried over to a sentence that was split or merged: a decision, or labels that agree.
 * @type {(id: string) => Entry | undefined}
 */
function carried(id) {
  if (get(id).verdict) return get(id).unconfirmed ? get(id) : undefined;
  const labels = opinionsOn(id);
  const agree = new Set(labels.map(verdictName)).size === 1;
  if (!agree || !labels.some(({ unconfirmed }) => unconfirmed)) return;
  const explanation = [...new Set(labels.map((label) => label.explanation))].filter(Boolean).join("\n\n");
  return { ...substance(labels[0]), explanation, evidence: labels.flatMap(({ evidence = [] }) => evidence).slice(0, 20), unconfirmed: true };
}

/** @param {Sentence} sentence */
function paint(sentence) {
  const { id, node } = sentence;
  const decision = get(id);
  const agreed = disputes.has(id) ? blank : { ...opinionsOn(id)[0], unsure: opinionsOn(id).some(({ unsure }) => unsure) };
  mark(sentence, carried(id) ?? (decision.verdict ? decision : agreed));
  node.classList.toggle("disputed", disputes.has(id));
  if (carried(id)) return;
  if (decision.verdict) node.dataset.tag = `Decided: ${node.dataset.tag || "Fine"}`;
  else if (disputes.has(id)) node.dataset.tag = "Disputed";
  else node.dataset.tag = node.dataset.tag?.replace(", unfinished", "");
}

/** @param {Entry} entry */
const verdictBadge = (entry) => el("span", `badge ${entry.verdict ?? ""}`, verdictName(entry));

/** @param {Opinion} opinion */
function drawOpinion(opinion) {
  const { letter, explanation, evidence, unsure, bulk } = opinion;
  const place = desk.letters.indexOf(letter);
  const take = el("button", "small editing", `Take ${letter} `, el("kbd", "", ["a", "b"][place] ?? String(place + 1)));
  take.dataset.command = `take-${place + 1}`;
  const node = el(
    "div",
    "opinion",
    el("div", "who", el("b", "", letter), verdictBadge(opinion), unsure ? el("span", "badge warn", "unsure") : "", bulk ? el("span", "badge", "in bulk") : ""),
    el("p", "plain", explanation ?? ""),
    el("ul", "", ...(evidence ?? []).map((item) => citation(item))),
    take,
  );
  node.dataset.letter = letter;
  return node;
}

let drawn = "";

function render() {
  const { id } = current;
  const decision = get(id);
  if (drawn !== id) $("#opinions").replaceChildren(...opinionsOn(id).map(drawOpinion));
  drawn = id;
  for (const node of $("#opinions").children) node.classList.toggle("taken", node.getAttribute("data-letter") === decision.took);
  $("#decision").hidden = $("#remark").hidden = !decision.verdict;
  $("#ruling").textContent = decision.took ? `Took ${decision.took}: ${verdictName(decision)}` : decision.verdict === "fine" ? "Ruled fine" : decision.unconfirmed ? "Carried over" : "In your words";
  fill("#note", decision.note);
  showProgress(desk.disputes.filter((id) => !isOpen(id)).length, disputes.size, "disputes settled");
  return Boolean(decision.verdict) || disputes.has(id) || opinionsOn(id).some(({ verdict, unsure }) => verdict !== "fine" || unsure);
}

/** @param {(old: Entry, id: string) => Entry} change */
function decide(change) {
  edit(run, change);
  focusSentence();
}

/** @type {Commands} */
const edits = {
  fine: () => decide(() => ({ verdict: "fine", ...NO_FAULT, took: null })),
  clear: () => decide(() => blank),
  confirm() {
    const some = run.filter(({ id }) => carried(id));
    if (some.length) edit(some, (old, id) => carried(id) ?? old);
    else toast("There is nothing to confirm here.");
    focusSentence();
  },
  deficient() {
    // Begin with the best wording so far.
    const start = [get(current.id), ...opinionsOn(current.id)].find(({ verdict }) => verdict === "deficient");
    edit(run, () => ({ ...substance(start ?? blank), verdict: "deficient", took: null }), "fault");
    $("#type").focus();
  },
  done: focusSentence,
  notes: () => (get(current.id).verdict ? $("#note").focus() : toast("Decide first, then add a note.")),
  async "hand-back"() {
    const handBack = async () => {
      if (outbox.changes.length) throw new Error("Some decisions are not saved yet. Wait until the page says Saved.");
      await request("DELETE", `${bundlePath}/adjudicator`);
    };
    if (await ask("#hand-back", handBack)) leave();
  },
};
desk.letters.forEach((letter, i) => {
  edits[`take-${i + 1}`] = () =>
    decide((old, id) => {
      const opinion = opinionsOn(id).find((label) => label.letter === letter);
      return opinion ? { ...substance(opinion), took: letter } : old;
    });
});

async function showHistory() {
  const { id, node } = current;
  // `drain` does not wait for a request that is already under way.
  await outbox.drain();
  while (outbox.link === "online" && outbox.changes.length > outbox.stuck.length) await new Promise((resolve) => setTimeout(resolve, 50));
  /** @type {(Entry & {who: string, version: number})[]} */
  const versions = await request("GET", `${bundlePath}/segments/${id}/history`);
  $("#history blockquote").textContent = node.textContent;
  $("#history tbody").replaceChildren(
    ...versions.map((entry) => {
      const words = [entry.explanation, entry.note && `Note: ${entry.note}`].filter(Boolean).join("\n");
      return el("tr", "", el("td", "", entry.who), el("td", "", String(entry.version)), el("td", "", verdictBadge(entry)), el("td", "plain", words));
    }),
  );
  await ask("#history");
}

$("#note").oninput = () => edit(run.filter(({ id }) => get(id).verdict), () => ({ note: field("#note").value }), "note");
$("#undisputed").hidden = readOnly || disputes.size > 0;

await startBench(
  {
    outbox,
    path: bundlePath,
    finish: "finalize",
    edited: () => ({ took: null }),
    isOpen,
    paint,
    render,
    commands: { history: showHistory },
    edits,
  },
  history,
);
