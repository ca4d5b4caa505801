"""Other people's validators, over the template, infra/ and this folder."""

import json
import subprocess

import pytest
import yaml

from harness import template
from harness.settings import ROOT, tool

from .test_rules import EXISTING_SEARCH

HERE = ROOT / "tests/stack"
MACHINE = ROOT / "infra/ingest.asl.json"
PYTHON = tool("harness") / "bin"
NODE = tool("node") / "node_modules/.bin"
OPTIONS = {
    "OpenAiApiKey": "k",
    "AlarmEmail": "alarms@example.com",
    "OidcIssuer": "https://id.example.com",
    "OidcClientSecret": "s",
    "DomainName": "chat.example.com",
    "CertificateArn": "arn:aws:acm:us-east-1:000000000000:certificate/c",
    "OnDelete": "erase",
}


def lint(*command, cwd=HERE):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)


def cfn_lint(stack, folder):
    path = folder / "template.json"
    # With its includes and parameters in place, the template needs none of its exemptions.
    for holder in (stack, *stack["Resources"].values()):
        holder.pop("Metadata", None)
    path.write_text(json.dumps(stack, indent=1))
    # Once conditions and mappings are decided, they and some parameters are unused.
    unused = ["W2001", "W7001", "W8001"]
    lint(PYTHON / "cfn-lint", "--template", path, "--ignore-checks", *unused)


def test_sam_validate():
    lint(tool("sam") / "bin/sam", "validate", "--lint", cwd=ROOT)


@pytest.mark.parametrize("parameters", [{}, EXISTING_SEARCH | OPTIONS], ids=["usual", "options"])
def test_cfn_lint_on_the_transformed_template(parameters, tmp_path):
    cfn_lint(template.resolved(parameters), tmp_path)


def test_cfn_lint_sees_a_misspelt_action(tmp_path):
    stack = json.loads(json.dumps(template.resolved()).replace("s3:GetObject", "s3:GetObjekt"))
    with pytest.raises(pytest.fail.Exception, match=r"(?i)getobjekt"):
        cfn_lint(stack, tmp_path)


@pytest.mark.parametrize("machine", sorted((ROOT / "infra").glob("*.asl.json")), ids=str)
def test_each_state_machine_is_valid(machine):
    lint(NODE / "asl-validator", "--json-path", machine)


def test_the_validator_sees_a_missing_state(tmp_path):
    broken = tmp_path / "broken.json"
    broken.write_text(MACHINE.read_text().replace('"Next": "Embed"', '"Next": "Embedd"'))
    with pytest.raises(pytest.fail.Exception, match="Embedd"):
        lint(NODE / "asl-validator", "--json-path", broken)


def test_biome(tmp_path):
    for path in (ROOT / "infra/cloudfront").glob("*.yaml"):
        code = yaml.safe_load(path.read_text())["FunctionCode"]
        (tmp_path / f"{path.stem}.js").write_text(code)
    # The one rule that is off would call each `handler` unused.
    (tmp_path / "biome.json").write_text((HERE / "biome.json").read_text())
    (tmp_path / MACHINE.name).write_text(MACHINE.read_text())
    scripts = list(tmp_path.glob("*.js"))
    assert scripts
    lint(NODE / "biome", "ci", "--error-on-warnings", MACHINE.name, *scripts, cwd=tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "ruff check --no-cache --config pyproject.toml . ../bench ../clients",
        "ruff format --no-cache --config pyproject.toml --diff . ../bench ../clients",
        "mypy --cache-dir /dev/null",
        "shellcheck --external-sources run check tools.sh ../bench/run ../clients/run",
        "shellcheck ../../.ci/run ../../package",
    ],
)
def test_the_harness(command):
    program, *arguments = command.split()
    lint(PYTHON / program, *arguments)
