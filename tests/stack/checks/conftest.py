import os

import pytest

from harness.settings import aws_environment

DISCARD_PORT = 9


@pytest.fixture(scope="session", autouse=True)
def no_aws(tmp_path_factory):
    os.environ.update(aws_environment(DISCARD_PORT, tmp_path_factory.mktemp("sam")))
