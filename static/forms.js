/**
 * Sends a page's forms to the JSON API.
 *
 * `data-api="POST /path"` on a form, or on one of its buttons, names the route. Afterwards the page goes to `data-next`,
 * fills in the form's `<template>` with the reply, or else reloads. `data-done` is a message to show then, and
 * `data-confirm` a question to ask first. In `data-next` and `data-done`, `{name}` stands for a field of the reply.
 * A form marked `data-stay` is one row of many: it keeps its values, and its `<output>` says whether they are saved.
 * `data-tell` shows the reply's `told` and stays. `data-estimate` first asks for an estimate, and goes on if it is accepted.
 */
import { call } from "./api.js";

const FLASH = "secondread-flash";

/**
 * A control's value: checkboxes that have a value make a list, and `data-json` marks a number or boolean.
 * @param {HTMLInputElement} control
 * @param {unknown[]} [list] The values so far under its name.
 */
function valueOf(control, list = []) {
  const { type, value, checked, dataset } = control;
  if (type === "checkbox") return control.hasAttribute("value") ? [...list, ...(checked ? [value] : [])] : checked;
  if ("list" in dataset) return value.split(",").map((item) => item.trim()).filter(Boolean);
  if (type === "number" || "json" in dataset) return value === "" ? null : JSON.parse(type === "number" ? String(Number(value)) : value);
  return type === "date" ? value || null : value;
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 */
function bodyOf(form, submitter) {
  if (form.enctype === "multipart/form-data") return new FormData(form, submitter);
  /** @type {Record<string, any>} */
  const body = {};
  for (const control of /** @type {HTMLInputElement[]} */ ([...form.elements])) {
    if (!control.name || (control.type === "submit" && control !== submitter)) continue;
    // `data-in` puts a value one level down.
    const object = control.dataset.in ? (body[control.dataset.in] ??= {}) : body;
    object[control.name] = valueOf(control, object[control.name]);
  }
  return body;
}

/** @type {(text: string, reply: any) => string} */
const filled = (text, reply) => text.replace(/\{(\w+)\}/g, (_, name) => String(reply?.[name]));

/** @type {(kind: string, text: string) => HTMLElement} */
function notice(kind, text) {
  const node = Object.assign(document.createElement("p"), { className: `notice outcome ${kind}`, textContent: text });
  node.role = kind === "error" ? "alert" : "status";
  return node;
}

/**
 * @param {HTMLTemplateElement} template Its `data-field` elements get the reply's fields, a line for each item of a list.
 * @param {any} reply
 */
function showReply(template, reply) {
  const node = /** @type {HTMLElement} */ (template.content.firstElementChild?.cloneNode(true));
  for (const slot of node.querySelectorAll("[data-field]")) {
    slot.textContent = [reply].flat().map((item) => filled(slot.getAttribute("data-field") ?? "", item)).join("\n");
  }
  node.classList.add("outcome");
  template.after(node);
}

/** @type {(form: HTMLFormElement) => string} */
const valuesOf = (form) => JSON.stringify(bodyOf(form, null));

/** What the server holds for each form marked `data-stay`. */
const stored = new Map([...document.forms].filter((form) => "stay" in form.dataset).map((form) => [form, valuesOf(form)]));

/** @type {(form: HTMLFormElement) => boolean} */
const isEdited = (form) => stored.get(form) !== valuesOf(form);

/** @type {(form: HTMLFormElement, otherwise: string) => void} */
function showState(form, otherwise) {
  const output = /** @type {HTMLOutputElement} */ (form.querySelector("output"));
  const text = isEdited(form) ? "Not saved" : otherwise;
  output.classList.toggle("edited", isEdited(form));
  // A screen reader would repeat it at every key.
  if (output.textContent !== text) output.textContent = text;
}

for (const form of stored.keys()) form.addEventListener("input", () => showState(form, ""));
if (stored.size) addEventListener("beforeunload", (event) => [...stored.keys()].some(isEdited) && event.preventDefault());

function clearOutcomes() {
  for (const old of document.querySelectorAll("p.outcome")) old.remove();
}

// A form that the browser refuses must not go on showing its last success.
document.addEventListener("invalid", clearOutcomes, true);

document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const { api, confirm: question, next, done, tell, estimate } = { ...form.dataset, ...event.submitter?.dataset };
  if (!api) return;
  event.preventDefault();
  if (form.ariaBusy === "true" || (question && !confirm(question))) return;
  const [method, path] = api.split(" ");
  clearOutcomes();
  form.ariaBusy = "true";
  try {
    const body = method === "DELETE" ? undefined : bodyOf(form, event.submitter);
    if (estimate !== undefined) {
      const { told } = (await call(method, path, { ...body, estimate_only: true })).estimate;
      if (!confirm(`${told}\n\nStart the run?`)) return void (form.ariaBusy = "false");
    }
    const query = method === "GET" && new URLSearchParams(/** @type {Record<string, string>} */ (body));
    const reply = await (query ? call(method, `${path}?${query}`) : call(method, path, body));
    const template = form.querySelector("template");
    if (tell !== undefined) {
      form.append(notice("told", reply.told));
    } else if (stored.has(form)) {
      stored.set(form, JSON.stringify(body));
      showState(form, "Saved");
    } else if (template && !event.submitter?.dataset.api) {
      showReply(template, reply);
      form.reset();
    } else {
      if (done) sessionStorage.setItem(FLASH, filled(done, reply));
      form.reset();
      if (next) location.assign(filled(next, reply));
      else location.reload();
    }
  } catch (error) {
    const { status, message } = /** @type {import("./api.js").ApiError} */ (error);
    const expired = status === 401 && path !== "/session";
    const refusal = notice("error", expired ? "Your login has ended. Sign in again in another tab, then try once more." : message);
    form.append(refusal);
    refusal.scrollIntoView({ block: "nearest" });
  }
  form.ariaBusy = "false";
});

document.addEventListener("click", async ({ target }) => {
  const button = /** @type {HTMLElement} */ (target).closest("[data-copy]");
  const source = button?.parentElement?.querySelector("pre");
  if (!button || !source) return;
  getSelection()?.selectAllChildren(source);
  // Only secure pages may write to the clipboard. Elsewhere the text is at least selected.
  await navigator.clipboard?.writeText(source.textContent ?? "").then(() => (button.textContent = "Copied"));
});

/** Keeps the element marked `data-live` fresh for as long as the server marks it so. */
async function refresh() {
  const live = document.querySelector("[data-live]");
  if (!live) return;
  const page = await fetch(location.href).then((reply) => reply.text(), () => "");
  const fresh = new DOMParser().parseFromString(page, "text/html").getElementById(live.id);
  if (fresh && fresh.outerHTML !== live.outerHTML) live.replaceWith(fresh);
  setTimeout(refresh, 700);
}
setTimeout(refresh, 300);

const flash = sessionStorage.getItem(FLASH);
sessionStorage.removeItem(FLASH);
if (flash) document.body.append(notice("flash", flash));
document.querySelector("nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
