// All that the page ever sends: a project's name and a signature, to open routes of the server that it came from.
import { parseReceipt } from "../../../../sdk/node/src/rules/receipt.js";
import { parseObject } from "../../../../sdk/node/src/rules/values.js";
import { Refusal } from "./refusal.js";

const PATIENCE_MS = 15_000;

export class Service {
  #project;
  #base;

  /**
   * @param {string} pageUrl
   * @param {string} project a valid name
   */
  constructor(pageUrl, project) {
    this.#project = project;
    this.#base = new URL(`api/projects/${project}/`, pageUrl);
  }

  async keyList() {
    const { status, body } = await this.#get("keys");
    if (status === 404 && parseObject(body).code) throw new Refusal("unknownProject", { project: this.#project });
    if (status !== 200) throw unanswered(status);
    return body;
  }

  /**
   * Gives null if the ledger has no such entry.
   * @param {Uint8Array} signature
   * @param {number} [size] of the tree, if not the latest
   */
  async receipt(signature, size) {
    const base64 = btoa(String.fromCharCode(...signature));
    const path = `receipts/${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
    const { status, body } = await this.#get(size ? `${path}?size=${size}` : path);
    if (status === 404 && parseObject(body).code === "not_recorded") return null;
    if (status !== 200) throw unanswered(status);
    return parseReceipt(body);
  }

  /** @param {string} path */
  async #get(path) {
    try {
      const signal = AbortSignal.timeout(PATIENCE_MS);
      // A cached list could be from before a revocation.
      const reply = await fetch(new URL(path, this.#base), { cache: "no-store", credentials: "omit", signal });
      return { status: reply.status, body: new Uint8Array(await reply.arrayBuffer()) };
    } catch {
      throw new Refusal("unreachable");
    }
  }
}

/** @param {number} status */
function unanswered(status) {
  return new Refusal("unreachable", { detail: `Its reply has status ${status}.` });
}
