// Puts an answer on the page. Whatever came from a file goes in as text.
import { Refusal } from "./refusal.js";

/** @import { Verdict } from "./judge.js" */

const UTC = new Intl.DateTimeFormat("en-GB", { dateStyle: "long", timeStyle: "long", timeZone: "UTC" });

/**
 * Shows control and direction marks as a sign, since they could make a name read as something else.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {(string | Node)[]} children
 */
export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children.map((child) => (typeof child === "string" ? child.replace(/\p{C}/gu, "\ufffd") : child)));
  return made;
}

/**
 * @param {HTMLElement} place
 * @param {unknown} error
 */
export function showRefusal(place, error) {
  const { tone, title, message, detail } =
    error instanceof Refusal ? error : new Refusal("failed", { detail: `${error}` });
  place.className = tone;
  place.replaceChildren(element("h2", title), element("p", message));
  if (detail) place.append(element("details", element("summary", "Technical detail"), element("p", detail)));
}

/**
 * @param {HTMLElement} place
 * @param {Verdict} verdict
 */
export function showVerdict(place, verdict) {
  const { claim, project, live, knownUntil } = verdict;
  const subject = claim.fromWebhook ? `The snapshot inside “${claim.name}”` : `“${claim.name}”`;
  const counts = live ? "the signature still counts" : `the signature still counted on ${UTC.format(knownUntil)}`;
  place.className = "good";
  place.replaceChildren(
    element("h2", "Genuine"),
    element("p", `${subject} is exactly what the project “${project}” signed, and ${counts}.`),
  );
  if (claim.fromWebhook) {
    place.append(element("p", "This says nothing about the rest of the webhook. ", snapshotLink(claim.snapshot), "."));
  }
  const rows = facts(verdict).flatMap(([name, text]) => [element("dt", name), element("dd", text)]);
  place.append(element("dl", ...rows));
}

/** @param {Uint8Array} snapshot */
function snapshotLink(snapshot) {
  const link = element("a", "Save the snapshot");
  const bytes = /** @type {import("./webcrypto.js").Unshared} */ (snapshot);
  link.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  link.download = "snapshot";
  return link;
}

/**
 * The facts that `voidkeys verify` prints.
 * @param {Verdict} verdict
 */
function facts({ claim, keyId, kept, recordedAt, knownUntil, live }) {
  const recorded = recordedAt
    ? `${UTC.format(recordedAt)}, by the service’s clock.`
    : "No date is proved, because the service has no record of this signature.";
  const key = kept ? `“${keyId}”. It was cancelled later, but the sender has kept this signature.` : `“${keyId}”`;
  const known = live
    ? `${UTC.format(knownUntil)}, by this device’s clock, when the service was asked.`
    : `${UTC.format(knownUntil)}, by the service’s clock. If the signature was taken back later, this evidence cannot show it.`;
  const rows = [
    ["Recorded", recorded],
    ["Valid as of", known],
    ["Signing key", key],
    ["Fingerprint", `${claim.digest} (SHA-256 of ${claim.snapshot.length.toLocaleString("en-GB")} bytes)`],
  ];
  if (!live) rows.push(["Assumes", "The ledger key below was never stolen."]);
  else if (recordedAt && !kept)
    rows.push(["Assumes", "The ledger key below was never stolen. Only the date depends on that."]);
  return rows;
}
