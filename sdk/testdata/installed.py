import json
import sys

from voidkeys_receiver import KeySet, VerificationError, verify_webhook

url, headers, body = sys.argv[1:]
keys = KeySet(url)
for text in (body + " ", body, body):
    try:
        hook = verify_webhook(headers=json.loads(headers), body=text, keys=keys, format="quorvyn", webhook_id="w1")
        print(hook.snapshot.decode())
    except VerificationError as error:
        print(error.code)
