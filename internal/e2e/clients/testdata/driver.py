"""Makes the calls in $JOBS, all at once, and prints their outcomes. driver_test.go describes both."""

import base64
import json
import os
from concurrent.futures import ThreadPoolExecutor

from voidkeys_receiver import Client, ClientError


def recorded(results):
    return {"signatures": [one.signature for one in results], "receipts": [one.receipt for one in results]}


def credentials(job):
    if job["tokenId"]:
        return {"token_id": job["tokenId"], "jwt": lambda: job["token"]}
    return {"token": (lambda: job["token"]) if job["callback"] else job["token"]}


def call(job):
    client = Client(
        job["url"], **credentials(job), timeout_seconds=job["timeout"], attempts=job["attempts"], allow_http=True
    )
    snapshots = [base64.b64decode(text) for text in job["snapshots"]]
    match job["call"]:
        case "sign":
            return {"signatures": [client.sign(snapshots[0])]}
        case "signWithReceipt":
            return recorded([client.sign_with_receipt(snapshots[0])])
        case "signBatch":
            return {"signatures": client.sign_batch(snapshots)}
        case "signBatchWithReceipts":
            return recorded(client.sign_batch_with_receipts(snapshots))
        case "receipt":
            return {"signatures": [job["signature"]], "receipts": [client.receipt(job["signature"])]}
        case "publish":
            event = {"type": job["eventType"], "document": {"snapshotBytes": snapshots[0]}}
            published = client.publish(event)
            return {"eventId": published.id, "signatures": [published.snapshot_signature]}


def outcome(job):
    try:
        return call(job)
    except ClientError as error:
        return {"code": error.code, "status": error.status, "message": str(error), "eventId": error.event_id}


jobs = json.loads(os.environ["JOBS"])
with ThreadPoolExecutor(len(jobs)) as pool:
    print(json.dumps(list(pool.map(outcome, jobs))))
