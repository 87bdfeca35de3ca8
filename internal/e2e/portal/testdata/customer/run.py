"""Prints the name of each request that the portal's code accepts."""

import json
from importlib import import_module
from pathlib import Path

for request in json.loads(Path("requests.json").read_bytes()):
    verify = import_module(request["Format"] + ".verify").verify
    if verify(request["Headers"], request["Body"].encode(), request["Secret"]):
        print(request["Name"])
