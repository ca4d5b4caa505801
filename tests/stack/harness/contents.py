"""What the stack stores, for tests of erasure and of work that ends with no sign."""

import json

import aiohttp

from .deployment import Deployment, aws
from .template import Json

_JSON = {"Content-Type": "application/json"}


async def _pages(
    service: str, operation: str, after: dict[str, str], **arguments: str
) -> list[Json]:
    """`after` maps the key of an answer's cursor to the argument that takes it."""
    ((given, taken),) = after.items()
    pages = [await aws(service, operation, **arguments)]
    while given in pages[-1]:
        pages.append(await aws(service, operation, **arguments, **{taken: pages[-1][given]}))
    return pages


async def count_items(deployment: Deployment, partition: str) -> int:
    found = await aws(
        "dynamodb",
        "query",
        TableName=deployment.ids["Table"],
        KeyConditionExpression="pk = :pk",
        ExpressionAttributeValues={":pk": {"S": partition}},
    )
    return int(found["Count"])


async def holding(
    deployment: Deployment, http: aiohttp.ClientSession, opensearch: str, words: list[str]
) -> list[str]:
    """Where any of `words` stands in the table, the bucket's current files or the indexes."""
    table, bucket = deployment.ids["Table"], deployment.ids["FilesBucket"]
    places: dict[str, str] = {}
    cursor = {"LastEvaluatedKey": "ExclusiveStartKey"}
    for page in await _pages("dynamodb", "scan", cursor, TableName=table):
        places |= {f"{item['pk']['S']} {item['sk']['S']}": str(item) for item in page["Items"]}
    cursor = {"NextContinuationToken": "ContinuationToken"}
    for page in await _pages("s3", "list_objects_v2", cursor, Bucket=bucket):
        # Reading every file of a whole run would be slow, and each key starts with its owner.
        places |= {file["Key"]: file["Key"] for file in page.get("Contents", [])}
    async with http.post(f"{opensearch}/_refresh"):
        pass
    for word in words:
        query = {"query": {"multi_match": {"query": word, "type": "phrase", "lenient": True}}}
        owned = {"query": {"terms": {"owner": [word, f"_history.{word}"]}}}
        for body in (query, owned):
            async with http.post(
                f"{opensearch}/_search", json=body, headers=_JSON, raise_for_status=True
            ) as found:
                hits = (await found.json())["hits"]["hits"]
            places |= {f"index {hit['_id']}": json.dumps(hit) for hit in hits}
    return [place for place, text in places.items() if any(word in text for word in words)]
