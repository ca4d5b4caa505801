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
    ("cloudwatch", "describe_alarms", "MetricAlarms"),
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
        # Only another run of Provision puts the page back, and none of its properties changes here.
        await aws("s3", "delete_object", Bucket=deployment.ids["SiteBucket"], Key="index.html")

        # The emulator deletes a bucket that is not empty, which S3 refuses to do. Keeping the
        # site's lets `check_removal` see whether it was emptied.
        await deployment.deploy(retain="SiteBucket", Access="guest")

        async with http.get("/api/conversations") as response:
            listed = [each["id"] for each in (await response.json())["conversations"]]
        _expect(conversation in listed, "The upgrade lost a conversation.")
        async with http.get(f"/api/documents/{document}/file") as response:
            _expect(await response.read() == _CONTENT, "The upgrade changed a document.")
        async with http.get("/", raise_for_status=False) as response:
            _expect(response.ok, "The upgrade did not upload the site again.")


async def _secrets() -> list[str]:
    return [each["Name"] for each in (await aws("secretsmanager", "list_secrets"))["SecretList"]]


async def _delete(deployment: Deployment) -> None:
    stack = await deployment.delete()
    _expect(
        stack["StackStatus"] == "DELETE_COMPLETE",
        f"The stack was not deleted: {stack.get('StackStatusReason')}",
    )
    for service, operation, key in _LISTINGS:
        left = (await aws(service, operation)).get(key)
        _expect(not left, f"The stack left these behind: {left}")


async def check_removal(deployment: Deployment) -> None:
    await _delete(deployment)
    _expect(await _secrets() == [deployment.ids["PepperSecret"]], "Only the pepper is to be kept.")
    site = await aws("s3", "list_objects_v2", Bucket=deployment.ids["SiteBucket"])
    _expect(not site["KeyCount"], "Provision left files in the site's bucket, so AWS would stop.")
    files = await aws("s3", "list_objects_v2", Bucket=deployment.ids["FilesBucket"])
    _expect(files["KeyCount"], "The files were not kept.")
    items = await aws("dynamodb", "scan", TableName=deployment.ids["Table"], Limit=1)
    _expect(items["Count"], "The table's items were not kept.")


async def check_erasure(deployment: Deployment) -> None:
    """Deploys anew on the table that was kept, then deletes that stack with its own data."""
    kept, secrets = deployment.ids["Table"], await _secrets()
    expiry = {"AttributeName": "expires", "Enabled": False}
    await aws("dynamodb", "update_time_to_live", TableName=kept, TimeToLiveSpecification=expiry)
    # The emulator names a table after its stack alone.
    deployment.name += "-again"
    await deployment.deploy(RestoredTable=kept)
    own, bucket = deployment.ids["Table"], deployment.ids["FilesBucket"]
    _expect(own != kept, "The new stack was given the old one's table.")
    used = await aws("dynamodb", "scan", TableName=own)
    _expect(not used["Count"], "RestoredTable was not used in place of the stack's own table.")
    found = await aws("dynamodb", "describe_time_to_live", TableName=kept)
    status = found["TimeToLiveDescription"]["TimeToLiveStatus"]
    _expect(status == "ENABLED", "Nothing in the restored table would expire.")

    await deployment.deploy(OnDelete="erase", RestoredTable='""')
    for _ in range(2):
        await aws("s3", "put_object", Bucket=bucket, Key="owners/one/file", Body=_CONTENT)
    await aws("s3", "delete_object", Bucket=bucket, Key="owners/one/file")

    await _delete(deployment)
    _expect(
        (await aws("dynamodb", "list_tables"))["TableNames"] == [kept], "The wrong tables are left."
    )
    buckets = [each["Name"] for each in (await aws("s3", "list_buckets"))["Buckets"]]
    _expect(bucket not in buckets, "The files were not erased.")
    _expect(await _secrets() == secrets, "The pepper was not erased.")
