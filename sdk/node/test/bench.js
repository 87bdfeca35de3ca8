// Compares the library with its bare cryptography and JSON parsing, for deliveries of 1 KiB.
import { createHash, createHmac, timingSafeEqual, verify } from "node:crypto";
import { KeySet, MemoryReplayStore, verifyWebhook } from "../src/index.js";
import { delivery, newKey, SECRET, START } from "./sender.js";

const key = newKey("key");
const keys = KeySet.fromList({ keys: [key.entry] });
const prefix = Buffer.from("void-snapshot-v1\0");
const snapshot = Buffer.alloc(450, "s");
const document = { snapshotBytes: snapshot.toString("base64"), snapshotSignature: key.signSnapshot(snapshot) };
const now = () => START;

function bare({ headers, body }, withKeys) {
  const message = Buffer.concat([Buffer.from(`${START}.`), body]);
  const mac = (headers["x-void-signature"] ?? headers["x-quorvyn-signature"]).slice(-64);
  let good = timingSafeEqual(createHmac("sha256", SECRET).update(message).digest(), Buffer.from(mac, "hex"));
  const ed25519 = headers["x-quorvyn-signature-ed25519"];
  if (ed25519) good &&= verify(null, message, key.publicKey, Buffer.from(ed25519, "base64url"));
  const { snapshotBytes, snapshotSignature } = JSON.parse(body.toString()).document;
  if (withKeys) {
    const signed = Buffer.concat([prefix, Buffer.from(snapshotBytes, "base64")]);
    good &&= verify(null, signed, key.publicKey, Buffer.from(snapshotSignature.sig, "base64"));
  }
  if (!good) throw new Error("the bare check failed");
  return message;
}

async function microseconds(count, work) {
  const start = performance.now();
  await work();
  return ((performance.now() - start) * 1000) / count;
}

for (const [name, signer, withKeys, count] of [
  ["void, HMAC only", undefined, false, 300],
  ["void, HMAC and snapshot", undefined, true, 20],
  ["quorvyn, HMAC, Ed25519 and snapshot", key, true, 10],
]) {
  const format = signer ? "quorvyn" : "void";
  const requests = Array.from({ length: count }, (_, id) =>
    delivery(JSON.stringify({ id, type: "document.usable", document }).padEnd(1024), START, signer),
  );
  // The best of many short, alternating rounds is little disturbed by other work on the machine.
  let [floor, withId, library] = Array(3).fill(Number.POSITIVE_INFINITY);
  for (let round = 0; round < 150; round++) {
    const replayStore = new MemoryReplayStore();
    const runBare = () => {
      for (const request of requests) bare(request, withKeys);
    };
    const runWithId = () => {
      for (const request of requests) createHash("sha256").update(bare(request, withKeys)).digest("hex");
    };
    const runLibrary = async () => {
      for (const { headers, body } of requests) {
        // Literals, as callers write them. V8 is slow to read an object that was built by spreading.
        await verifyWebhook(
          withKeys
            ? { headers, body, secret: SECRET, keys, format, replayStore, now }
            : { headers, body, secret: SECRET, replayStore, now },
        );
      }
    };
    floor = Math.min(floor, await microseconds(count, runBare));
    withId = Math.min(withId, await microseconds(count, runWithId));
    library = Math.min(library, await microseconds(count, runLibrary));
  }
  const ratios = `${(library / floor).toFixed(2)}x bare, ${(library / withId).toFixed(2)}x bare with the replay id`;
  console.log(`${name}: ${library.toFixed(1)} us, ${ratios}`);
}
