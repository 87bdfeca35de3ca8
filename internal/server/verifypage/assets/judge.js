// Judges a claim by whom the page trusts: a ledger key and, online, the service. Trust never comes from a file.
import { VerificationError } from "../../../../sdk/node/src/errors.js";
import { seconds } from "../../../../sdk/node/src/rules/keylist.js";
import { prove, sameTree, Unproved } from "../../../../sdk/node/src/rules/receipt.js";
import { readSignature } from "../../../../sdk/node/src/rules/signature.js";
import { sameBytes } from "../../../../sdk/node/src/rules/values.js";
import { readClaim } from "./claim.js";
import { followHandovers, isVouchedFor, notVouchedFor } from "./ledgerkey.js";
import { isSignedTree, proveLists } from "./lists.js";
import { Refusal } from "./refusal.js";
import { Service } from "./service.js";
import { dateOf, parseList, requireStanding } from "./standing.js";
import { webSha256 } from "./webcrypto.js";

/**
 * @import { Inclusion } from "../../../../sdk/node/src/rules/receipt.js"
 * @import { Claim, Given } from "./claim.js"
 * @import { Evidence } from "./evidence.js"
 * @import { LedgerKey } from "./ledgerkey.js"
 * @import { Candidate, KeptReceipts } from "./standing.js"
 * @typedef {{ project: string, ledgerKey: string, handovers: string[], pageUrl: string | null }} Trust
 *   pageUrl is null for a saved page.
 * @typedef {Inclusion & { members: Record<string, unknown> }} Recorded A sound receipt, with its entry read.
 * @typedef {object} Proved
 * @property {string} keyId
 * @property {boolean} kept the key is revoked, and its revocation keeps the signature
 * @property {Date | null} recordedAt by the ledger's clock
 * @property {Date} knownUntil for revocations: by the ledger's clock or, if it is live, by this device's
 * @property {boolean} live
 * @typedef {Proved & { claim: Claim, project: string }} Verdict
 */

const PROJECT = /^[a-z][a-z0-9-]{0,39}$/;

/**
 * Throws a Refusal unless the snapshot is genuine and its signature stands.
 * @param {Given[]} files
 * @param {Trust} trust
 * @returns {Promise<Verdict>}
 */
export async function judge(files, { project, ledgerKey, handovers, pageUrl }) {
  try {
    if (!PROJECT.test(project)) throw new Refusal("badProject");
    const claim = await readClaim(files);
    const { evidence } = claim;
    const keys = await followHandovers(ledgerKey, [...handovers, ...(evidence?.handovers ?? [])]);
    const service = pageUrl === null ? null : new Service(pageUrl, project);
    if (evidence) return { claim, project, ...(await byEvidence(claim, evidence, project, keys, service)) };
    if (!service) throw new Refusal("needsEvidence");
    return { claim, project, ...(await byService(candidateOf(claim, claim.signature, project), keys, service)) };
  } catch (error) {
    if (error instanceof Unproved) throw new Refusal("damaged", { detail: error.message });
    if (error instanceof VerificationError) throw new Refusal("unreadable", { detail: error.message });
    throw error;
  }
}

/**
 * @param {Claim} claim
 * @param {unknown} signature
 * @param {string} project
 * @returns {Candidate}
 */
function candidateOf({ snapshot, digest }, signature, project) {
  return { snapshot, digest, project, ...readSignature(signature) };
}

/**
 * @param {Candidate} candidate
 * @param {LedgerKey[]} keys
 * @param {Service} service
 * @returns {Promise<Proved>}
 */
async function byService(candidate, keys, service) {
  const live = await askService(candidate, service);
  if (live.kept) return live;
  const receipt = await service.receipt(candidate.signature);
  if (!receipt) return live;
  if (!(await isVouchedFor(receipt.checkpoint, keys))) throw notVouchedFor([receipt.checkpoint], keys);
  const entry = await prove(receipt, [receipt.tree], candidate, webSha256);
  return { ...live, recordedAt: dateOf(entry, candidate.project) };
}

/**
 * Judges by the live key list alone.
 * @param {Candidate} candidate
 * @param {Service} service
 * @returns {Promise<Proved>}
 */
async function askService(candidate, service) {
  const { keyId, project, signature } = candidate;
  const knownUntil = new Date();
  const entry = await requireStanding(parseList(await service.keyList()), candidate, async function* ({ trees }) {
    const receipt = await service.receipt(signature, trees[0].size);
    if (!receipt) throw new Refusal("revoked", { keyId });
    yield receipt;
  });
  return { keyId, kept: entry !== null, recordedAt: entry && dateOf(entry, project), knownUntil, live: true };
}

