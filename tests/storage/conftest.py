import os

import pytest

from tests.cluster import Unavailable
from tests.cluster.engines.fixtures import KIND
from tests.cluster.machines.enclosure_init import CLIENT_ADDRESS
from tests.storage import s3server
from tests.storage.bucket import Bucket


@pytest.fixture(scope="package")
def users():
    with pytest.MonkeyPatch.context() as patch:
        # No client may look for the machine's own account.
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("no_proxy", "127.0.0.1")
        try:
            with s3server.running(CLIENT_ADDRESS if KIND else "127.0.0.1") as started:
                yield started
        except Unavailable as reason:
            if os.environ.get("CI"):
                pytest.fail(f"An S3 server is required in CI: {reason}", pytrace=False)
            pytest.skip(f"No S3 server is available: {reason}")


@pytest.fixture
def s3(users):
    return Bucket(users[0])
