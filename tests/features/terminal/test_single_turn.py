"""`echo-sidecar chat` with a prompt argument."""

import json
import signal

import pytest
from harness.environment import wait_until
from harness.model import DEFAULT_TIMEOUT_SECONDS, HttpError, make_call_response, make_text_response
from harness.processes import list_sleep_processes

from features.terminal.helpers import queue_edit_replies


def test_one_turn_shows_its_diff_and_can_be_undone_and_redone(codex):
    queue_edit_replies(codex)
    result = codex.run_sidecar("chat", "--approve", "edits", "fix @a.txt")
    assert result.returncode == 0
    assert result.stderr == ""
    assert "◆ Edit a.txt\n@@ -1,1 +1,1 @@\n-old\n+new\n✓ write a.txt · +1 −1\nDone.\n◆ Changed 1 file" in result.stdout
    assert codex.run_sidecar("undo").returncode == 0
    assert codex.read_file("a.txt") == "old\n"
    assert "nothing to undo" in codex.run_sidecar("undo").stderr
    assert codex.run_sidecar("redo").returncode == 0
    assert codex.read_file("a.txt") == "new\n"
    codex.write_file("a.txt", "mine\n")
    conflict = codex.run_sidecar("undo")
    assert conflict.returncode == 1
    assert codex.read_file("a.txt") == "mine\n"
    assert "Conflicts" in conflict.stderr


@pytest.mark.parametrize(
    ("options", "expected_files"),
    [([], set()), (["--approve", "edits"], {"a"}), (["--approve", "all"], {"a", "AGENTS.md", "ran"})],
)
def test_the_approve_option_selects_which_calls_run(latest_codex_env, options, expected_files):
    creates = [make_call_response("create", path=path, content="") for path in ("a", "AGENTS.md", ".env")]
    latest_codex_env.model.queue_replies(
        [*creates, make_call_response("run", command="touch ran")], make_text_response("Done.")
    )
    assert latest_codex_env.run_sidecar("chat", *options, "go").returncode == 0
    assert set(latest_codex_env.read_project_files()) == expected_files


def test_control_characters_are_escaped_in_text_output(latest_codex_env):
    latest_codex_env.model.queue_replies(make_text_response("Hi \x1b[2J."))
    assert latest_codex_env.run_sidecar("chat", "hi").stdout == "Hi \\u{1b}[2J.\n"


def test_json_output_has_one_update_per_line_with_the_original_text(latest_codex_env):
    latest_codex_env.model.queue_replies(make_text_response("Hi \x1b[2J."))
    updates = [json.loads(line) for line in latest_codex_env.run_sidecar("chat", "--json", "hi").stdout.splitlines()]
    assert [update["delta"] for update in updates if update["type"] == "text"] == ["Hi \x1b[2J."]
    assert updates[-1] == {"type": "turn_ended", "ending": "completed"}


def test_a_failed_turn_exits_with_1(latest_codex_env):
    latest_codex_env.model.queue_replies(HttpError(500))
    result = latest_codex_env.run_sidecar("chat", "hi")
    assert result.returncode == 1
    assert result.stdout == ""
    assert result.stderr.count("⚠") == 1


def test_a_failed_turn_prints_the_services_error_message(latest_codex_env):
    latest_codex_env.model.queue_replies(HttpError(400, "No such model."))
    assert latest_codex_env.run_sidecar("chat", "hi").stderr == "⚠ No such model.\n"


def test_a_session_is_scoped_to_its_roots_and_its_server(latest_codex_env):
    latest_codex_env.model.queue_replies(make_text_response("One."), make_text_response("Two."))
    latest_codex_env.run_sidecar("chat", "first")
    (session,) = [json.loads(line) for line in latest_codex_env.run_sidecar("sessions", "--json").stdout.splitlines()]
    assert session["title"] == "first"
    assert session["age"] == "just now"
    for other_scope in (["--root", latest_codex_env.server_directory], ["--url", "stdio://"]):
        assert latest_codex_env.run_sidecar("sessions", *other_scope).stdout == ""
        assert latest_codex_env.run_sidecar("chat", *other_scope, "--resume", session["id"], "x").returncode == 1
    equivalent_url = latest_codex_env.server.url.upper() + "/"
    assert latest_codex_env.run_sidecar("chat", "--url", equivalent_url, "--resume", "last", "second").returncode == 0
    assert latest_codex_env.model.last_request.prompts == ["first", "second"]


def test_only_the_owner_can_access_the_stored_state(latest_codex_env):
    latest_codex_env.model.queue_replies(make_text_response("One."))
    latest_codex_env.run_sidecar("chat", "first")
    assert latest_codex_env.state_directory.stat().st_mode & 0o777 == 0o700
    assert (latest_codex_env.state_directory / "state.sqlite").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_that_is_running(latest_codex_env, signal_number):
    command = "sleep 600"
    latest_codex_env.model.queue_replies(make_call_response("run", command=command))
    for arguments in (["chat", "go"], ["tool"]):
        with latest_codex_env.spawn_sidecar(*arguments, "--approve", "all") as process:
            process.stdin.write(json.dumps({"tool": "run", "arguments": {"command": command}}).encode() + b"\n")
            # `chat` reads its input to the end before it starts.
            (process.stdin.flush if arguments == ["tool"] else process.stdin.close)()
            wait_until(lambda: list_sleep_processes(latest_codex_env.project))
            process.send_signal(signal_number)
            assert process.wait(DEFAULT_TIMEOUT_SECONDS) == 1
            assert not list_sleep_processes(latest_codex_env.project)
