"""Each function's cold start, beside a bundled Node handler."""

import json
import re
import subprocess
import tempfile
from argparse import Namespace
from pathlib import Path
from statistics import median

from multidict import CIMultiDict, MultiDict

from client import Json
from functions import Function, functions
from harness.settings import REGION, tool
from harness.streaming import proxy_event
from lambda_double import LambdaDouble, Start
from report import figure, ms, table, times, verdict
from servers import HERE

_STARTS, _QUICK_STARTS = 41, 1
_LEAST_RATIO, _MOST_MEGABYTES = 10, 40
# Node's package and client for each IAM prefix.
_CLIENTS = {
    "dynamodb": ("dynamodb", "DynamoDBClient"),
    "s3": ("s3", "S3Client"),
    "sqs": ("sqs", "SQSClient"),
    "states": ("sfn", "SFNClient"),
    "secretsmanager": ("secrets-manager", "SecretsManagerClient"),
    "bedrock": ("bedrock-runtime", "BedrockRuntimeClient"),
    "execute-api": ("apigatewaymanagementapi", "ApiGatewayManagementApiClient"),
}
_RUN = {"chat": {"owner": "bench", "id": "chat"}, "id": "chat-run"}


def _queued(job: Json) -> Json:
    arn = f"arn:aws:sqs:{REGION}:0:jobs"
    body = json.dumps({"job": job, "traceId": "trace"})
    record = {"messageId": "1", "receiptHandle": "1", "eventSourceARN": arn, "body": body}
    return {"Records": [record]}


def _event(binary: str, url: str) -> Json:
    """The table is empty, so a job or a step is one whose work has since been deleted."""
    match binary:
        case "api" | "stream":
            headers = CIMultiDict(Host="consort.invalid")
            return proxy_event("GET", "live", "/api/health", headers, MultiDict(), b"")
        case "socket":
            context = {"eventType": "MESSAGE", "connectionId": "gone"}
            return {"requestContext": context, "body": '{"type": "ping"}'}
        case "background":
            return _queued({"type": "chore", "key": {"owner": "bench", "id": "chore"}})
        case "recovery":
            return _queued({"type": "watch", "watched": {"run": _RUN}, "since": 0})
        case "ingest":
            return {"owner": "bench", "documentId": "d", "round": 1, "step": "admit", "cursor": 0}
        case "deep-research":
            return {"run": _RUN, "traceId": "trace", "step": "plan", "jobs": [0]}
        case "provision":
            return {
                "RequestType": "Delete",
                "ResponseURL": f"{url}/cloudformation",
                "ResourceProperties": {"SiteBucket": "site"},
            }
    return _queued({"type": "agent", "run": _RUN, "job": 0})


def _environment(function: Function, url: str) -> dict[str, str]:
    def value(name: str, given: Json) -> str:
        if re.search("_QUEUE_|_ENDPOINT$|_URL$", name):
            return f"{url}/{name.lower()}"
        return "bench" if isinstance(given, dict) else str(given)

    env = {name: value(name, given) for name, given in function.variables.items()}
    return env | {"AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(function.megabytes)}


def _check(binary: str, start: Start) -> None:
    refused = re.search(rb'"itemIdentifier"|"statusCode":[^2]', start.response)
    if refused or not start.calls:
        raise RuntimeError(f"{binary} did not do its work, and answered {start.response!r}")


def _bundle(function: Function, start: Start, path: Path) -> None:
    """Bundles the clients that the function's role may use, and the calls that it just made."""
    services = sorted(function.services & _CLIENTS.keys())
    lines = [f"import {{ serve }} from {json.dumps(str(HERE / 'peer/handler.mjs'))};"]
    for service in services:
        package, client = _CLIENTS[service]
        commands = {f"{operation}Command" for of, operation, _ in start.calls if of == service}
        lines.append(
            f'import {{ {", ".join([client, *commands])} }} from "@aws-sdk/client-{package}";'
        )
    classes = ", ".join(_CLIENTS[service][1] for service in services)
    calls = ", ".join(
        f'["{_CLIENTS[service][1]}", {operation}Command, {json.dumps(fields)}]'
        for service, operation, fields in start.calls
    )
    lines.append(f"serve({{ {classes} }}, [{calls}]);")
    command = [
        str(tool("node_peer") / "node_modules/.bin/esbuild"),
        *("--bundle", "--minify", "--platform=node", "--main-fields=module,main"),
        *("--log-level=error", f"--outfile={path}"),
    ]
    subprocess.run(command, input="\n".join(lines).encode(), cwd=tool("node_peer"), check=True)


def _row(binary: str, ours: list[Start], node: list[Start]) -> list[str]:
    seconds = [median(start.seconds for start in starts) for starts in (ours, node)]
    resident = [median(start.megabytes for start in starts) for starts in (ours, node)]
    ratio = seconds[1] / seconds[0]
    return [
        *(binary, str(len(ours[0].calls)), *map(ms, seconds)),
        *(times(ratio), verdict(ratio >= _LEAST_RATIO)),
        *(figure(megabytes, "MB") for megabytes in resident),
        verdict(resident[0] < _MOST_MEGABYTES),
    ]


async def measure(options: Namespace) -> None:
    # A version manager's shim would add its own time to Node's.
    asked = ["node", "--print", "process.execPath + ' ' + process.version"]
    node, version = subprocess.check_output(asked, text=True).strip().rsplit(" ", 1)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        async with LambdaDouble() as double:
            for binary, function in functions().items():
                env, event = _environment(function, double.url), _event(binary, double.url)
                bundle = Path(scratch) / f"{binary}.cjs"
                commands = [[str(options.bin_dir / binary)], [node, str(bundle)]]
                # The first start of each is not counted: it brings its files into memory.
                first = await double.start(commands[0], env, event)
                _check(binary, first)
                _bundle(function, first, bundle)
                await double.start(commands[1], env, event)
                pairs = [
                    [await double.start(command, env, event) for command in commands]
                    for _ in range(_QUICK_STARTS if options.quick else _STARTS)
                ]
                rows.append(_row(binary, *map(list, zip(*pairs, strict=True))))
    head = [
        *(
            "Function",
            "AWS calls",
            "Consort",
            f"Node {version}",
            "Ratio",
            f"At least {_LEAST_RATIO}x",
        ),
        *("Peak resident", "Node's", f"Under {_MOST_MEGABYTES} MB"),
    ]
    table("From exec to the first response, medians", head, rows)
