"""The default configuration: one private Codex server per chat, sharing the login of the user's Codex CLI."""

import json
import os
import signal

import psutil
import pytest
from harness import agents
from harness.environment import wait_until
from harness.model import DEFAULT_TIMEOUT_SECONDS, HttpError, make_text_response
from harness.processes import get_child_processes, is_running

pytestmark = pytest.mark.unix
NEEDS_LOGIN = "requires_openai_auth = true"


@pytest.fixture(params=agents.CODEX_PACKAGES)
def expired_login_env(request, environment, login_service):
    environment.use_private_server(request.param, extra_tables=NEEDS_LOGIN)
    login_service.write_expired_codex_login(environment)
    return environment


def read_refresh_token(environment):
    """Returns None while Codex is rewriting the file, which it does in place."""
    try:
        return json.loads((environment.codex_home / "auth.json").read_text())["tokens"]["refresh_token"]
    except json.JSONDecodeError:
        return None


def list_process_tree(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def run_first_turn(environment, editor):
    environment.model.queue_replies(make_text_response("Hello."))
    editor.start_chat()
    editor.run_turn("hi", "Hello.")
    assert editor.transcript == "❯ hi\n\nHello."


def test_no_process_listens_on_a_port(private_codex, editor):
    run_first_turn(private_codex, editor)
    sidecar, *descendants = list_process_tree(*editor.get_sidecar_pids())
    connections = [connection for process in (sidecar, *descendants) for connection in process.net_connections()]
    assert descendants
    assert psutil.CONN_LISTEN not in [connection.status for connection in connections]


def test_a_closed_chat_leaves_no_process_or_lock(private_codex, editor):
    run_first_turn(private_codex, editor)
    _sidecar, *descendants = list_process_tree(*editor.get_sidecar_pids())
    assert descendants
    editor.prompt.close()
    editor.wait_until(lambda: not any(is_running(process.pid) for process in descendants))
    editor.wait_until(lambda: not list((private_codex.state_directory / "locks").iterdir()))


def test_a_missing_codex_is_reported_when_the_chat_opens(environment, editor):
    environment.use_private_server()
    environment.set_setting("providers.codex.cli_path", str(environment.bin_directory / "missing"))
    editor.start_chat()
    editor.wait_until(lambda: "npm install -g @openai/codex" in editor.transcript)
    assert editor.transcript.count("⚠") == 1


@pytest.mark.parametrize("package", agents.CODEX_PACKAGES)
def test_a_missing_login_is_reported_at_once_and_a_later_one_is_used(environment, editor, package):
    environment.use_private_server(package, extra_tables=NEEDS_LOGIN)
    editor.start_chat()
    editor.wait_until(lambda: "`codex login`" in editor.transcript)
    assert "offline" in editor.status
    editor.send_message("hi")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == "hi")
    assert not environment.model.requests

    agents.write_codex_login(environment.codex_home)
    environment.model.queue_replies(make_text_response("Hello."))
    editor.run_turn("", "Hello.")


def test_a_refused_login_starts_a_new_process(private_codex, editor):
    private_codex.model.queue_replies(HttpError(401), make_text_response("Back."))
    editor.start_chat()
    (first_server,) = get_child_processes(*editor.get_sidecar_pids())
    editor.run_turn("hello", "`codex login`")
    editor.run_turn("again", "Back.")
    wait_until(lambda: not is_running(first_server))
    assert private_codex.model.last_request.prompts == ["hello", "again"]


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_ending_echo_during_a_refresh_keeps_the_rotated_token(expired_login_env, login_service, signal_number):
    expired_login_env.model.fallback_reply = make_text_response("Hello.")
    chat = expired_login_env.spawn_sidecar("chat", "hi")
    assert login_service.barrier.reached.wait(DEFAULT_TIMEOUT_SECONDS)
    chat.send_signal(signal_number)
    # echo must exit and close its output while the refresh is still pending.
    chat.communicate(timeout=DEFAULT_TIMEOUT_SECONDS)
    login_service.barrier.open()
    wait_until(lambda: read_refresh_token(expired_login_env) == "rotated")


def test_simultaneous_starts_use_a_refresh_token_once(expired_login_env, login_service):
    expired_login_env.model.fallback_reply = make_text_response("Hello.")
    chats = [expired_login_env.spawn_sidecar("chat", "hi") for _ in range(4)]
    lock_path = str(expired_login_env.state_directory / "codex" / "start.lock")

    def has_reached_lock(chat):
        return lock_path in [file.path for file in psutil.Process(chat.pid).open_files()]

    wait_until(lambda: login_service.barrier.reached.is_set() and all(map(has_reached_lock, chats)))
    login_service.barrier.open()
    assert all(chat.communicate(timeout=DEFAULT_TIMEOUT_SECONDS)[0].endswith(b"Hello.\n") for chat in chats)
    assert login_service.used_tokens == ["original"]


def test_a_server_that_ignores_its_closed_input_is_killed_after_echo_has_exited(environment):
    environment.use_private_server()
    environment.model.queue_replies(make_text_response("Hello", environment.model.create_barrier()))
    chat = environment.spawn_sidecar("chat", "hi")
    wait_until(lambda: environment.model.requests)
    _, *servers = list_process_tree(chat.pid)
    for server in servers:
        os.kill(server.pid, signal.SIGSTOP)
    chat.terminate()
    chat.communicate(timeout=DEFAULT_TIMEOUT_SECONDS)
    assert all(is_running(server.pid) for server in servers)
    wait_until(lambda: not any(is_running(server.pid) for server in servers))


def test_the_newest_node_version_is_searched_first(environment):
    environment.use_private_server()
    (environment.bin_directory / "codex").unlink()
    versions = environment.home / ".nvm/versions/node"
    environment.install_agent("codex-min", versions / "v9.11.2/bin")
    environment.install_agent("codex-new", versions / "v26.1.0/bin")
    assert "Codex 0.177.4 at stdio://" in environment.run_sidecar("doctor").stdout
