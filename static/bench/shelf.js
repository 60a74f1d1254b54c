/**
 * Keeps a tab's unsent changes in local storage. Each tab writes a key of its own and holds a lock
 * of that name, so a free lock means that the tab is gone and its changes need a new owner.
 * @import {Change} from "./types.js"
 */
export class Shelf {
  works = true;

  /** @param {string} scope Names the account and the piece of work. */
  constructor(scope) {
    this.prefix = `secondread:outbox:${scope}:`;
    this.key = `${this.prefix}${Date.now()}${Math.random()}`;
    navigator.locks?.request(this.key, () => new Promise(() => {})).catch(() => {});
  }

  /** @param {Change[]} changes */
  write(changes) {
    try {
      if (!changes.length) return localStorage.removeItem(this.key);
      localStorage.setItem(this.key, JSON.stringify(changes));
      this.works = true;
    } catch {
      this.works = false;
    }
  }

  /** @param {(changes: Change[]) => void} adopt Gets, and must write, what a closed tab leaves, now or later. */
  async inherit(adopt) {
    /** @param {string} key */
    const take = (key) => {
      const left = localStorage.getItem(key);
      if (!left) return;
      adopt(JSON.parse(left));
      if (this.works) localStorage.removeItem(key);
    };
    const watched = new Set();
    /** @param {string} key */
    const watch = (key) => {
      if (!watched.has(key)) navigator.locks?.request(key, () => take(key));
      watched.add(key);
    };
    addEventListener("storage", ({ key }) => key?.startsWith(this.prefix) && watch(key));
    try {
      for (const key of Object.keys(localStorage).filter((key) => key.startsWith(this.prefix))) {
        // Plain HTTP has no locks. Taking from a live tab is safe: at worst it shows a conflict.
        if (!navigator.locks) take(key);
        else await navigator.locks.request(key, { ifAvailable: true }, (free) => (free ? take(key) : watch(key)));
      }
    } catch {
      this.works = false;
    }
  }
}
