// A revoked key's signatures still count if they are recorded in a tree that the key list keeps, and not withdrawn.
import { withdrawsActor, withdrawsSnapshot } from "./exceptions.js";
import { prove, Unproved } from "./receipt.js";

/**
 * @import { Keeping } from "./keylist.js"
 * @import { Inclusion, Signed } from "./receipt.js"
 * @import { Sha256 } from "./values.js"
 */

export const ACTOR_WITHDRAWN = "the sender has withdrawn this signature, with others by the same caller";

/** Says that the sender took a signature back, which no other receipt can change. */
export class Withdrawn extends Unproved {}

/**
 * Gives the first entry that stands. If one is withdrawn, another caller may have signed the same bytes in the next.
 * The receipts' origins and signatures are ignored, since whoever stole the key may have the ledger's key too.
 * @param {Keeping} keeping
 * @param {Signed} signed a valid signature
 * @param {Iterable<Inclusion> | AsyncIterable<Inclusion>} receipts at least one, each asked for only if it is needed
 * @param {Sha256} sha256
 */
export async function standingEntry({ trees, exceptions }, signed, receipts, sha256) {
  if (withdrawsSnapshot(exceptions, signed.digest)) throw new Withdrawn("the sender has withdrawn this snapshot");
  for await (const receipt of receipts) {
    const entry = await prove(receipt, trees, signed, sha256);
    if (!withdrawsActor(exceptions, entry.actor, receipt.index)) return entry;
  }
  throw new Withdrawn(ACTOR_WITHDRAWN);
}
