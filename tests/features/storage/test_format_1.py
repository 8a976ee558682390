"""Data stored by a released echo loads without loss. See tests/fixtures/format-1."""

import contextlib
import json
import os
import socket
import sqlite3

import pytest
from harness import agents
from harness.format_1 import WORKTREE, restore_format_1
from harness.model import make_call_response, make_edit_response, make_text_response

pytestmark = pytest.mark.unix

CODEX_CHAT_ID = "b6f5ac6564de"
PRIVATE_SERVER_CHAT_ID = "7f6a14106803"
PI_CHAT_ID = "2f82a4b66494"
RUN_ID = "5e954e561377"
FORMAT_1_DEFAULT_PORT = 4500


@pytest.fixture
def upgraded_env(environment):
    """A user with no settings file, who has the released version's state and both agents."""
    environment.settings.clear()
    environment.settings_file.unlink()
    restore_format_1(environment)
    agents.configure_codex(environment.codex_home, environment.model.url)
    agents.configure_pi(environment.pi_home, environment.model.url)
    environment.install_agent("codex-new")
    environment.install_agent("pi-new")
    return environment


@pytest.fixture
def old_default_server(upgraded_env):
    """The stored chat names this port, so the test cannot choose another."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", FORMAT_1_DEFAULT_PORT))
        except OSError:
            pytest.skip(f"another program listens on port {FORMAT_1_DEFAULT_PORT}")
    upgraded_env.server = agents.CodexServer(
        "codex-new", upgraded_env.server_directory, dict(upgraded_env.variables), port=FORMAT_1_DEFAULT_PORT
    )


def run_json(environment, command, *arguments):
    result = environment.run_sidecar(command, *arguments, "--json")
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_every_chat_is_listed(upgraded_env):
    assert [(chat["title"], chat["provider"]) for chat in run_json(upgraded_env, "sessions")] == [
        (f"Run {RUN_ID}", "Codex"),
        ("Edit with a private server", "Codex"),
        ("Edit with Pi", "Pi"),
        ("Draft: only a draft", "Codex"),
        ("Make every kind of change", "Codex"),
    ]


def test_a_chat_of_the_old_default_url_resumes_on_that_server(upgraded_env, old_default_server, editor):
    # Remove the `codex` program, so that the reply cannot come from a private server.
    (upgraded_env.bin_directory / "codex").unlink()
    upgraded_env.set_setting("providers.codex.cli_path", str(upgraded_env.bin_directory / "codex"))
    upgraded_env.model.queue_replies(make_text_response("Resumed."))
    editor.run_palette_command("Resume Session")
    editor.select_item("Make every kind of change")
    editor.wait_until(lambda: editor.prompt and editor.get_text(editor.prompt) == "half a thought")
    editor.run_turn("", "Resumed.")
    first, second, third = upgraded_env.model.last_request.prompts
    assert first.startswith("Make every kind of change")
    assert second.startswith("Create one more file")
    assert third.startswith("half a thought")
    assert "undone.txt" in third


@pytest.mark.parametrize(
    ("chat", "first_prompt", "model"),
    [(PRIVATE_SERVER_CHAT_ID, "Edit with a private server", "gpt-5.5"), (PI_CHAT_ID, "Edit with Pi", "second:7b")],
)
def test_a_chat_resumes_with_its_history_and_model(upgraded_env, chat, first_prompt, model):
    upgraded_env.model.queue_replies(make_text_response("Resumed."))
    result = upgraded_env.run_sidecar("chat", "--resume", chat, "continue")
    assert result.returncode == 0, result.stderr
    assert result.stdout == "Resumed.\n", result.stderr
    assert upgraded_env.model.last_request.prompts == [first_prompt, "continue"]
    assert upgraded_env.model.last_request.body["model"] == model


def test_a_thread_with_the_released_schemas_can_still_edit(upgraded_env):
    upgraded_env.write_file("new.txt", "old\n")
    upgraded_env.model.queue_replies(
        make_call_response("read", path="new.txt"),
        make_edit_response("new.txt", "old", "new"),
        make_text_response("Done."),
    )
    result = upgraded_env.run_sidecar("chat", "--approve", "edits", "--resume", PRIVATE_SERVER_CHAT_ID, "edit it")
    assert result.returncode == 0, result.stderr
    assert "changes" not in upgraded_env.model.last_request.tool_schemas["local_workspace.write"]["properties"]
    assert upgraded_env.read_file("new.txt") == "new\n"


def test_a_chat_shows_its_transcript(upgraded_env, editor):
    # Use the Pi chat: Codex lists turns from its own database, which the fixture omits.
    editor.run_palette_command("Resume Session")
    editor.select_item("Edit with Pi")
    editor.wait_until(lambda: editor.prompt and editor.transcript == "❯ Edit with Pi\n\nPi created it.")


def test_a_draft_returns_to_the_prompt(upgraded_env, editor):
    editor.run_palette_command("Resume Session")
    editor.select_item("Draft: only a draft")
    editor.wait_until(lambda: editor.prompt and editor.get_text(editor.prompt) == "only a draft")


def test_every_kind_of_journal_step_is_undone_and_redone(upgraded_env):
    changed_files = upgraded_env.read_project_files()
    run_json(upgraded_env, "undo", "--resume", CODEX_CHAT_ID)
    assert upgraded_env.read_file("edited.txt") == "one\r\ntwo\r\nthree\r\n"
    assert upgraded_env.read_file("unsaved.txt") == "saved\ntyped\n"
    assert upgraded_env.read_file("old name.txt") == "moved\n"
    assert not (upgraded_env.project / "new").exists()
    assert not (upgraded_env.project / "new name.txt").exists()
    restored = upgraded_env.project / "obsolete"
    assert (restored / "data.bin").read_bytes() == b"\x00\x01\xff"
    assert (restored / "run.sh").stat().st_mode & 0o777 == 0o755
    assert os.readlink(restored / "link") == "run.sh"

    run_json(upgraded_env, "redo", "--resume", CODEX_CHAT_ID)
    assert upgraded_env.read_project_files() == changed_files
    run_json(upgraded_env, "redo", "--resume", CODEX_CHAT_ID)
    assert upgraded_env.read_file("undone.txt") == "undone\n"


def test_the_turns_of_all_chats_are_undone_newest_first(upgraded_env):
    undone_files = [run_json(upgraded_env, "undo")[0]["files"] for _ in range(3)]
    assert undone_files[:2] == [["private.txt"], ["pi.txt"]]
    assert "edited.txt" in undone_files[2]
    assert "nothing to undo" in upgraded_env.run_sidecar("undo").stderr


def test_every_kind_of_step_that_was_undone_in_format_1_is_redone(upgraded_env):
    database_path = upgraded_env.state_directory / "state.sqlite"
    format_1_bytes = database_path.read_bytes()
    changed_files = upgraded_env.read_project_files()
    run_json(upgraded_env, "undo", "--resume", CODEX_CHAT_ID)
    original_files = upgraded_env.read_project_files()
    # This is the state file as the released version would have left it after that undo.
    database_path.write_bytes(format_1_bytes)
    with contextlib.closing(sqlite3.connect(database_path)) as database, database:
        database.execute("UPDATE journal SET state = 2 WHERE session = ? AND id != 10", [CODEX_CHAT_ID])

    run_json(upgraded_env, "redo", "--resume", CODEX_CHAT_ID)
    assert upgraded_env.read_project_files() == changed_files
    run_json(upgraded_env, "undo", "--resume", CODEX_CHAT_ID)
    assert upgraded_env.read_project_files() == original_files


def test_a_paused_run_is_listed_and_its_worktree_applies(upgraded_env):
    (run,) = run_json(upgraded_env, "dots status", RUN_ID)
    assert run["state"] == "paused"
    assert {worker["name"]: worker["state"] for worker in run["workers"]} == {
        "writer": "completed",
        "reviewer": "paused",
    }
    assert "+version 2" in upgraded_env.run_sidecar("dots diff", RUN_ID).stdout
    run_json(upgraded_env, "dots apply", RUN_ID)
    assert upgraded_env.read_file("service/api.txt") == "version 2\n"
    assert upgraded_env.read_file("service/added.txt") == "added\n"
    assert not (upgraded_env.directory / WORKTREE).exists()


def test_tmux_reports_keep_their_delivery_state(upgraded_env, tmux):
    reports = [json.loads(line) for line in tmux.run_checked("reports", "--all", "--json").splitlines()]
    assert [(report["result"], report["state"]) for report in reports] == [("ok", "delivered"), ("fail", "waiting")]
    assert reports[1]["line"].startswith("ECHO-REPORT: from=worker-512a6e8f | result=fail")
