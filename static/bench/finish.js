/** Submitting and finalizing: wait for the outbox, ask the server, point to what is incomplete. */
import { request } from "./context.js";
import { $, ask, count, toast } from "./dom.js";
import { moveTo, sentences } from "./reviews.js";

/** @param {{segment: string, missing: string}[]} gaps */
function pointTo(gaps) {
  const ids = new Set(gaps.map(({ segment }) => segment));
  const lacks = [...new Set(gaps.map(({ missing }) => missing))].map(
    (kind) => `${count(gaps.filter(({ missing }) => missing === kind).length, "sentence")} with no ${kind.replace("_", " ")}`,
  );
  for (const { id, node } of sentences) node.classList.toggle("missing", ids.has(id));
  $("#gaps").textContent = lacks.join(", ");
  $("#incomplete").hidden = false;
  moveTo(sentences.find(({ id }) => ids.has(id)));
}

/** @param {import("./types.js").Screen} screen */
export async function finish({ outbox, path, finish }) {
  if (!(await ask("#finish"))) return;
  // It is modal, so that nothing is edited between the last save and the request.
  const waiting = /** @type {HTMLDialogElement} */ ($("#waiting"));
  waiting.showModal();
  try {
    outbox.drain();
    while (waiting.open && outbox.changes.length && !outbox.stuck.length && outbox.link !== "signed-out") {
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
    if (!waiting.open) return;
    if (outbox.changes.length) throw new Error("Some changes are not saved yet. See the top of the page.");
    await request("POST", `${path}/${finish}`);
    location.reload();
  } catch (error) {
    const { code, details, message } = /** @type {import("../api.js").ApiError} */ (error);
    waiting.close();
    if (code === "incomplete") pointTo(details.segments);
    else if (code === "unauthorized") $("#signed-out button").click();
    else toast(message);
  }
}
