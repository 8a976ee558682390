"""`doctor`, `serve`, exit statuses and the demo."""

import json
import os
import subprocess
import sys

import pytest
from harness import agents
from harness.environment import PROTOCOL_VERSION, SIDECAR
from harness.model import DEFAULT_TIMEOUT_SECONDS
from harness.processes import get_child_processes, is_running


def run_doctor(environment):
    """Returns the exit status of `doctor`, and the result of each check by its name."""
    result = environment.run_sidecar("doctor", "--json")
    rows = map(json.loads, result.stdout.splitlines())
    return result.returncode, {row["check"]: f"{row['verdict']}: {row['detail']}" for row in rows}


def test_doctor_suggests_fixes_for_a_missing_server_and_package(environment):
    status, checks = run_doctor(environment)
    assert status == 1
    assert "codex app-server --listen ws://127.0.0.1:1" in checks["Codex"]
    assert "echo-sidecar install" in checks["Sublime Text"]


def test_doctor_reports_the_version_of_a_working_server(latest_codex_env):
    status, checks = run_doctor(latest_codex_env)
    assert status == 0
    assert checks["Codex"].startswith("ok: Codex 0.177.4")


def test_doctor_reports_a_missing_login(latest_codex_env):
    config = "analytics.enabled = false\nfeatures = { plugins = false, apps = false }\n"
    (latest_codex_env.codex_home / "config.toml").write_text(config)
    latest_codex_env.server.restart()
    _, checks = run_doctor(latest_codex_env)
    assert "codex login" in checks["Codex"]


def test_doctor_reports_an_unknown_setting(environment):
    environment.set_setting("log_levle", "info")
    _, checks = run_doctor(environment)
    assert "unknown field `log_levle`" in checks["Settings"]


@pytest.mark.parametrize("arguments", [("--approve", "yes"), ("--url", "http://x")])
def test_a_usage_error_exits_with_2(environment, arguments):
    assert environment.run_sidecar("chat", *arguments).returncode == 2


@pytest.mark.parametrize("option", ["--root", "--settings"])
def test_a_missing_path_exits_with_1(environment, option):
    result = environment.run_sidecar("tool", option, "missing")
    assert result.returncode == 1
    assert "missing" in result.stderr


def send_request(process, request):
    """Sends `request`, as raw bytes or as JSON, to a `serve` process and returns the reply."""
    line = request if isinstance(request, bytes) else json.dumps(request).encode()
    process.stdin.write(line + b"\n")
    process.stdin.flush()
    return next(message for message in map(json.loads, process.stdout) if "id" in message)


def test_serve_rejects_invalid_requests_and_keeps_running(environment):
    with environment.spawn_sidecar("serve") as process:
        for request, expected_error in [
            (b"{not json", "cannot read"),
            (b"\xff\xfe", "cannot read"),
            (b"[" * 100_000, "cannot read"),
            ({"id": 1, "method": "fly", "params": {}}, "unknown variant `fly`"),
            ({"id": 1, "method": "providers", "params": {}}, "`hello` first"),
            ({"id": 1, "method": "hello", "params": {"protocol": 99}}, "Install echo again"),
        ]:
            assert expected_error in send_request(process, request)["error"]["message"]
        assert (
            send_request(process, {"id": 2, "method": "hello", "params": {"protocol": PROTOCOL_VERSION}})["result"][
                "protocol"
            ]
            == PROTOCOL_VERSION
        )


def test_serve_stops_its_children_when_its_stdin_closes(environment):
    agents.configure_codex(environment.codex_home, environment.model.url)
    environment.install_agent("codex-new")
    with environment.spawn_sidecar("serve", "--url", "stdio://") as process:
        send_request(process, {"id": 1, "method": "hello", "params": {"protocol": PROTOCOL_VERSION}})
        assert "result" in send_request(process, {"id": 2, "method": "open", "params": {"chat": 1, "folders": []}})
        list_models = {"id": 3, "method": "act", "params": {"chat": 1, "action": {"action": "models"}}}
        assert send_request(process, list_models)["result"]
        (server,) = get_child_processes(process.pid)
        process.stdin.close()
        assert process.wait(DEFAULT_TIMEOUT_SECONDS) == 0
        assert not is_running(server)


def test_the_demo_completes_without_input():
    # -S hides the test environment's packages, which scripts/demo does not install.
    demo = [sys.executable, "-S", agents.REPOSITORY / "tests" / "demo.py"]
    result = subprocess.run(
        demo,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, "ECHO_SIDECAR": str(SIDECAR)},
    )
    assert result.returncode == 0
    assert "SCRIPTED MODEL" in result.stdout
    assert result.stdout.endswith("90.0\n")


def test_serve_answers_a_listing_that_precedes_the_end_of_its_input(environment):
    requests = [
        {"id": 1, "method": "hello", "params": {"protocol": PROTOCOL_VERSION}},
        {"id": 2, "method": "sessions", "params": {"folders": []}},
    ]
    result = environment.run_sidecar("serve", input="".join(json.dumps(request) + "\n" for request in requests))
    assert json.loads(result.stdout.splitlines()[-1]) == {"id": 2, "result": []}
