// Finds the receipts with which a revoked key's signature may still stand.
import { quote, VerificationError } from "./errors.js";
import { get, reason } from "./fetch.js";
import { parseObject } from "./input.js";
import { ACTOR_WITHDRAWN, standingEntry } from "./rules/kept.js";
import { MAX_RECEIPT_BYTES, parseReceipt, RECEIPT_HEADER, requireTree, Unproved } from "./rules/receipt.js";
import { sha256 } from "./sha256.js";

/**
 * @import { Client } from "./fetch.js"
 * @import { KeptKey } from "./keylist.js"
 * @import { Receipt } from "./rules/receipt.js"
 * @typedef {{ keyId: string, snapshot: Uint8Array, signature: Uint8Array, receipt: Uint8Array }} Signed
 * @typedef {KeptKey & { listUrl: string | null, client: Client }} Kept listUrl is null for a saved list
 */

/**
 * Proves that a valid signature stands.
 * @param {Kept} kept
 * @param {Signed} signed
 */
export async function proveKept(kept, signed) {
  const digest = sha256(signed.snapshot).toString("hex");
  try {
    await standingEntry(kept, { digest, signature: signed.signature }, receipts(kept, signed), sha256);
  } catch (error) {
    const prefix = `the key ${quote(signed.keyId)} is revoked, and`;
    if (error instanceof Unproved) throw new VerificationError("revoked_key", `${prefix} ${error.message}`);
    throw new VerificationError("keys_unavailable", `${prefix} the receipt cannot be fetched: ${reason(error)}`, {
      cause: error,
    });
  }
}

/**
 * Gives the caller's receipt, and fetches one if that is for another tree or its entry is withdrawn.
 * @param {Kept} kept
 * @param {Signed} signed
 */
async function* receipts({ trees, listUrl, client }, { signature, receipt }) {
  const { given, unfit } = readGiven(receipt, trees);
  if (given) yield given;

  const [{ size }] = trees;
  if (listUrl === null) {
    throw new Unproved(
      `${unfit ?? ACTOR_WITHDRAWN}; a saved key list cannot fetch the receipt for the ${size} entries that are kept`,
    );
  }
  const url = new URL(`receipts/${Buffer.from(signature).toString("base64url")}?size=${size}`, listUrl);
  yield parseReceipt(await fetchReceipt(client, url));
}

/**
 * @param {Uint8Array} bytes
 * @param {Kept["trees"]} trees
 * @returns {{ given?: Receipt, unfit?: string }} the receipt if it is for one of the trees, or else why not
 */
function readGiven(bytes, trees) {
  if (bytes.length === 0) return { unfit: "no receipt was given" };
  try {
    const given = parseReceipt(bytes);
    requireTree(given, trees);
    return { given };
  } catch (error) {
    return { unfit: reason(error) };
  }
}

/**
 * @param {Client} client
 * @param {URL} url
 */
async function fetchReceipt(client, url) {
  const headers = { accept: "text/plain" };
  const { status, body } = await get(client, url.href, { headers, maxBytes: MAX_RECEIPT_BYTES });
  // Any other 404, like a page that is no receipt, may be a proxy's and says nothing of the signature.
  if (status === 404 && parseObject(body).code === "not_recorded") {
    throw new Unproved("this signature is not among those that are kept");
  }
  if (status !== 200) throw new Error(`the reply has status ${status}`);
  if (!body.includes(RECEIPT_HEADER)) throw new Error("the reply is not a receipt");
  return body;
}
