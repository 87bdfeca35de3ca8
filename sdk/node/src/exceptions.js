// An exception withdraws the entries of one snapshot, or those of one actor from an index on.
import { createHash } from "node:crypto";
import { isObject, isWholeNumber } from "./input.js";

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
 * @param {Uint8Array} snapshot
 */
export function withdrawsSnapshot(exceptions, snapshot) {
  const digest = createHash("sha256").update(snapshot).digest("hex");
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
