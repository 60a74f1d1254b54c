/** Runs the real program on a free loopback port, with a data folder of its own. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";

const REPOSITORY = path.resolve(import.meta.dirname, "../..");
const BINARY = process.env.SECONDREAD_BIN ?? path.resolve(REPOSITORY, process.env.CARGO_TARGET_DIR ?? "target", "debug/secondread");
/** None of the developer's own settings may reach the server: its database, mail or logins. */
const OWN_SETTINGS = /^(DATABASE_URL$|SECONDREAD_|OPENREVIEW_)/;

export class Server {
  url = "";
  /** @type {Record<string, string>} The links that it printed: `setup`, and the demo's by role. */
  links = {};
  #child;
  #folder;

  /**
   * @param {boolean} demo
   * @param {Record<string, string>} [env] Its settings.
   */
  constructor(demo, env = {}) {
    this.env = env;
    this.demo = demo;
  }

  /** Starts it, or starts it again on the same port and data. */
  async start() {
    this.#folder ??= await mkdtemp(path.join(tmpdir(), "secondread-browser-"));
    // Under root, Postgres runs as another user, who has to pass through this folder.
    await chmod(this.#folder, 0o711);
    const inherited = Object.entries(process.env).filter(([name]) => !OWN_SETTINGS.test(name));
    const env = { ...Object.fromEntries(inherited), ...this.env, SECONDREAD_DATA: path.join(this.#folder, "data") };
    const address = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const child = spawn(BINARY, ["serve", "--listen", address, ...(this.demo ? ["--demo"] : [])], { env, stdio: ["ignore", "pipe", "inherit"] });
    await new Promise((resolve, reject) => {
      child.on("error", (cause) => reject(new Error(`Could not run ${BINARY}. Run \`cargo build\`, or set SECONDREAD_BIN.`, { cause })));
      child.on("exit", (code) => reject(new Error(`The server ended with status ${code} before it was ready.`)));
      createInterface(child.stdout).on("line", (line) => {
        const [, role, link] = line.match(/^ +(.*?) *(http\S+)$/) ?? [];
        if (link) this.links[role || "setup"] = link;
        if (line.startsWith("Second Read is at")) resolve((this.url = line.split(" ").at(-1)));
      });
    });
    this.#child = child;
    // It answers only after it has printed every link.
    await (await fetch(`${this.url}/sign-in`)).text();
  }

  /** Stops it as Ctrl-C does. Killing it would leave its Postgres running. */
  async stop() {
    if (this.#child?.kill("SIGINT")) await once(this.#child, "exit");
    this.#child = undefined;
  }

  async remove() {
    await this.stop();
    await rm(this.#folder, { recursive: true, force: true });
  }
}
