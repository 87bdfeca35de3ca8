// Makes the calls in $JOBS, all at once, and prints their outcomes. driver_test.go describes both.
import { Client, ClientError } from "../../../../sdk/node/src/index.js";

function credentials({ token, tokenId, callback }) {
  if (tokenId) return { tokenId, jwt: () => token };
  return { token: callback ? async () => token : token };
}

async function call(job) {
  const client = new Client(job.url, {
    ...credentials(job),
    timeoutSeconds: job.timeout,
    attempts: job.attempts,
    allowHttp: true,
  });
  const snapshots = job.snapshots.map((text) => Buffer.from(text, "base64"));
  const recorded = (all) => ({ signatures: all.map((one) => one.signature), receipts: all.map((one) => one.receipt) });
  switch (job.call) {
    case "sign":
      return { signatures: [await client.sign(snapshots[0])] };
    case "signWithReceipt":
      return recorded([await client.signWithReceipt(snapshots[0])]);
    case "signBatch":
      return { signatures: await client.signBatch(snapshots) };
    case "signBatchWithReceipts":
      return recorded(await client.signBatchWithReceipts(snapshots));
    case "receipt":
      return { signatures: [job.signature], receipts: [await client.receipt(job.signature)] };
    case "publish": {
      const published = await client.publish({ type: job.eventType, document: { snapshotBytes: snapshots[0] } });
      return { eventId: published.id, signatures: [published.snapshotSignature] };
    }
  }
}

function failure(error) {
  if (!(error instanceof ClientError)) throw error;
  return { code: error.code, status: error.status, message: error.message, eventId: error.eventId };
}

console.log(JSON.stringify(await Promise.all(JSON.parse(process.env.JOBS).map((job) => call(job).catch(failure)))));