/**
 * A snapshot passes if any of its signatures does. One that came with a signature needs that one.
 * @param {Claim} claim
 * @param {Evidence} evidence
 * @param {string} project
 * @param {LedgerKey[]} keys
 * @param {Service | null} service
 * @returns {Promise<Proved>}
 */
async function byEvidence(claim, evidence, project, keys, service) {
  if (evidence.project !== project) throw new Refusal("otherProject", { claimed: evidence.project, project });
  const { lists, latest } = await proveLists(evidence, keys);
  const own = claim.signature === undefined ? null : candidateOf(claim, claim.signature, project);
  const found = evidence.signatures.filter(({ digest }) => digest === claim.digest);
  if (found.length === 0) throw new Refusal("notInEvidence");

  /** @type {unknown} */
  let refusal = new Refusal("unrecorded");
  for (const signed of found) {
    try {
      const candidate = candidateOf(claim, signed.signature, project);
      if (own && !(own.keyId === candidate.keyId && sameBytes(own.signature, candidate.signature))) continue;
      const live = service && (await askService(candidate, service));
      const records = await soundRecords(candidate, signed.receipts);
      const keptEntry = await standsByLists(lists, candidate, records);
      const recordedAt = dateOf(keptEntry ?? (await firstEntry(evidence, records, keys)), project);
      const kept = lists.some(({ list }) => list.revoked.has(candidate.keyId));
      if (live) return { ...live, kept: kept || live.kept, recordedAt: live.recordedAt ?? recordedAt };
      return { keyId: candidate.keyId, kept, recordedAt, knownUntil: latest.at, live: false };
    } catch (error) {
      refusal = error;
    }
  }
  throw refusal;
}

/**
 * Gives the receipts that put a signature in their own trees, with their entries. If all are damaged, it says how.
 * @param {Candidate} candidate
 * @param {Inclusion[]} receipts
 */
async function soundRecords(candidate, receipts) {
  /** @type {Recorded[]} */
  const records = [];
  let damage;
  for (const receipt of receipts) {
    try {
      records.push({ ...receipt, members: await prove(receipt, [receipt.tree], candidate, webSha256) });
    } catch (error) {
      damage = error;
    }
  }
  if (damage && records.length === 0) throw damage;
  return records;
}

/**
 * The latest list that is vouched for decides, but a key that any list revokes stays revoked. A list that is not
 * vouched for can only refuse. Gives an entry if one that is vouched for keeps the signature.
 * @param {import("./lists.js").DatedList[]} lists the latest first
 * @param {Candidate} candidate
 * @param {Inclusion[]} receipts
 */
async function standsByLists(lists, candidate, receipts) {
  const vouched = lists.filter((dated) => dated.vouched);
  /** @param {import("./lists.js").DatedList} dated */
  const revokes = ({ list }) => list.revoked.has(candidate.keyId);
  let kept = null;
  for (const dated of new Set([vouched[0], vouched.find(revokes), lists.find(revokes)])) {
    if (!dated) continue;
    const entry = await requireStanding(dated.list, candidate, keptReceipts(candidate, receipts));
    if (dated.vouched) kept = entry ?? kept;
  }
  return kept;
}

/**
 * @param {Candidate} candidate
 * @param {Inclusion[]} receipts
 * @returns {KeptReceipts}
 */
function keptReceipts({ keyId }, receipts) {
  return function* ({ trees }) {
    const fit = receipts.filter((receipt) => trees.some((tree) => sameTree(tree, receipt.tree)));
    if (fit.length === 0) {
      const mayBeKept = receipts.some(({ index }) => index < trees[0].size);
      throw new Refusal(mayBeKept ? "outdated" : "revoked", { keyId });
    }
    yield* fit;
  };
}

/**
 * Gives the earliest entry that the ledger's key vouches for.
 * @param {Evidence} evidence
 * @param {Recorded[]} records
 * @param {LedgerKey[]} keys
 */
async function firstEntry(evidence, records, keys) {
  const inOrder = [...records].sort((a, b) => seconds(a.members.at) - seconds(b.members.at));
  for (const { tree, members } of inOrder) {
    if (await isSignedTree(evidence, tree, keys)) return members;
  }
  throw new Refusal("unrecorded");
}
