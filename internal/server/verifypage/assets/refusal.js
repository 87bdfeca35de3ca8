// Every answer but "Genuine", in words for someone who does not program.

/** @typedef {{ project?: string, claimed?: string, keyId?: string, names?: string[], detail?: string }} Particulars */

const ASK_FOR_NEW = "Ask the sender for a new evidence file.";
const USE_ANOTHER = "Open the page in a current version of Chrome, Edge, Firefox or Safari.";

/** A "bad" answer is about the snapshot or its proof. An "unsure" one says that nothing has been decided. */
const REFUSALS = /** @satisfies {Record<string, (p: Particulars) => ["bad" | "unsure", string, string]>} */ ({
  altered: () => [
    "bad",
    "Not genuine",
    "This file does not match the signature. It was changed after it was signed, or the signature is for another file. " +
      "Opening a file and saving it again can be enough to change it.",
  ],
  notInEvidence: () => [
    "bad",
    "Not proved",
    "The evidence does not cover this file. The file was changed after it was signed, or the evidence is for other files.",
  ],
  withdrawn: () => [
    "bad",
    "Withdrawn",
    "This file was signed, but the sender has taken the signature back. Do not rely on it.",
  ],
  revoked: ({ keyId }) => [
    "bad",
    "No longer valid",
    `The sender has cancelled the key “${keyId}”, and has not kept this signature. Do not rely on it.`,
  ],
  unknownKey: ({ keyId, project }) => [
    "bad",
    "Unknown signer",
    `The signature names the key “${keyId}”, which is not one of the project “${project}”. ` +
      "If the sender signs under another name, enter it under “Project” below.",
  ],
  otherProject: ({ claimed, project }) => [
    "bad",
    "From another sender",
    `The evidence says that it is for the project “${claimed}”, not “${project}”. ` +
      "Change “Project” below only if you know that to be your sender’s name.",
  ],
  otherLedger: () => [
    "bad",
    "Not proved",
    "The proof does not come from the ledger that this page trusts. Check the ledger key below with the sender.",
  ],
  unsigned: () => [
    "bad",
    "Not proved",
    `The ledger key below does not vouch for this proof. It may be damaged or forged. ${ASK_FOR_NEW}`,
  ],
  damaged: () => ["bad", "Not proved", `The proof is damaged or incomplete, or someone has changed it. ${ASK_FOR_NEW}`],
  unrecorded: () => [
    "bad",
    "Not proved",
    `The evidence does not show that the service recorded this signature. ${ASK_FOR_NEW}`,
  ],
  outdated: () => [
    "bad",
    "Not proved",
    `The evidence is not up to date, so it cannot show that this signature counts. ${ASK_FOR_NEW}`,
  ],
  future: () => [
    "bad",
    "Not proved",
    "The proof has a date in the future. If this device’s clock is right, do not rely on it.",
  ],
  unreadable: () => [
    "bad",
    "Not proved",
    "The signature, or the webhook that holds it, is damaged. Ask the sender for another copy.",
  ],

  needsSnapshot: () => ["unsure", "One more file is needed", "Add the file that was signed."],
  needsProof: () => [
    "unsure",
    "One more file is needed",
    "This file holds no signature. Add its signature, whose name often ends in “.sig”, or its evidence file.",
  ],
  needsEvidence: () => [
    "unsure",
    "One more file is needed",
    "A saved copy of this page cannot ask the service. Add the evidence file, or use the page on the sender’s site.",
  ],
  tooMany: ({ names }) => [
    "unsure",
    "These files do not go together",
    `Give one signed file, with its signature or its evidence. Keep only one of these: ${names?.join(", ")}.`,
  ],
  bareReceipt: () => [
    "unsure",
    "These files do not go together",
    "One of them is a receipt, which this page does not use. Remove it, and give the signature or the evidence file.",
  ],
  badFile: ({ names }) => [
    "unsure",
    "Not checked",
    `“${names}” cannot be read. It may be a folder, or too large. Remove it.`,
  ],
  laterVersion: () => [
    "unsure",
    "Not checked",
    "The evidence is of a newer kind than this page knows. Get a new copy of the page.",
  ],
  badProject: () => [
    "unsure",
    "Not checked",
    "Enter the project’s name below. It has only small letters, digits and hyphens.",
  ],
  unknownProject: ({ project }) => [
    "unsure",
    "Not checked",
    `The service has no project “${project}”. Check the name below.`,
  ],
  badLedgerKey: () => [
    "unsure",
    "Not checked",
    "The ledger key below is incomplete, or is the very long “post-quantum” kind, which only the voidkeys program can use. " +
      "Ask the sender for the short one.",
  ],
  unreachable: () => [
    "unsure",
    "Not checked",
    "The service did not answer. Try again later. A saved copy of this page can check evidence without it.",
  ],
  insecure: () => [
    "unsure",
    "This page cannot work here",
    "Browsers check signatures only on secure pages. Use an address that begins with “https”, " +
      "or save this page and open the copy.",
  ],
  noEd25519: () => [
    "unsure",
    "This browser cannot check signatures",
    `It lacks the method that they use, Ed25519. ${USE_ANOTHER}`,
  ],
  failed: () => ["unsure", "Not checked", `Something went wrong in this page. ${USE_ANOTHER}`],
});

export class Refusal extends Error {
  /**
   * @param {keyof typeof REFUSALS} code
   * @param {Particulars} [particulars]
   */
  constructor(code, particulars = {}) {
    const [tone, title, message] = REFUSALS[code](particulars);
    super(message);
    this.code = code;
    this.tone = tone;
    this.title = title;
    /** The cause in technical terms, for whoever is asked to help. */
    this.detail = particulars.detail;
  }
}
