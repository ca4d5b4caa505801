"""Where CloudFront and API Gateway send a request, read from the transformed template."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from .template import Json, of_type, references


@dataclass(frozen=True)
class Behaviour:
    settings: Json
    origin: Json
    # The logical id and type of the bucket or API behind the origin.
    target: str
    target_type: str
    function_code: str | None

    def allows(self, method: str) -> bool:
        return method in self.settings.get("AllowedMethods", ["GET", "HEAD"])


@dataclass(frozen=True)
class Route:
    resource: str
    integration: Json

    @property
    def function(self) -> str:
        return references(self.integration["uri"])[0]

    @property
    def streams(self) -> bool:
        return self.integration.get("responseTransferMode") == "STREAM"


def behaviour(template: Json, path: str) -> Behaviour:
    (distribution,) = of_type(template, "AWS::CloudFront::Distribution").values()
    config = distribution["DistributionConfig"]
    settings = next(
        (b for b in config["CacheBehaviors"] if fnmatchcase(path, b["PathPattern"])),
        config["DefaultCacheBehavior"],
    )
    (origin,) = (o for o in config["Origins"] if o["Id"] == settings["TargetOriginId"])
    (target,) = references(origin["DomainName"])
    code = None
    for association in settings.get("FunctionAssociations", []):
        if association["EventType"] == "viewer-request":
            (function,) = references(association["FunctionARN"])
            code = template["Resources"][function]["Properties"]["FunctionCode"]
    return Behaviour(settings, origin, target, template["Resources"][target]["Type"], code)


def route(template: Json, method: str, path: str) -> Route | None:
    """Takes the strictest reading of API Gateway: a named resource hides its parent's {proxy+}."""
    (api,) = of_type(template, "AWS::ApiGateway::RestApi").values()
    paths = api["Body"]["paths"]
    resource = ""
    for segment in path.strip("/").split("/"):
        if not any(f"{known}/".startswith(f"{resource}/{segment}/") for known in paths):
            resource += "/{proxy+}"
            break
        resource += f"/{segment}"
    operation = paths.get(resource, {}).get(method.lower())
    return Route(resource, operation["x-amazon-apigateway-integration"]) if operation else None


def added_headers(template: Json, behaviour: Behaviour) -> dict[str, str]:
    """What a behaviour's response headers policy adds."""
    (policy,) = references(behaviour.settings["ResponseHeadersPolicyId"])
    config = template["Resources"][policy]["Properties"]["ResponseHeadersPolicyConfig"]
    security = config["SecurityHeadersConfig"]
    age = security["StrictTransportSecurity"]["AccessControlMaxAgeSec"]
    content = security["ContentSecurityPolicy"]["ContentSecurityPolicy"]
    return {
        "Content-Security-Policy": content["Fn::Sub"],
        "Referrer-Policy": security["ReferrerPolicy"]["ReferrerPolicy"],
        "Strict-Transport-Security": f"max-age={age}",
        "X-Content-Type-Options": "nosniff" if "ContentTypeOptions" in security else "",
        "X-Frame-Options": security["FrameOptions"]["FrameOption"],
    } | {item["Header"]: item["Value"] for item in config["CustomHeadersConfig"]["Items"]}
