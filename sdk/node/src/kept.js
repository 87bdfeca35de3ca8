// A revoked key's signatures still count if they are recorded in a tree that the key list keeps, and not withdrawn.
import { quote, VerificationError } from "./errors.js";
import { withdrawsActor, withdrawsSnapshot } from "./exceptions.js";
import { get, reason } from "./fetch.js";
import { parseObject } from "./input.js";
import { MAX_RECEIPT_BYTES, parseReceipt, prove, RECEIPT_HEADER, requireTree, Unproved } from "./receipt.js";

/**
 * @import { Client } from "./fetch.js"
 * @import { KeptKey } from "./keylist.js"
 * @import { Receipt } from "./receipt.js"
 * @typedef {{ keyId: string, snapshot: Uint8Array, signature: Buffer, receipt: Uint8Array }} Signed
 * @typedef {KeptKey & { listUrl: string | null, client: Client }} Kept listUrl is null for a saved list
 */

const ACTOR_WITHDRAWN = "the sender has withdrawn this signature, with others by the same caller";

/**
 * Proves that a valid signature stands. The receipt's origin and signatures are ignored,
 * since whoever stole the key may have the ledger's key too.
 * @param {Kept} kept
 * @param {Signed} signed
 */
export async function proveKept(kept, signed) {
  try {
    await requireStanding(kept, signed);
  } catch (error) {
    const prefix = `the key ${quote(signed.keyId)} is revoked, and`;
    if (error instanceof Unproved) throw new VerificationError("revoked_key", `${prefix} ${error.message}`);
    throw new VerificationError("keys_unavailable", `${prefix} the receipt cannot be fetched: ${reason(error)}`, {
      cause: error,
    });
  }
}

/**
 * Tries the caller's receipt, and fetches one if that is for another tree or its entry is withdrawn.
 * @param {Kept} kept
 * @param {Signed} signed
 */
async function requireStanding({ trees, exceptions, listUrl, client }, { snapshot, signature, receipt }) {
  if (withdrawsSnapshot(exceptions, snapshot)) throw new Unproved("the sender has withdrawn this snapshot");
  /** @param {Receipt} candidate */
  const stands = (candidate) => {
    const { actor } = prove(candidate, trees, snapshot, signature);
    return !withdrawsActor(exceptions, actor, candidate.index);
  };
  const { given, unfit } = readGiven(receipt, trees);
  if (given && stands(given)) return;

  // If that entry is withdrawn, another caller may have signed the same bytes in one that stands.
  const [{ size }] = trees;
  if (listUrl === null) {
    throw new Unproved(
      `${unfit ?? ACTOR_WITHDRAWN}; a saved key list cannot fetch the receipt for the ${size} entries that are kept`,
    );
  }
  const url = new URL(`receipts/${signature.toString("base64url")}?size=${size}`, listUrl);
  if (!stands(parseReceipt(await fetchReceipt(client, url)))) throw new Unproved(ACTOR_WITHDRAWN);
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
