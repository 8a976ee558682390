"""Complete tasks in the headless editor, from the prompt to review and undo."""

import json
import re
import threading

import pytest
from harness.environment import PROTOCOL_VERSION, compute_sha256
from harness.model import (
    DEFAULT_TIMEOUT_SECONDS,
    make_call_response,
    make_edit_response,
    make_reasoning_response,
    make_text_response,
)
from headless import sublime


def make_write_response(path, original, *pairs):
    return make_call_response(
        "write",
        path=path,
        expectedSha256=compute_sha256(original),
        replacements=[{"old": old, "new": new} for old, new in pairs],
    )


def normalize_modifier(text):
    return text.replace("Cmd+", "Ctrl+")


@pytest.mark.unix
def test_fix_a_bug_and_run_its_tests(latest_codex_env, editor, snapshot):
    latest_codex_env.write_file("calc.py", "def add(a, b):\n    return a - b\n")
    latest_codex_env.write_file(
        "check.py", "import calc\nprint('ok' if calc.add(1, 2) == 3 else exit('1 + 2 is not 3'))\n"
    )
    check = "python3 -B check.py"
    table = "|Test|结果|\n|-|-|\n|add|通过|\n\n```python\ndef add(a, b):\n    return a + b\n```\nSee calc.py:2."
    latest_codex_env.model.queue_replies(
        [make_reasoning_response("Run the check first."), make_call_response("run", command=check)],
        make_call_response("read", path="calc.py"),
        make_edit_response("calc.py", "a - b", "a + b"),
        make_call_response("run", command=check),
        make_text_response(*re.findall(".{1,3}", table, re.S)),
    )
    editor.start_chat()
    snapshot("welcome", normalize_modifier(editor.get_phantom_text(editor.transcript_view)))
    editor.send_message("the check fails")
    snapshot("command_dialog", normalize_modifier(editor.wait_for_dialog() + editor.get_phantom_text(editor.panel)))
    editor.click_link(editor.panel, "Allow this command")
    editor.wait_for_dialog("Edit calc.py")
    editor.run_palette_command("Approve")
    editor.wait_for_turn_end("Changed 1 file")
    snapshot("bug_fix", editor.transcript + "\n")
    assert editor.get_folded_texts() == ["\n  ┆ Run the check first.", "\n  │ 1 + 2 is not 3", "\n  │ ok"]
    assert not editor.transcript_view._buffer.undo_stack
    assert editor.get_phantom_text(editor.transcript_view) == "[Review] [Undo]\n"

    assert editor.press_keys("primary+shift+c")
    assert editor.wait_until(lambda: editor.app.clipboard) == "def add(a, b):\n    return a + b\n"
    editor.window.focus_view(editor.transcript_view)
    editor.select_region(editor.transcript_view, editor.transcript.index("calc.py:2."))
    editor.transcript_view.run_command("drag_select", {"by": "words"})
    editor.wait_until(lambda: editor.window.active_view_in_group(0).file_name())
    editor.drain_event_queue()
    opened_view = editor.window.active_view_in_group(0)
    assert opened_view.file_name() == str(latest_codex_env.project / "calc.py")
    assert opened_view.rowcol(opened_view.sel()[0].b) == (1, 0)


