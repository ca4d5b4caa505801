"""What template.yaml says of each function."""

import json
import re
from dataclasses import dataclass

from client import Json
from harness import template


@dataclass(frozen=True)
class Function:
    megabytes: int
    # Each variable's text, or the template's expression for it where a resource gives it.
    variables: dict[str, Json]
    # The prefixes of the actions that its role allows, such as `sqs`.
    services: set[str]


def functions() -> dict[str, Function]:
    """By binary, with every parameter at its default."""
    stack = template.resolved()
    resources = stack["Resources"]
    defaults = {name: each.get("Default", "") for name, each in stack["Parameters"].items()}

    def describe(properties: Json) -> Function:
        role = resources[template.references(properties["Role"])[0]]
        shared = template.references(role["Properties"].get("ManagedPolicyArns", []))
        policies = json.dumps([role, *(resources[name] for name in shared if name in resources)])
        variables = {
            name: defaults.get(value.get("Ref"), value) if isinstance(value, dict) else value
            for name, value in properties["Environment"]["Variables"].items()
        }
        services = set(re.findall(r'"([a-z0-9-]+):[A-Z]\w+"', policies))
        return Function(properties["MemorySize"], variables, services)

    names = template.binaries(template.load())
    return {binary: describe(resources[name]["Properties"]) for name, binary in names.items()}
