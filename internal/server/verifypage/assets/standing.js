// What one key list says of one signature. The rules are the Node library's; this only names their outcomes.
import { standingEntry, Withdrawn } from "../../../../sdk/node/src/rules/kept.js";
import { readKeyList, seconds } from "../../../../sdk/node/src/rules/keylist.js";
import { Unproved } from "../../../../sdk/node/src/rules/receipt.js";
import { signedMessage } from "../../../../sdk/node/src/rules/signature.js";
import { Refusal } from "./refusal.js";
import { isSignedBy, webSha256 } from "./webcrypto.js";

/**
 * @import { Keeping } from "../../../../sdk/node/src/rules/keylist.js"
 * @import { Inclusion, Signed } from "../../../../sdk/node/src/rules/receipt.js"
 * @typedef {import("../../../../sdk/node/src/rules/keylist.js").KeyList<Uint8Array>} RawKeyList
 * @typedef {Signed & { keyId: string, snapshot: Uint8Array, project: string }} Candidate
 * @typedef {(keeping: Keeping) => AsyncIterable<Inclusion> | Iterable<Inclusion>} KeptReceipts
 */

const CLOCK_SLACK_MS = 5 * 60_000;

/** @param {string} spki which ends in the key's 32 bytes */
function rawKey(spki) {
  return Uint8Array.from(atob(spki).slice(-32), (byte) => byte.charCodeAt(0));
}

/** @param {Uint8Array} text */
export function parseList(text) {
  try {
    return readKeyList(text, rawKey);
  } catch (error) {
    throw new Unproved("the key list cannot be read", { cause: error });
  }
}

/**
 * Gives an entry only if the key is revoked and the signature is kept.
 * @param {RawKeyList} list
 * @param {Candidate} candidate
 * @param {KeptReceipts} receipts gives those for a kept tree, and throws if there is none
 */
export async function requireStanding(list, candidate, receipts) {
  const { keyId, project, snapshot, signature } = candidate;
  const kept = list.revoked.get(keyId);
  if (kept === null) throw new Refusal("revoked", { keyId });
  const listed = kept ?? list.keys.get(keyId);
  if (!listed) throw new Refusal("unknownKey", { keyId, project });
  if (!(await isSignedBy(listed.key, signedMessage(snapshot), signature))) throw new Refusal("altered");
  if (!kept) return null;
  try {
    return await standingEntry(kept, candidate, receipts(kept), webSha256);
  } catch (error) {
    throw error instanceof Withdrawn ? new Refusal("withdrawn") : error;
  }
}

/**
 * Gives the date of a proved entry, which must be the project's and not in the future.
 * @param {Record<string, unknown>} entry
 * @param {string} project
 */
export function dateOf(entry, project) {
  if (entry.project !== project) throw new Unproved("an entry is for another project");
  const at = new Date(Math.round(seconds(entry.at) * 1000));
  if (Number.isNaN(at.getTime())) throw new Unproved("an entry has no date");
  if (at.getTime() > Date.now() + CLOCK_SLACK_MS) throw new Refusal("future", { detail: `The date is ${entry.at}.` });
  return at;
}