def test_a_refactor_of_fifteen_files_is_reviewed_undone_and_redone(latest_codex_env, editor, snapshot):
    source = "import util\r\n" + "pass\r\n" * 10 + "util.go()\r\n"
    names = [f"pkg/m{number:02}.py" for number in range(13)]
    for name in names:
        latest_codex_env.write_file(name, source)
    moved_view = editor.open_file(latest_codex_env.write_file("util.py", "def go(): ...\n"))
    deleted_view = editor.open_file(latest_codex_env.write_file("old.py", "old\n"))
    edited_view = editor.open_file(latest_codex_env.project / names[0])
    original = latest_codex_env.read_project_files()
    renames = ("import util", "import tools"), ("util.go", "tools.go")
    calls = [make_write_response(name, source.replace("\r", ""), *renames) for name in names]
    calls += [
        make_call_response("move", path="util.py", to="tools.py"),
        make_call_response("delete", path="old.py", expectedSha256=compute_sha256("old\n")),
    ]
    latest_codex_env.model.queue_replies(calls, make_text_response("Renamed."), make_text_response("Noted."))
    editor.start_chat()
    editor.send_message("rename util")
    editor.wait_for_dialog("◆ 15 changes")
    editor.click_link(editor.panel, "Approve all")
    editor.wait_for_turn_end("Changed 15 files")
    assert moved_view.file_name() == str(latest_codex_env.project / "tools.py")
    assert not deleted_view.is_valid()

    editor.run_palette_command("Review Changes")
    review = editor.wait_until(
        lambda: "changes of the turn" in editor.window.active_view().name() and editor.window.active_view()
    )
    snapshot("review", "".join(editor.get_text(review).splitlines(True)[:22]) + editor.get_phantom_text(review))
    for key, position in [("k", "1 of 27"), ("n", "2 of 27"), ("r", "2 of 26")]:
        assert editor.press_keys(key)
        editor.wait_until(lambda: position in editor.get_phantom_text(review))  # noqa: B023
    assert latest_codex_env.read_file(names[0]) == source.replace("import util", "import tools")
    assert editor.press_keys("enter")
    assert editor.window.active_view().file_name() == str(latest_codex_env.project / names[1])

    edited_files = latest_codex_env.read_project_files()
    editor.run_palette_command("Undo Turn")
    editor.wait_until(lambda: "Undid" in editor.transcript)
    assert latest_codex_env.read_project_files() == original
    assert editor.get_text(edited_view) == source.replace("\r", "")
    editor.restart_with_hot_exit()
    editor.run_palette_command("Redo Turn")
    editor.wait_until(lambda: "Redid" in editor.transcript)
    assert latest_codex_env.read_project_files() == edited_files
    editor.run_turn("go on", "Noted.")
    assert f"The user reverted in root-1:{names[0]}:\n@@" in latest_codex_env.model.last_request.prompts[-1]


def test_a_decision_that_the_dialog_does_not_offer_is_rejected(latest_codex_env, editor):
    latest_codex_env.model.queue_replies(make_call_response("run", command="echo x > ran"), make_text_response("Done."))
    editor.start_chat()
    editor.send_message("go")
    editor.wait_for_dialog("$ echo")
    editor.run_palette_command("Allow Edits for This Turn")
    editor.wait_until(lambda: "does not offer that" in editor.transcript)
    editor.click_link(editor.panel, "Reject")
    editor.wait_for_turn_end("Done.")
    assert latest_codex_env.read_project_files() == {}


def test_stop_ends_a_turn_whose_call_waits_for_an_editor_that_does_not_answer(latest_codex_env):
    latest_codex_env.model.queue_replies(make_call_response("create", path="a.txt", content="x"))
    sidecar = latest_codex_env.spawn_sidecar("serve")
    watchdog = threading.Timer(DEFAULT_TIMEOUT_SECONDS, sidecar.kill)
    watchdog.start()

    def send_line(message):
        sidecar.stdin.write(json.dumps(message).encode() + b"\n")
        sidecar.stdin.flush()

    def send_action(**action):
        send_line({"id": "act", "method": "act", "params": {"chat": 1, "action": action}})

    send_line({"id": "hello", "method": "hello", "params": {"protocol": PROTOCOL_VERSION}})
    send_line(
        {"id": "open", "method": "open", "params": {"chat": 1, "folders": [{"path": str(latest_codex_env.project)}]}}
    )
    send_action(action="send", text="go", queue=False)
    # The sidecar's request for the open files is never answered.
    next(line for line in sidecar.stdout if b"open_files" in line)
    send_action(action="stop")
    next(line for line in sidecar.stdout if b"Stopped." in line)
    sidecar.communicate()
    watchdog.cancel()
    assert latest_codex_env.read_project_files() == {}


