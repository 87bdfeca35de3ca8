import { randomBytes } from "node:crypto";
import { Connection } from "./connection.js";
import { ClientError } from "./errors.js";
import { asBytes, fromBase64, isObject, parseObject } from "./input.js";
import { parseReceipt, prove } from "./rules/receipt.js";
import { sha256 } from "./sha256.js";

/** @import { ClientOptions, CallOptions, NewEvent, RawBytes, ReceiptOptions, SnapshotSignature } from "../index.js" */

const BYTES = "application/octet-stream";
const JSON_TYPE = "application/json";

export class Client {
  #connection;

  /**
   * @param {string | URL} url
   * @param {ClientOptions} [options]
   */
  constructor(url, options = {}) {
    this.#connection = new Connection(url, options);
  }

  /**
   * @param {RawBytes} snapshot
   * @param {CallOptions} [options]
   */
  async sign(snapshot, { signal } = {}) {
    const request = { path: "sign", type: BYTES, body: copySnapshot(snapshot), signal };
    return this.#connection.call(request, (reply) => readSignature(parseObject(reply)));
  }

  /**
   * @param {RawBytes} snapshot
   * @param {CallOptions} [options]
   */
  async signWithReceipt(snapshot, { signal } = {}) {
    const body = copySnapshot(snapshot);
    return this.#connection.call({ path: "sign?receipt=true", type: BYTES, body, signal }, (reply) => {
      const members = parseObject(reply);
      return readRecorded(body, members, members.receipt);
    });
  }

  /**
   * @param {readonly RawBytes[]} snapshots
   * @param {CallOptions} [options]
   */
  async signBatch(snapshots, { signal } = {}) {
    const batch = copyBatch(snapshots);
    const request = { path: "sign/batch", type: JSON_TYPE, body: encodeBatch(batch), signal };
    return this.#connection.call(request, (reply) => readList(parseObject(reply).signatures, batch).map(readSignature));
  }

  /**
   * @param {readonly RawBytes[]} snapshots
   * @param {CallOptions} [options]
   */
  async signBatchWithReceipts(snapshots, { signal } = {}) {
    const batch = copyBatch(snapshots);
    const request = { path: "sign/batch?receipt=true", type: JSON_TYPE, body: encodeBatch(batch), signal };
    return this.#connection.call(request, async (reply) => {
      const members = parseObject(reply);
      const signatures = readList(members.signatures, batch);
      const receipts = readList(members.receipts, batch);
      // One at a time, since a whole batch of half-checked receipts keeps the garbage collector busy.
      const recorded = [];
      for (const [i, snapshot] of batch.entries()) {
        recorded.push(await readRecorded(snapshot, signatures[i], receipts[i]));
      }
      return recorded;
    });
  }

  /**
   * @param {SnapshotSignature} signature
   * @param {ReceiptOptions} [options]
   */
  async receipt(signature, { size, witness, signal } = {}) {
    const sig = fromBase64(signature?.sig);
    if (sig?.length !== 64) throw new ClientError("invalid_option", "pass a signature object, as sign returns it");
    const query = new URLSearchParams();
    if (size !== undefined) query.set("size", String(size));
    if (witness !== undefined) query.set("witness", witness);
    const path = `receipts/${sig.toString("base64url")}?${query}`;
    return this.#connection.call({ path, signal }, (reply) => {
      const recorded = fromBase64(parseObject(parseReceipt(reply).entry).sig);
      if (!recorded?.equals(sig)) throw new Error("the receipt is for another signature");
      return reply.toString();
    });
  }

  /**
   * @param {NewEvent} event
   * @param {CallOptions} [options]
   */
  async publish(event, { signal } = {}) {
    if (!isObject(event)) throw new ClientError("invalid_option", "an event is an object with a type");
    // Every attempt has the same id, so the service stores the event once.
    const id = event.id ?? `evt_${randomBytes(16).toString("hex")}`;
    if (typeof id !== "string") throw new ClientError("invalid_option", "an event's id is a string");
    const request = { path: "events", type: JSON_TYPE, body: encodeEvent({ ...event, id }), signal };
    try {
      return await this.#connection.call(request, (reply) => readPublished(parseObject(reply), id));
    } catch (error) {
      if (error instanceof ClientError) error.eventId = id;
      throw error;
    }
  }
}

/**
 * A copy, so that a retry sends the same bytes even if the caller has reused its buffer.
 * @param {unknown} snapshot
 */
function copySnapshot(snapshot) {
  const bytes = asBytes(snapshot);
  if (!bytes) throw new ClientError("invalid_option", "a snapshot is bytes or text; serialise an object first");
  return Buffer.from(bytes);
}

/** @param {unknown} snapshots */
function copyBatch(snapshots) {
  if (!Array.isArray(snapshots)) throw new ClientError("invalid_option", "a batch is an array of snapshots");
  return snapshots.map(copySnapshot);
}

/** @param {Buffer[]} batch */
function encodeBatch(batch) {
  return Buffer.from(JSON.stringify({ snapshots: batch.map((snapshot) => snapshot.toString("base64")) }));
}

/** @param {NewEvent} event a copy, which is changed */
function encodeEvent(event) {
  const snapshot = event.document?.snapshotBytes;
  if (isObject(snapshot)) {
    event.document = { ...event.document, snapshotBytes: copySnapshot(snapshot).toString("base64") };
  }
  try {
    return Buffer.from(JSON.stringify(event));
  } catch (cause) {
    throw new ClientError("invalid_option", "the event holds a value that JSON cannot, such as a BigInt", { cause });
  }
}

/** @param {unknown} value */
function readSignature(value) {
  const { alg, keyId, sig } = isObject(value) ? value : {};
  if (alg !== "ed25519" || typeof keyId !== "string" || typeof sig !== "string" || fromBase64(sig)?.length !== 64) {
    throw new Error("it holds no signature");
  }
  return { alg, keyId, sig };
}

/**
 * @param {Buffer} snapshot
 * @param {unknown} value
 * @param {unknown} receipt
 */
async function readRecorded(snapshot, value, receipt) {
  const signature = readSignature(value);
  if (typeof receipt !== "string") throw new Error("it holds no receipt");
  const parsed = parseReceipt(Buffer.from(receipt));
  const signed = { digest: sha256(snapshot).toString("hex"), signature: Buffer.from(signature.sig, "base64") };
  await prove(parsed, [parsed.tree], signed, sha256);
  return { signature, receipt };
}

/**
 * @param {unknown} value
 * @param {Buffer[]} batch
 * @returns {unknown[]}
 */
function readList(value, batch) {
  if (!Array.isArray(value) || value.length !== batch.length) throw new Error("it does not answer each snapshot");
  return value;
}

/**
 * @param {Record<string, unknown>} members
 * @param {string} id
 */
function readPublished(members, id) {
  const { deliveries, duplicate, reason, snapshotSignature } = members;
  if (members.id !== id || typeof deliveries !== "number") throw new Error("it does not acknowledge this event");
  return {
    id,
    deliveries,
    duplicate: duplicate === true,
    reason: typeof reason === "string" ? reason : null,
    addedTenantIds: readStrings(members.addedTenantIds),
    unmatchedTenantIds: readStrings(members.unmatchedTenantIds),
    snapshotSignature: snapshotSignature === undefined ? null : readSignature(snapshotSignature),
  };
}

/**
 * @param {unknown} list
 * @returns {string[]}
 */
function readStrings(list) {
  return Array.isArray(list) ? list.filter((item) => typeof item === "string") : [];
}
