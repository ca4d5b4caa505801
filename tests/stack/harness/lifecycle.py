"""Checks that an upgrade keeps the data, and that removal leaves only the data."""

import aiohttp

from .deployment import Deployment, aws
from .settings import HarnessError

_CONTENT = "Written before the upgrade: naïve café, 你好.\n".encode()

# For each kind of resource: the service, the operation that lists it, and the answer's key.
_LISTINGS = [
    ("lambda", "list_functions", "Functions"),
    ("lambda", "list_event_source_mappings", "EventSourceMappings"),
    ("sqs", "list_queues", "QueueUrls"),
    ("stepfunctions", "list_state_machines", "stateMachines"),
    ("apigateway", "get_rest_apis", "items"),
    ("apigatewayv2", "get_apis", "Items"),
    ("secretsmanager", "list_secrets", "SecretList"),
    ("iam", "list_roles", "Roles"),
]


def _expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise HarnessError(otherwise)


async def _succeeded(response: aiohttp.ClientResponse) -> None:
    if not response.ok:
        answer = f"{response.status} {await response.text()}"
        raise HarnessError(f"{response.method} {response.url.path} answered {answer}")


async def check_upgrade(deployment: Deployment, url: str) -> None:
    headers = {"Authorization": f"Bearer {await deployment.admin_token()}"}
    async with aiohttp.ClientSession(url, headers=headers, raise_for_status=_succeeded) as http:
        async with http.post("/api/conversations", json={}) as response:
            conversation = (await response.json())["conversation"]["id"]
        form = aiohttp.FormData()
        form.add_field("file", _CONTENT, filename="upgrade.txt", content_type="text/plain")
        async with http.post("/api/documents", data=form) as response:
            document = (await response.json())["document"]["id"]
        # Only another run of Provision puts the page back, and nothing changes here but code.
        await aws("s3", "delete_object", Bucket=deployment.ids["SiteBucket"], Key="index.html")

        # The emulator deletes a bucket that is not empty, which S3 refuses to do. Keeping the
        # site's lets `check_removal` see whether it was emptied.
        await deployment.deploy(retain="SiteBucket")

        async with http.get("/api/conversations") as response:
            listed = [each["id"] for each in (await response.json())["conversations"]]
        _expect(conversation in listed, "The upgrade lost a conversation.")
        async with http.get(f"/api/documents/{document}/file") as response:
            _expect(await response.read() == _CONTENT, "The upgrade changed a document.")
        async with http.get("/", raise_for_status=False) as response:
            _expect(response.ok, "The upgrade did not upload the site again.")


async def check_removal(deployment: Deployment) -> None:
    stack = await deployment.delete()
    _expect(
        stack["StackStatus"] == "DELETE_COMPLETE",
        f"The stack was not deleted: {stack.get('StackStatusReason')}",
    )
    for service, operation, key in _LISTINGS:
        left = (await aws(service, operation)).get(key)
        _expect(not left, f"The stack left these behind: {left}")

    site = await aws("s3", "list_objects_v2", Bucket=deployment.ids["SiteBucket"])
    _expect(not site["KeyCount"], "Provision left files in the site's bucket, so AWS would stop.")
    files = await aws("s3", "list_objects_v2", Bucket=deployment.ids["FilesBucket"])
    _expect(files["KeyCount"], "The files were not kept.")
    items = await aws("dynamodb", "scan", TableName=deployment.ids["Table"], Limit=1)
    _expect(items["Count"], "The table's items were not kept.")