class TestOpenFiles:
    def start_edit(self, environment, editor, text="a\tb\nold\n"):
        view = editor.open_file(environment.write_file("a.txt", text))
        environment.model.queue_replies(
            make_write_response("a.txt", text, ("old", "\tnew")), make_text_response("Done.")
        )
        editor.start_chat()
        return view

    def wait_for_result(self, environment, editor):
        editor.wait_for_turn_end("Done.")
        return environment.model.last_request.results[0]

    @pytest.mark.parametrize("is_inherited", [True, False])
    def test_an_edit_preserves_tabs_and_the_indentation_setting(self, latest_codex_env, editor, is_inherited):
        view = self.start_edit(latest_codex_env, editor)
        editor.clone_view(view)
        settings = editor.app.preferences if is_inherited else view._state.settings
        settings["translate_tabs_to_spaces"] = True
        original_settings = dict(view._state.settings)
        editor.send_message("go")
        assert "+\tnew" in editor.approve_dialog()
        self.wait_for_result(latest_codex_env, editor)
        assert latest_codex_env.read_file("a.txt") == "a\tb\n\tnew\n"
        assert view._state.settings == original_settings

    def test_typing_during_the_dialog_is_kept(self, latest_codex_env, editor):
        view = self.start_edit(latest_codex_env, editor)
        editor.send_message("go")
        editor.wait_for_dialog()
        editor.type_text("mine", view, at=0)
        editor.approve_dialog()
        assert "Read it again" in self.wait_for_result(latest_codex_env, editor)
        assert editor.get_text(view) == "minea\tb\nold\n"

    def test_typing_far_from_the_pending_edit_does_not_cancel_it(self, latest_codex_env, editor):
        text = "old\n" + "line\n" * 790
        view = self.start_edit(latest_codex_env, editor, text)
        editor.send_message("go")
        editor.wait_for_dialog()
        editor.type_text("mine", view)
        editor.approve_dialog()
        assert self.wait_for_result(latest_codex_env, editor).startswith("Edited")
        assert editor.get_text(view) == text.replace("old", "\tnew") + "mine"
        assert latest_codex_env.read_file("a.txt") == text

    def test_a_file_opened_during_the_dialog_is_edited_in_its_buffer(self, latest_codex_env, editor):
        self.start_edit(latest_codex_env, editor).close()
        editor.send_message("go")
        editor.wait_for_dialog()
        view = editor.open_file(latest_codex_env.project / "a.txt", sublime.NewFileFlags.TRANSIENT)
        editor.approve_dialog()
        assert self.wait_for_result(latest_codex_env, editor).startswith("Edited")
        assert editor.get_text(view) == "a\tb\n\tnew\n"

    def test_a_buffer_older_than_the_disk_does_not_overwrite_it(self, latest_codex_env, editor):
        view = self.start_edit(latest_codex_env, editor)
        latest_codex_env.write_file("a.txt", "old and newer\n")
        editor.send_message("go")
        assert "other text" in self.wait_for_result(latest_codex_env, editor)
        assert latest_codex_env.read_file("a.txt") == editor.get_text(view) == "old and newer\n"

    def test_the_agent_and_the_journal_get_the_text_as_saved(self, latest_codex_env, editor):
        self.start_edit(latest_codex_env, editor)
        editor.host.on_save = str.upper
        editor.send_message("go")
        editor.approve_dialog()
        assert compute_sha256("A\tB\n\tNEW\n") in self.wait_for_result(latest_codex_env, editor)
        editor.host.on_save = str
        editor.run_palette_command("Undo Turn")
        editor.wait_until(lambda: "Undid the changes to 1 file" in editor.transcript)
        assert latest_codex_env.read_file("a.txt") == "a\tb\nold\n"

    def test_a_read_only_view_is_not_edited(self, latest_codex_env, editor):
        self.start_edit(latest_codex_env, editor).set_read_only(True)
        editor.send_message("go")
        editor.approve_dialog()
        assert "read-only" in self.wait_for_result(latest_codex_env, editor)
        assert "Changed" not in editor.transcript

    def test_unsaved_work_is_never_deleted_and_survives_an_undo(self, latest_codex_env, editor):
        view = editor.open_file(latest_codex_env.write_file("a.txt", "old\n" + "\n" * 5))
        editor.type_text("mine")
        text = editor.get_text(view)
        latest_codex_env.model.queue_replies(
            make_call_response("delete", path="a.txt", expectedSha256=compute_sha256(text)),
            make_write_response("a.txt", text, ("old", "new")),
            make_text_response("Done."),
        )
        editor.start_chat()
        editor.send_message("go")
        editor.approve_dialog()
        assert "unsaved changes" in self.wait_for_result(latest_codex_env, editor)
        editor.type_text(" too", view)
        editor.run_palette_command("Undo Turn")
        editor.wait_until(lambda: "Undid" in editor.transcript)
        assert editor.get_text(view) == text + " too"
        assert latest_codex_env.read_file("a.txt") == "old\n" + "\n" * 5
