// An exception withdraws the entries of one snapshot, or those of one actor from an index on.
import { isObject, isWholeNumber } from "./values.js";

/** @typedef {{ sha256: string } | { actor: string, from: number }} Exception */

/**
 * @param {unknown} value
 * @returns {value is Exception} true for exactly the two kinds
 */
export function isException(value) {
  if (!isObject(value)) return false;
  const { sha256, actor, from } = value;
  const members = Object.keys(value).length;
  if (members === 1) return typeof sha256 === "string" && /^[0-9a-f]{64}$/.test(sha256);
  return members === 2 && typeof actor === "string" && actor !== "" && isWholeNumber(from);
}

/**
 * @param {Exception[]} exceptions
 * @param {string} digest the snapshot's SHA-256, in hex
 */
export function withdrawsSnapshot(exceptions, digest) {
  return exceptions.some((exception) => "sha256" in exception && exception.sha256 === digest);
}

/**
 * @param {Exception[]} exceptions
 * @param {unknown} actor of an entry
 * @param {number} index of that entry
 */
export function withdrawsActor(exceptions, actor, index) {
  return exceptions.some((exception) => "actor" in exception && exception.actor === actor && index >= exception.from);
}
