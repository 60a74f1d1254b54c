/** What the server put in the page, and calls made as the account that it was made for. */
import { call } from "../api.js";
import { $ } from "./dom.js";

/** @type {import("./types.js").Context} */
export const boot = JSON.parse($("#boot").textContent);
export const bundlePath = `/bundles/${boot.bundle_id}`;
export const readOnly = boot.state === "submitted" || boot.state === "final";
/** The sentences are references, and a verdict is all that they need. */
export const plain = boot.project.kind === "literature";
export const headers = { "X-Account": boot.user_id };

/** @type {(method: string, path: string, body?: unknown) => Promise<any>} */
export const request = (method, path, body) =>
  call(method, path, body, {
    headers,
    signal: AbortSignal.timeout(20_000),
    // Lets a small request outlive a closing tab.
    keepalive: document.hidden && JSON.stringify(body ?? "").length < 15_000,
  });

/** @param {string | null} [key] */
export const errorType = (key) => boot.error_types.find((type) => type.key === key);

/** @param {import("./types.js").Entry} entry */
export function verdictName({ verdict, error_type }) {
  if (verdict !== "deficient") return verdict ? (plain ? "Real" : "Fine") : "No verdict";
  return errorType(error_type)?.name ?? error_type ?? (plain ? "Not real" : "Deficient");
}

/** @param {import("./types.js").Entry} entry */
export const isComplete = ({ verdict, error_type, explanation, unconfirmed }) =>
  !unconfirmed && (verdict === "fine" || Boolean(verdict && (plain || (error_type && explanation?.trim()))));

/** Only a deficient label may hold these. */
export const NO_FAULT = { error_type: null, explanation: "", evidence: [] };
