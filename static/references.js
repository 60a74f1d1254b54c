/** The reference checker's page. It has a bibliography read, then checks it in small batches. */
import { call } from "./api.js";
import { $, all, count, el } from "./bench/dom.js";

/** @type {Record<string, [string, string]>} Each verdict's name and badge. */
const VERDICTS = { verified: ["Verified", "fine"], partly: ["Partly confirmed", "running"], wrong_details: ["Wrong details", "warn"], not_found: ["Not found", "deficient"], unchecked: ["Unchecked", ""] };
/** @type {Record<string, string>} */
const INDEXES = { local: "the local index", "semantic-scholar": "Semantic Scholar", openalex: "OpenAlex", crossref: "Crossref" };
/** @type {Record<string, string>} */
const FIELDS = { title: "Title", authors: "Authors", journal: "Venue", year: "Year", volume: "Volume", first_page: "First page", last_page: "Last page", doi: "DOI" };
const MOST_BYTES = 2 << 20;
const LOCAL_BATCH = 50;
/** After this many entries in a row have failed, the person decides whether to go on. */
const MOST_FAILURES = 2;

const form = /** @type {HTMLFormElement} */ ($("#bibliography"));
/** @type {{entry: any, report?: any, node: HTMLElement}[]} */
let items = [];
/** @type {AbortController | undefined} */
let running;
let filter = "";

/** @type {(item: {report?: any}) => boolean} */
const isOpen = ({ report }) => !report || (report.verdict === "unchecked" && !report.problem);

/** @type {(report: any) => string | undefined} */
const kindOf = (report) => (report?.partly_confirmed ? "partly" : report?.verdict);

/** @type {(selector: string, text: string) => void} */
const say = (selector, text) => void Object.assign($(selector), { textContent: text, hidden: !text });

/** @type {(text: string, other: string, tag: string) => (Node | string)[]} Marks the words that `other` lacks. */
function marked(text, other, tag) {
  const bare = (/** @type {string} */ word) => word.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  const known = new Set(other.split(" ").map(bare));
  const words = text.split(" ");
  const isNew = words.map((word) => !known.has(bare(word)));
  /** @type {(Node | string)[]} */
  const nodes = [];
  for (let from = 0, to = 1; from < words.length; to++) {
    if (isNew[to] === isNew[from]) continue;
    const run = words.slice(from, to).join(" ");
    nodes.push(isNew[from] ? el(tag, "", run) : run, " ");
    from = to;
  }
  return nodes;
}

/** @param {[string, any][]} fields */
function comparison(fields) {
  const rows = fields.map(([name, { status, cited, found, note }]) => {
    const differs = status === "differs";
    const cell = (/** @type {string} */ text, /** @type {string} */ other, /** @type {string} */ tag) =>
      el("td", "", ...(differs && text ? marked(text, other ?? "", tag) : [text ?? "–"]));
    const held = cell(found, cited, "ins");
    if (note) held.append(el("small", "", note));
    const heading = el("th", "", FIELDS[name], el("small", "", status.replace("_", " ")));
    heading.setAttribute("scope", "row");
    return el("tr", "", heading, cell(cited, found, "del"), held);
  });
  const header = el("tr", "", ...["Field", "Cited", "In the index"].map((name) => el("th", "", name)));
  return el("table", "", el("thead", "", header), el("tbody", "", ...rows));
}

/** @param {any} report */
function explanation({ verdict, problem, line, match, indexes, failures, fields }) {
  if (problem) return `${line ? `Line ${line}: ` : ""}${problem}`;
  const unconfirmed = Object.keys(FIELDS).filter((name) => match && fields[name].status === "unconfirmed");
  return [
    match && `Found in ${INDEXES[match.index]}.`,
    unconfirmed.length && `Not confirmed: ${unconfirmed.map((name) => (name === "doi" ? "DOI" : FIELDS[name].toLowerCase())).join(", ")}.`,
    verdict === "not_found" && `Not in ${indexes.map((/** @type {string} */ index) => INDEXES[index]).join(" or ")}.`,
    ...failures.map((/** @type {any} */ failure) => failure.message),
  ].filter(Boolean).join(" ");
}

