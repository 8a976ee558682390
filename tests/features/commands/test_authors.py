"""A change has one author: what others write during a command is not the command's."""

import contextlib
import sqlite3

from harness.environment import compute_sha256, wait_until

from features.history.helpers import run_checked

from .helpers import ToolSession, needs_sandbox, queue_commands

pytestmark = needs_sandbox

# The marker files are ignored, so they are no part of the change.
PAUSE = "touch started.o; until test -f resumed.o; do sleep 0.01; done"


def test_a_save_from_the_editor_is_neither_reviewed_nor_undone(latest_codex_env, editor):
    latest_codex_env.write_file(".gitignore", "*.o\n")
    names = ["saved", "both", "AGENTS.md", "changed"]
    views = [editor.open_file(latest_codex_env.write_file(name, "old\n")) for name in names]
    run_checked(latest_codex_env, "permissions", "allow-sandboxed")
    queue_commands(latest_codex_env, f"{PAUSE}; echo command >> both; echo command >> changed")
    editor.start_chat()
    editor.send_message("go")
    editor.wait_until((latest_codex_env.project / "started.o").exists)
    for view in views[:3]:
        editor.type_text("user\n", view)
        view.run_command("save")
    # The sidecar has read the saved files once it has logged them.
    editor.wait_until(lambda: count_logged_writes(latest_codex_env) == 3)
    latest_codex_env.write_file("resumed.o", "")
    editor.wait_for_turn_end("Changed 2 files")
    editor.wait_until(lambda: editor.get_text(views[3]) == "old\ncommand\n")

    editor.run_palette_command("Undo Turn")
    editor.wait_until(lambda: "Undid" in editor.transcript)
    assert [latest_codex_env.read_file(name) for name in names] == ["old\nuser\n"] * 3 + ["old\n"]


def count_logged_writes(environment):
    with contextlib.closing(sqlite3.connect(environment.state_directory / "state.sqlite")) as connection:
        return connection.execute("SELECT count(*) FROM writes").fetchone()[0]


def test_the_changes_of_another_process_are_not_attributed(environment):
    environment.write_file(".gitignore", "*.o\n")
    for name in ["edited", "deleted", "moved/a"]:
        environment.write_file(name, "old\n")
    old_hash = compute_sha256("old\n")
    with ToolSession(environment) as session:
        session.send_call("run", command=f"{PAUSE}; touch own")
        wait_until((environment.project / "started.o").exists)
        answers = environment.call_tools(
            ("write", {"path": "edited", "expectedSha256": old_hash, "replacements": [{"old": "old", "new": "new"}]}),
            ("delete", {"path": "deleted", "expectedSha256": old_hash}),
            ("create", {"path": "new/AGENTS.md", "content": "rules"}),
            ("move", {"path": "moved", "to": "elsewhere"}),
            ("run", {"command": "touch other"}),
        )
        assert all(answer["ok"] for answer in answers)
        environment.write_file("resumed.o", "")
        assert session.receive_answer()["result"]["changedFiles"] == [{"root": "root-1", "path": "own"}]
