/**
 * Holds every change from the key press until the server acknowledges it.
 * @import {Change, Entry, Receipt, Saved} from "./types.js"
 */
import { Shelf } from "./shelf.js";

const BATCH_SIZE = 500;
const TYPING_DELAY_MS = 2000;

/** @param {Entry} entry What a person would call its content. */
const gist = (entry) =>
  JSON.stringify(entry, "verdict error_type explanation evidence quote unconfirmed unsure question note text".split(" "));

export class Outbox {
  /** @type {Change[]} Oldest first. An id occurs twice only if two tabs changed it. */
  changes = [];
  /** @type {"online" | "offline" | "signed-out"} */
  link = "online";
  /** @type {Set<(ids: string[]) => void>} Told of any news, with the ids whose value changed. */
  listeners = new Set();
  /** @type {Map<string, Change>} */
  #latest = new Map();
  #sending = false;
  #typing = false;
  #timer = 0;
  #failures = 0;
  #batchSize = BATCH_SIZE;

  /**
   * @param {string} scope
   * @param {Saved[]} saved
   * @param {(changes: Saved[], lane: string) => Promise<Receipt>} send
   * @param {(id: string) => string} laneOf
   */
  constructor(scope, saved, send, laneOf = () => "") {
    this.shelf = new Shelf(scope);
    this.saved = new Map(saved.map((entry) => [entry.segment, entry]));
    this.send = send;
    this.laneOf = laneOf;
  }

  async start() {
    for (const event of ["online", "focus", "visibilitychange"]) addEventListener(event, () => this.drain());
    await this.shelf.inherit((left) => {
      this.changes.unshift(...left);
      this.retry(left);
    });
  }

  /** @type {(id: string) => Entry | undefined} */
  get = (id) => this.#latest.get(id)?.value ?? this.saved.get(id);

  /** The changes that wait for a person. */
  get stuck() {
    return this.changes.filter((change) => change.theirs || change.refusal);
  }

  /**
   * @param {Map<string, Entry>} values
   * @param {boolean} [typing] Sends less often, as every save is kept in the history.
   */
  put(values, typing = false) {
    for (const [id, entry] of values) {
      // Any save confirms a label that was carried over.
      const value = { ...entry, unconfirmed: undefined };
      const change = this.#latest.get(id);
      if (change) Object.assign(change, { value, refusal: undefined });
      else this.changes.push({ id, lane: this.laneOf(id), version: this.saved.get(id)?.version ?? 0, value });
    }
    this.#record([...values.keys()]);
    this.#typing = typing;
    if (!typing && !this.#failures) this.drain();
    else this.#timer ||= setTimeout(() => this.drain(), TYPING_DELAY_MS);
  }

  /** @param {Change[]} changes To send again, as they are. */
  retry(changes) {
    for (const change of changes) change.theirs = change.refusal = undefined;
    this.#record(changes.map(({ id }) => id));
    this.drain();
  }

  /** @param {Change} change Replaces the version that it conflicts with. */
  insist(change) {
    change.version = change.theirs?.version ?? change.version;
    this.retry([change]);
  }

  /** @param {Change} change */
  discard(change) {
    this.#drop(change);
    this.#record([change.id]);
  }

  async drain() {
    this.#typing = false;
    if (this.#sending) return;
    clearTimeout(this.#timer);
    this.#timer = 0;
    const batch = this.#nextBatch();
    if (!batch.length) return;
    this.#sending = true;
    for (const change of batch) change.sent ??= change.value;
    this.shelf.write(this.changes);
    try {
      const body = batch.map(({ id, version, sent }) => ({ ...sent, segment: id, version }));
      this.#settle(batch, await this.send(body, batch[0].lane));
      this.link = "online";
    } catch (error) {
      this.#fail(batch, /** @type {import("../api.js").ApiError} */ (error));
    }
    this.#sending = false;
    this.#failures = this.link === "online" ? 0 : this.#failures + 1;
    this.#record(batch.map(({ id }) => id));
    clearTimeout(this.#timer);
    const backOff = Math.min(500 * this.#failures, 5000);
    this.#timer = setTimeout(() => this.drain(), backOff || (this.#typing ? TYPING_DELAY_MS : 0));
  }

  #nextBatch() {
    const ready = this.changes.filter((change) => !change.theirs && !change.refusal);
    const ids = new Set();
    return ready.filter(({ id, lane }) => lane === ready[0].lane && !ids.has(id) && ids.add(id)).slice(0, this.#batchSize);
  }

  /**
   * @param {Change[]} batch
   * @param {Receipt} receipt
   */
  #settle(batch, { saved, conflicts }) {
    for (const change of batch) {
      const ack = saved.find(({ segment }) => segment === change.id);
      const theirs = conflicts.find(({ segment }) => segment === change.id);
      const now = ack ? { ...change.sent, ...ack } : theirs;
      if (!now) throw new Error("The reply leaves out a change.");
      if (now.version >= (this.saved.get(change.id)?.version ?? 0)) this.saved.set(change.id, now);
      const done = ack ? JSON.stringify(change.sent) === JSON.stringify(change.value) : gist(now) === gist(change.value);
      Object.assign(change, { sent: undefined, theirs, version: ack?.version ?? change.version });
      if (done) this.#drop(change);
    }
  }

  /**
   * @param {Change[]} batch
   * @param {import("../api.js").ApiError} error
   */
  #fail(batch, { status, message, details }) {
    const refused = status >= 400 && status < 500 && ![401, 408, 429].includes(status);
    this.link = refused ? "online" : status === 401 ? "signed-out" : "offline";
    if (!refused) return;
    const named = batch.filter(({ id }) => id === details?.segment);
    if (!named.length && batch.length > 1 && [400, 413, 422].includes(status)) {
      // Halving finds the change at fault and lets the others through.
      this.#batchSize = Math.ceil(batch.length / 2);
      return;
    }
    this.#batchSize = BATCH_SIZE;
    for (const change of named.length ? named : batch) {
      // An edit made since may have cured it.
      if (change.sent === change.value) change.refusal = message;
      change.sent = undefined;
    }
  }

  /** @param {Change} change */
  #drop(change) {
    this.changes = this.changes.filter((other) => other !== change);
  }

  /** @param {string[]} ids */
  #record(ids) {
    this.shelf.write(this.changes);
    this.#latest = new Map(this.changes.map((change) => [change.id, change]));
    for (const listener of this.listeners) listener(ids);
  }
}