/** @param {(typeof items)[number]} item */
function show({ entry, report, node }) {
  const [name, badge] = VERDICTS[kindOf(report) ?? ""];
  const fields = Object.entries(report.fields ?? {}).filter(([, { cited, found }]) => cited || found);
  const differing = fields.filter(([, { status }]) => status === "differs");
  node.replaceChildren(
    el("div", "row", el("span", `badge ${badge}`, name), el("span", "key", report.key)),
    entry.problem && entry.text ? el("pre", "", entry.text) : el("p", "cited", report.cited),
    el("p", "note", explanation(report)),
    differing.length ? comparison(differing) : "",
  );
  if (!report.match) return;
  const copy = Object.assign(el("button", "small", "Copy"), { type: "button" });
  copy.dataset.copy = "";
  const summary = el("summary", "", differing.length ? "All fields and the corrected entry" : "All fields and BibTeX");
  node.append(el("details", "", summary, comparison(fields), el("div", "", el("pre", "", report.bibtex), copy)));
}

function summarise() {
  const open = items.filter(isOpen).length;
  const done = items.length - open;
  for (const button of all("[data-verdict]")) {
    $("b", button).textContent = String(items.filter(({ report }) => kindOf(report) === button.dataset.verdict).length);
    button.ariaPressed = String(filter === button.dataset.verdict);
  }
  for (const { report, node } of items) node.hidden = !report || (filter !== "" && kindOf(report) !== filter);
  Object.assign($("progress"), { max: items.length, value: done, hidden: !running });
  $("#status").textContent = open ? `${done} of ${count(items.length, "reference")} done.` : `${count(done, "reference")} done.`;
  $("#stop").hidden = !running;
  $("#resume").hidden = Boolean(running) || !open;
  // A file that lacked entries could replace the whole one.
  $("#download").hidden = items.some(({ report }) => !report);
}

const chosenIndexes = () => new FormData(form).getAll("index");

/** Checks what has no verdict yet, in the indexes that are chosen now. */
async function check() {
  const [indexes, run] = [chosenIndexes(), new AbortController()];
  running = run;
  say("#trouble", "");
  const open = items.filter(isOpen);
  let failed = 0;
  try {
    while (open.length && failed < MOST_FAILURES) {
      summarise();
      const batch = open.splice(0, indexes.every((index) => index === "local") ? LOCAL_BATCH : 1);
      const reports = await call("POST", "/references/check", { indexes, entries: batch.map(({ entry }) => entry) }, { signal: run.signal });
      batch.forEach((item, at) => show(Object.assign(item, { report: reports[at] })));
      if (!reports[0].problem) failed = isOpen(batch[0]) ? failed + 1 : 0;
      if (failed) say("#trouble", `${reports[0].failures[0]?.message ?? ""} Check the rest later, or choose other indexes first.`);
    }
  } catch (error) {
    if (!run.signal.aborted) say("#trouble", /** @type {Error} */ (error).message);
  }
  if (running !== run) return;
  running = undefined;
  summarise();
}

async function read() {
  const body = new FormData(form);
  if (!chosenIndexes().length) throw new Error("Choose at least one index.");
  if (new Blob([body.get("text") ?? "", body.get("file") ?? ""]).size > MOST_BYTES) throw new Error("The bibliography is over 2 MiB.");
  return call("POST", "/references/read", body);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  say("#refusal", "");
  const entries = await read().catch((error) => say("#refusal", error.message));
  form.ariaBusy = "false";
  if (!entries) return;
  running?.abort();
  items = entries.map((/** @type {any} */ entry) => ({ entry, node: el("li", "card") }));
  filter = "";
  say("#warnings", entries.flatMap((/** @type {any} */ entry) => entry.warnings ?? []).join(" "));
  $("#entries").replaceChildren(...items.map(({ node }) => node));
  $("#results").hidden = false;
  $("#results-heading").focus();
  await check();
});

$("#stop").onclick = () => running?.abort();
$("#resume").onclick = check;
$("#download").onclick = () => {
  const href = URL.createObjectURL(new Blob([items.map(({ report }) => report.bibtex).join("\n")], { type: "application/x-bibtex" }));
  Object.assign(document.createElement("a"), { href, download: "corrected.bib" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
};
for (const button of all("[data-verdict]")) {
  button.onclick = () => {
    filter = filter === button.dataset.verdict ? "" : (button.dataset.verdict ?? "");
    summarise();
  };
}
