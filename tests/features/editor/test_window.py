"""The chat's views among the user's own groups, preferences and keys."""

import base64
import json
import os
import re
import sys

import pytest
from harness.agents import REPOSITORY
from harness.model import make_text_response
from headless import sublime
from headless.default_keys import TAKEN_AFTER_PRIMARY_K

from features.conformance.test_tools import PIXEL_PNG_BASE64
from features.editor.helpers import create_edit, queue_changes


@pytest.mark.parametrize(("name", "content"), [("a.py", b""), ("a.png", base64.b64decode(PIXEL_PNG_BASE64))])
def test_a_file_that_opens_in_the_prompts_group_moves_to_the_editors(latest_codex_env, editor, name, content):
    editor.start_chat()
    editor.open_from_side_bar(latest_codex_env.write_file(name, content))
    assert editor.window.active_group() == 0
    assert editor.window.active_sheet().file_name().endswith(name)
    assert editor.prompt


def test_streaming_keeps_jump_back_and_the_chat_wraps_in_its_column(latest_codex_env, editor):
    editor.app.preferences["wrap_width"] = 100
    latest_codex_env.model.queue_replies(make_text_response("Hello."))
    editor.start_chat()
    editor.run_turn("hi", "Hello.")
    assert editor.transcript_view.id() not in editor.window._state.jump_list
    assert [view.settings().get("wrap_width") for view in (editor.transcript_view, editor.prompt)] == [0, 0]


def test_start_chat_restores_the_column_after_a_change_of_layout(latest_codex_env, editor):
    view = editor.open_file(latest_codex_env.write_file("a.py", ""))
    editor.start_chat()
    views = [view, editor.transcript_view, editor.prompt]
    editor.merge_groups()
    editor.run_palette_command("Start Chat")
    assert [editor.window.get_view_index(view)[0] for view in views] == [0, 1, 2]


def test_keys_and_buttons_reach_the_daily_actions(latest_codex_env, editor):
    barrier = latest_codex_env.model.create_barrier()
    latest_codex_env.model.queue_replies(make_text_response("Slow", barrier))
    editor.start_chat()
    assert editor.press_keys("primary+k primary+p")
    editor.wait_until(lambda: "plan mode" in editor.status)
    editor.send_message("go", "primary+keypad_enter")
    editor.wait_until(lambda: "Slow" in editor.transcript)
    editor.click_link(editor.prompt, "Stop")
    editor.wait_for_turn_end("Stopped.")
    assert editor.press_keys("primary+k primary+z")
    editor.wait_until(lambda: "undo" in editor.transcript.lower())


def test_no_key_that_works_in_a_file_replaces_a_default_sequence(editor):
    keymap = (REPOSITORY / "resources/Default.sublime-keymap").read_text()
    suggested_bindings = [json.loads(line) for line in re.findall(r"(?m)^// (\{.*\}),$", keymap)]
    assert {"echo_start_chat", "echo_ask_about_selection"} <= {binding["command"] for binding in suggested_bindings}
    assert all(binding["keys"][0] == "primary+k" for binding in suggested_bindings)
    active_bindings = editor.host.load_resource(".sublime-keymap")
    file_bindings = [binding for binding in active_bindings if binding["context"][0]["operand"] in ("dialog", "busy")]
    second_keys = [binding["keys"][1] for binding in suggested_bindings + file_bindings if len(binding["keys"]) == 2]
    assert len(set(second_keys)) == len(second_keys)
    assert TAKEN_AFTER_PRIMARY_K.isdisjoint(second_keys)


def test_deleting_the_whole_prompt_keeps_its_buttons(latest_codex_env, editor):
    view = editor.open_file(latest_codex_env.write_file("a.py", "text"))
    editor.select_region(view, 0, 2)
    editor.start_chat()
    editor.type_text("draft", editor.prompt)
    editor.clear_view(editor.prompt)
    assert "Selected" in editor.get_phantom_text(editor.prompt)


def test_an_export_works_without_the_markdown_package(latest_codex_env, editor):
    editor.app.preferences["ignored_packages"] = ["Markdown"]
    latest_codex_env.model.queue_replies(make_text_response("Hello."))
    editor.start_chat()
    editor.run_turn("hi", "Hello.")
    editor.run_palette_command("Export as Markdown")
    editor.wait_until(lambda: editor.window.active_view().name() == "chat.md")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_sidecar_does_not_start_in_a_builds_directory(latest_codex_env, editor, monkeypatch):
    monkeypatch.chdir(latest_codex_env.project)
    editor.start_chat()
    (pid,) = editor.get_sidecar_pids()
    assert os.readlink(f"/proc/{pid}/cwd") == str(latest_codex_env.data_directory)


def test_an_old_build_is_refused(editor):
    editor.app.build = 4152
    editor.run_palette_command("Start Chat")
    editor.wait_until(lambda: "build 4180 or later" in editor.transcript)


def test_the_plugin_loads_while_another_package_imports(editor, monkeypatch):
    class ImportingName(str):
        def startswith(self, prefix):
            monkeypatch.setitem(sys.modules, f"imported_{len(sys.modules)}", sys)
            return False

    monkeypatch.setitem(sys.modules, ImportingName("other_package"), sys)
    editor.reload_plugin()
    assert "echo_start_chat" in editor.host.commands


def test_messages_keep_their_order_if_callbacks_do_not(latest_codex_env, editor, monkeypatch):
    delays = iter([90, 45, 0] * 1000)
    monkeypatch.setattr(
        sublime, "set_timeout", lambda callback, delay=0: editor.app.schedule_callback(callback, delay or next(delays))
    )
    latest_codex_env.model.queue_replies(make_text_response("First."), make_text_response("Second."))
    editor.start_chat()
    editor.run_turn("one", "First.")
    editor.run_turn("two", "Second.")
    assert editor.transcript == "❯ one\n\nFirst.\n\n❯ two\n\nSecond."


def test_a_save_that_fails_is_reported_to_the_model(latest_codex_env, editor):
    editor.open_file(latest_codex_env.write_file("a.py", "old\n"))
    editor.host.can_save = False
    queue_changes(latest_codex_env, create_edit("a.py", ("old", "new")))
    editor.start_chat()
    editor.send_message("go")
    editor.approve_dialog()
    editor.wait_for_turn_end("Done.")
    assert "not saved" in latest_codex_env.model.last_request.results[-1]
