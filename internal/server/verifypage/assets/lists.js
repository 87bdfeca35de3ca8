// Which key lists a file of evidence proves. These rules are those of package archive/verify.
import { includedEntry, sameTree, Unproved } from "../../../../sdk/node/src/rules/receipt.js";
import { toHex } from "../../../../sdk/node/src/rules/values.js";
import { isCosigned, isVouchedFor, ledgerName, notVouchedFor } from "./ledgerkey.js";
import { dateOf, parseList } from "./standing.js";
import { webSha256 } from "./webcrypto.js";

/**
 * @import { Tree } from "../../../../sdk/node/src/rules/receipt.js"
 * @import { Evidence } from "./evidence.js"
 * @import { LedgerKey } from "./ledgerkey.js"
 * @typedef {{ list: import("./standing.js").RawKeyList, at: Date, index: number, vouched: boolean }} DatedList
 */

/**
 * @param {Evidence} evidence
 * @param {Tree} tree
 */
export function checkpointsOf(evidence, tree) {
  return evidence.checkpoints.filter((checkpoint) => sameTree(checkpoint.tree, tree)).map(({ note }) => note);
}

/**
 * @param {Evidence} evidence
 * @param {Tree} tree
 * @param {LedgerKey[]} keys
 */
export async function isSignedTree(evidence, tree, keys) {
  for (const checkpoint of checkpointsOf(evidence, tree)) {
    if (await isVouchedFor(checkpoint, keys)) return true;
  }
  return false;
}

/**
 * Gives the file's lists, the latest first, and the latest of those that the keys vouch for. A damaged list
 * fails the file, so that damage to the latest cannot bring back an older one.
 * @param {Evidence} evidence
 * @param {LedgerKey[]} keys
 */
export async function proveLists(evidence, keys) {
  /** @type {DatedList[]} */
  const lists = [];
  for (const { text, receipts } of evidence.lists) {
    if (receipts.length === 0) throw new Unproved("a key list has no receipt");
    const digest = toHex(await webSha256(text));
    for (const receipt of receipts) {
      const entry = await includedEntry(receipt, webSha256);
      if (entry.type !== "keys" || entry.sha256 !== digest)
        throw new Unproved("a key list is not the one that its entry names");
      const vouched = await isSignedTree(evidence, receipt.tree, keys);
      lists.push({ list: parseList(text), at: dateOf(entry, evidence.project), index: receipt.index, vouched });
    }
  }
  const trees = evidence.lists.flatMap(({ receipts }) => receipts.map(({ tree }) => tree));
  requireLatestList(evidence, trees);
  lists.sort((a, b) => b.at.getTime() - a.at.getTime() || b.index - a.index);
  const latest = lists.find(({ vouched }) => vouched);
  if (!latest)
    throw notVouchedFor(
      trees.flatMap((tree) => checkpointsOf(evidence, tree)),
      keys,
    );
  return { lists, latest };
}

/**
 * A file proves a list in the largest tree that it has of its last ledger, so dropping the latest list gains nothing.
 * A witness's checkpoint may be later, and is passed over.
 * @param {Evidence} evidence
 * @param {Tree[]} trees in which lists are proved
 */
function requireLatestList({ checkpoints, ledger }, trees) {
  const named = checkpoints.filter(({ note }) => ledgerName(note) === ledger);
  const largest = named.reduce((size, { note, tree }) => (isCosigned(note) ? size : Math.max(size, tree.size)), 0);
  if (!named.some(({ tree }) => tree.size >= largest && trees.some((listed) => sameTree(listed, tree)))) {
    throw new Unproved("the evidence has lost its latest key list");
  }
}
