"""Counts what AWS would charge for in a recording, at us-east-1's prices before free tiers."""

import base64
import json
import math
from collections.abc import Mapping

from client import Json
from recording import Call, Recording

# Dollars for one of each.
PRICES = {
    "DynamoDB write units": 0.625e-6,
    "DynamoDB read units": 0.125e-6,
    "SQS requests": 0.40e-6,
    "Lambda requests": 0.20e-6,
    "Lambda GB-seconds": 0.0000166667,
    "Socket messages": 1e-6,
    "Socket minutes": 0.25e-6,
    "REST requests": 3.5e-6,
    "S3 writes": 5e-6,
    "S3 reads": 0.4e-6,
    "Secrets Manager requests": 5e-6,
    "Log bytes": 0.50 / 2**30,
}
# Lambda's START, END and REPORT lines, which the emulator does not write.
_PLATFORM_LOG_BYTES = 350
_READS = ("GetItem", "BatchGetItem", "Query", "Scan", "TransactGetItems")

# A quantity for each priced thing and its cause.
Usage = dict[tuple[str, str], float]


def _value_bytes(value: Json) -> int:
    ((kind, held),) = value.items()
    match kind:
        case "S":
            return len(held.encode())
        case "N":
            return len(held) // 2 + 2
        case "B":
            return len(base64.b64decode(held))
        case "L":
            return 3 + sum(1 + _value_bytes(each) for each in held)
        case "M":
            return 3 + len(held) + _item_bytes(held)
        case "SS" | "NS" | "BS":
            return sum(_value_bytes({kind[0]: each}) for each in held)
    return 1


def _item_bytes(item: Json) -> int:
    return sum(len(name.encode()) + _value_bytes(value) for name, value in item.items())


def _read_units(call: Call) -> float:
    """From the items that came back, as the emulator counts one unit whatever their size."""
    response = json.loads(call.response)
    if call.operation == "BatchGetItem":
        asked = next(iter(json.loads(call.request)["RequestItems"].values()))
        items = [item for found in response["Responses"].values() for item in found]
        sizes = [*map(_item_bytes, items), *[0] * (len(asked["Keys"]) - len(items))]
    else:
        asked = json.loads(call.request)
        sizes = [sum(map(_item_bytes, response.get("Items", [response.get("Item", {})])))]
    units = sum(max(1, math.ceil(size / 4096)) for size in sizes)
    return units * (1 if asked.get("ConsistentRead") else 0.5)


def _write_units(call: Call) -> float:
    """The emulator's count, which is by item size, with the index, and double in a transaction."""
    if call.status != 200:
        # A write whose condition fails is still charged, and at least this.
        return 2 * len(json.loads(call.request).get("TransactItems", [])) or 1
    consumed = json.loads(call.response)["ConsumedCapacity"]
    tables = consumed if isinstance(consumed, list) else [consumed]
    return float(sum(table["CapacityUnits"] for table in tables))


def _charge(call: Call) -> tuple[str, float]:
    match call.service:
        case "DynamoDB" if call.operation in _READS:
            return "DynamoDB read units", _read_units(call)
        case "DynamoDB":
            return "DynamoDB write units", _write_units(call)
        case "SQS":
            return "SQS requests", 1
        case "Socket":
            return "Socket messages", 1
        case "S3":
            return "S3 reads" if call.method in ("GET", "HEAD") else "S3 writes", 1
        case "secretsmanager":
            return "Secrets Manager requests", 1
    raise ValueError(f"{call.target} has no price here")


def usage(recording: Recording, megabytes: Mapping[str, int]) -> Usage:
    """`megabytes` is each function's memory."""
    used: Usage = {}

    def add(what: str, cause: str, quantity: float) -> None:
        used[what, cause] = used.get((what, cause), 0) + quantity

    for call in recording.calls:
        what, quantity = _charge(call)
        add(what, f"{call.process.partition('.')[0]}: {call}", quantity)
    for each in recording.invocations:
        seconds = math.ceil((each.ended - each.started) * 1000) / 1000
        add("Lambda requests", each.function, 1)
        add("Lambda GB-seconds", each.function, seconds * megabytes[each.function] / 1024)
        add("Log bytes", "Lambda's own lines", _PLATFORM_LOG_BYTES)
        context = json.loads(each.event).get("requestContext", {})
        if each.messages:
            deletes = any(id not in each.response for id in each.messages)
            add("SQS requests", f"{each.function}: Lambda's receive and delete", 1 + deletes)
        elif context.get("eventType") == "MESSAGE":
            add("Socket messages", "the client's frames", 1)
        elif "httpMethod" in context:
            add("REST requests", each.function, 1)
    return used
