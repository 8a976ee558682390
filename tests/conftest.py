import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from harness import agents
from harness.environment import SIDECAR, IsolatedEnvironment
from harness.login import LoginService
from harness.proxy import Proxy
from harness.tmux import Tmux
from headless import Editor

IS_UPDATING_SNAPSHOTS = os.environ.get("ECHO_UPDATE_SNAPSHOTS")


@pytest.fixture
def environment(tmp_path):
    environment = IsolatedEnvironment(tmp_path)
    yield environment
    environment.close()
    assert not environment.model.schema_violations
    assert not environment.model.unscripted_request_count, "the model got a request that the test did not expect"


@pytest.fixture(params=agents.CODEX_PACKAGES)
def codex(request, environment):
    return environment.use_agent(request.param)


@pytest.fixture(params=agents.PI_PACKAGES)
def pi(request, environment):
    return environment.use_agent(request.param)


@pytest.fixture(params=["codex-default", *agents.CODEX_PACKAGES, *agents.PI_PACKAGES])
def agent(request, environment):
    if request.param == "codex-default":
        return environment.use_private_server(model=None)
    return environment.use_agent(request.param)


@pytest.fixture
def latest_codex_env(environment):
    return environment.use_agent("codex-new")


@pytest.fixture(params=agents.CODEX_PACKAGES)
def private_codex(request, environment):
    return environment.use_private_server(request.param)


@pytest.fixture
def login_service():
    service = LoginService()
    yield service
    service.close()


@pytest.fixture
def make_proxy(environment):
    """Returns a function that starts a proxy to the environment's Codex server and points echo at it."""
    proxies = []

    def start_proxy(tls=None):
        proxies.append(Proxy(environment.server.port, tls))
        environment.set_server(url=proxies[-1].url)
        return proxies[-1]

    yield start_proxy
    for proxy in proxies:
        proxy.close()


@pytest.fixture(scope="session")
def built_package(tmp_path_factory):
    path = tmp_path_factory.mktemp("package") / "echo.sublime-package"
    subprocess.run([SIDECAR, "package", path], check=True)
    return path


@pytest.fixture
def editor(environment, built_package):
    """The headless editor, with the built package installed and the environment's project open."""
    (environment.data_directory / "Installed Packages").mkdir()
    os.link(built_package, environment.data_directory / "Installed Packages" / built_package.name)
    with mock.patch.dict(os.environ, environment.variables, clear=True):
        editor = Editor(environment.data_directory, [environment.project])
        yield editor
        editor.quit()
    shutil.rmtree(environment.data_directory / "Package Storage", ignore_errors=True)


@pytest.fixture
def snapshot():
    """Compares text with a file in tests/snapshots. ECHO_UPDATE_SNAPSHOTS=1 writes the file instead."""

    def assert_matches_snapshot(name, text):
        path = Path(__file__).with_name("snapshots") / f"{name}.txt"
        if IS_UPDATING_SNAPSHOTS:
            path.write_bytes(text.encode())
        assert text == path.read_bytes().decode()

    return assert_matches_snapshot


@pytest.fixture
def tmux(environment):
    tmux = Tmux(environment)
    yield tmux
    tmux.close()
