// Judges snapshots by each of many files of evidence, as a saved page does, and prints what was proved.
import { webcrypto } from "node:crypto";
import { readFileSync } from "node:fs";
import { kindOf } from "../assets/claim.js";
import { judge } from "../assets/judge.js";
import { Refusal } from "../assets/refusal.js";

globalThis.crypto ??= webcrypto; // Node 18 has no global

const { ledgerKey, snapshots, files } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const trust = { project: "void", ledgerKey, handovers: [], pageUrl: null };

function given(base64) {
  const bytes = Buffer.from(base64, "base64");
  return { name: "a file", bytes, kind: kindOf(bytes) };
}

async function outcome(snapshot, evidence) {
  try {
    const { recordedAt, knownUntil, kept } = await judge([snapshot, evidence], trust);
    return `recorded ${recordedAt.getTime()}, known ${knownUntil.getTime()}, kept ${kept}`;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return "refused";
  }
}

const outcomes = [];
for (const evidence of files.map(given)) {
  outcomes.push(await Promise.all(snapshots.map((snapshot) => outcome(given(snapshot), evidence))));
}
console.log(JSON.stringify(outcomes));
