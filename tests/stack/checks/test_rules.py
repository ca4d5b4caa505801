"""The template obeys each rule, and each rule catches the mistakes that it is there for."""

import copy

import pytest

from harness import template

from . import rules

EXISTING_SEARCH = {
    "SearchEndpoint": "https://search.example.com",
    "SearchArn": "arn:aws:es:us-east-1:000000000000:domain/shared",
}
GONE = object()
CHAT = "RestApi Body paths /api/chat post x-amazon-apigateway-integration"
CDN = "Distribution DistributionConfig"
STATEMENT = "UseData PolicyDocument Statement 0"
VARIABLES = "ApiFunction Environment Variables"

# A logical id and a path in its properties, the value to put there, and the complaint to expect.
MISTAKES = [
    (f"{CHAT} responseTransferMode", GONE, "not a streaming route"),
    (f"{CHAT} uri", {"Fn::Sub": "/2015-03-31/${StreamFunction.Arn}/invocations"}, "buffered"),
    (f"{CHAT} timeoutInMillis", GONE, "cut off"),
    ("RestApi EndpointConfiguration", GONE, "not Regional"),
    ("RestApi Body paths /api/chat/{proxy+}", GONE, "/api/chat/pending does not reach"),
    ("RestApi Body paths /api/documents", GONE, "/api/documents does not reach"),
    ("RestApi Body x-amazon-apigateway-binary-media-types", GONE, "corrupted"),
    ("StreamPermission FunctionName", {"Ref": "ApiFunction"}, "may not invoke StreamFunction"),
    (f"{CDN} CacheBehaviors 1 PathPattern", "/api/*", "/api goes to SiteBucket"),
    (f"{CDN} CacheBehaviors 1 ViewerProtocolPolicy", "allow-all", "/api takes plain HTTP"),
    (f"{CDN} CacheBehaviors 1 CachePolicyId", "another", "wrong caching"),
    (f"{CDN} CacheBehaviors 1 AllowedMethods", GONE, "refuses some methods"),
    (f"{CDN} CacheBehaviors 2 OriginRequestPolicyId", GONE, "loses the caller's token"),
    (f"{CDN} Origins 1 OriginPath", GONE, "misses the API's stage"),
    (f"{CDN} CustomErrorResponses", [], "custom error pages"),
    ("IngestMachineRole Policies", [], "the machine's role"),
    ("IngestFunction Timeout", 1800, "do not rise"),
    ("CodeQueue VisibilityTimeout", 60, "shows a message again"),
    ("RagFunctionJobs FunctionResponseTypes", GONE, "reported as failed"),
    ("RagFunctionJobs ScalingConfig", GONE, "cap on concurrency"),
    ("RagRole Policies", [], "lacks sqs:ReceiveMessage"),
    (f"{STATEMENT} Action", ["logs:Put*"], "wildcard action"),
    (f"{STATEMENT} Action", GONE, "wildcard action"),
    (f"{STATEMENT} Resource", "*", "on everything"),
    ("ApiRole ManagedPolicyArns", ["arn:aws:iam::aws:policy/ReadOnlyAccess"], "from outside"),
    ("ApiFunction Role", {"Fn::GetAtt": ["StreamRole", "Arn"]}, "share a role"),
    ("Logs Type", "AWS::EC2::NatGateway", "is a AWS::EC2::NatGateway"),
    ("Logs Type", "AWS::EC2::Instance", "is a AWS::EC2::Instance"),
    ("Logs Type", "AWS::OpenSearchService::Domain", "is a AWS::OpenSearchService::Domain"),
    ("ApiFunction ReservedConcurrentExecutions", 1, "sets Reserved"),
    ("ProvisionFunctionAliascurrent ProvisionedConcurrencyConfig", {}, "sets Provisioned"),
    ("Table BillingMode", GONE, "not on demand"),
    ("SearchGroup Generation", GONE, "does not scale to zero"),
    ("SearchGroup CapacityLimits MinSearchCapacityInOcu", 1, "does not scale to zero"),
    ("SearchCollection CollectionGroupName", GONE, "would be Classic"),
    (f"{VARIABLES} OPENAI", {"Ref": "OpenAiApiKey"}, "holds a key"),
    (f"{VARIABLES} CONSORT_ADMIN_TOKEN", "plain", "has a key in"),
    (f"{VARIABLES} ADMIN", "{{resolve:secretsmanager:admin}}", "has a key in"),
    ("Table DeletionPolicy", GONE, "must outlive"),
    ("FilesBucket PublicAccessBlockConfiguration", GONE, "made public"),
    ("FilesBucketPolicy PolicyDocument", {}, "FilesBucket takes plain HTTP"),
    ("FilesBucket VersioningConfiguration", GONE, "cannot be restored"),
    (f"{VARIABLES} LONG", "x" * 1000, "4 KB"),
    ("Logs RetentionInDays", GONE, "kept for ever"),
]


def complaints(stack):
    return [complaint for rule in rules.RULES for complaint in rule(stack)]


@pytest.fixture(scope="module")
def default():
    return template.resolved()


@pytest.mark.parametrize(
    "parameters", [{}, EXISTING_SEARCH, {"Capacity": "large", "OpenAiApiKey": "k"}], ids=str
)
def test_the_template_obeys_every_rule(parameters):
    assert complaints(template.resolved(parameters)) == []


@pytest.mark.parametrize(("where", "value", "expected"), MISTAKES, ids=[m[0] for m in MISTAKES])
def test_a_mistake_is_caught(default, where, value, expected):
    stack = copy.deepcopy(default)
    name, *path, last = where.split()
    node = stack["Resources"][name]
    if last not in ("Type", "DeletionPolicy"):
        node = node["Properties"]
    for key in path:
        node = node[int(key) if key.isdigit() else key]
    if value is GONE:
        del node[last]
    else:
        node[last] = value
    assert [complaint for complaint in complaints(stack) if expected in complaint]


def test_a_visible_key_is_caught(default):
    stack = copy.deepcopy(default)
    del stack["Parameters"]["TavilyApiKey"]["NoEcho"]
    assert complaints(stack) == ["TavilyApiKey is shown in the console"]
