import sys

import pytest

from .helpers import UNPRIVILEGED_LAUNCHER


@pytest.fixture(params=["own user", "unprivileged"] if sys.platform == "linux" else ["own user"])
def any_user(request, environment):
    """The environment, with the sidecar run by the user of the tests and by one who is not root."""
    if request.param == "unprivileged":
        environment.launcher = UNPRIVILEGED_LAUNCHER
    return environment
