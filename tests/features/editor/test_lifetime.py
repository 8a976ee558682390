"""Chats across restarts, closed tabs, changed roots and several windows."""

import sys

import psutil
import pytest
from harness.environment import wait_until
from harness.model import make_call_response, make_edit_response, make_reasoning_response, make_text_response


def test_root_ids_are_stable_when_roots_change(latest_codex_env, editor):
    latest_codex_env.write_file("../lib/hidden.log", "")
    library = {"path": str(latest_codex_env.home / "lib"), "file_exclude_patterns": ["*.log"]}
    latest_codex_env.model.queue_replies(
        make_text_response("One."),
        make_call_response("pwd"),
        make_text_response("Two."),
        [make_call_response("list", root="root-1"), make_call_response("list")],
        make_text_response("Three."),
    )
    editor.start_chat()
    editor.run_turn("first", "One.")
    editor.window.set_project_data({"folders": [library, {"path": str(latest_codex_env.project)}]})
    editor.run_turn("second", "Two.")
    editor.window.set_project_data({"folders": [library]})
    editor.window.run_command("hide_panel")
    editor.restart_with_hot_exit()
    editor.run_turn("third", "Three.")
    roots_result, removed_root_result, retained_root_result = latest_codex_env.model.last_request.results
    assert roots_result == "root-2 lib\nroot-1 app"
    assert removed_root_result.startswith("FAILED")
    assert retained_root_result.startswith("root-2:.\nNo entries.")


@pytest.mark.parametrize("restart", ["reload_plugin", "restart_with_hot_exit"])
def test_a_restart_in_mid_turn_loses_nothing_and_replays_nothing(latest_codex_env, editor, restart):
    latest_codex_env.model.queue_replies(
        make_text_response("One."), make_call_response("create", path="a", content=""), make_text_response("Back.")
    )
    editor.start_chat()
    editor.run_turn("first", "One.")
    editor.send_message("second")
    editor.wait_for_dialog()
    editor.send_message("queued", "primary+shift+enter")
    editor.wait_until(lambda: "Queued" in editor.get_phantom_text(editor.prompt))
    editor.type_text("draft")
    (old_pid,) = editor.get_sidecar_pids()
    getattr(editor, restart)()
    editor.wait_until(lambda: old_pid not in editor.get_sidecar_pids())
    assert editor.transcript_view.is_read_only()
    assert editor.dialog == ""
    assert not editor.get_sidecar_pids()
    editor.run_palette_command("Start Chat")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == "draft\nqueued")
    editor.run_turn("", "Back.")
    assert editor.transcript == "❯ first\n\nOne.\n\n❯ second\n\n✗ create a · not finished\n\n❯ draft\n  queued\n\nBack."
    assert latest_codex_env.read_project_files() == {}


def test_closing_the_tab_in_mid_turn_stops_it_and_restores_the_layout(latest_codex_env, editor):
    columns = {"cols": [0.0, 0.5, 1.0], "rows": [0.0, 1.0], "cells": [[0, 0, 1, 1], [1, 0, 2, 1]]}
    editor.window.set_layout(columns)
    latest_codex_env.model.queue_replies(
        make_call_response("create", path="a", content=""), make_text_response("Back.")
    )
    editor.start_chat()
    editor.send_message("first")
    editor.wait_for_dialog()
    editor.transcript_view.close()
    editor.drain_event_queue()
    assert editor.window.layout() == columns
    assert editor.dialog == ""
    assert editor.window.views() == []
    editor.run_palette_command("Resume Session")
    editor.select_item("first")
    editor.run_turn("again", "Back.")
    assert latest_codex_env.read_project_files() == {}


def test_input_submitted_after_closing_a_chat_does_not_reopen_it(latest_codex_env, editor):
    latest_codex_env.model.queue_replies(make_text_response("One."), make_text_response("Back."))
    editor.start_chat()
    editor.run_turn("first", "One.")
    editor.run_palette_command("Workers")
    editor.run_palette_command("Rename Session")
    editor.prompt.close()
    editor.drain_event_queue()
    assert editor.window.views() == []
    editor.answer_input_panel("Too late")
    editor.run_palette_command("Resume Session")
    editor.select_item("first")
    editor.run_turn("again", "Back.")


def test_several_chats_and_windows_share_one_sidecar(latest_codex_env, editor):
    barrier = latest_codex_env.model.create_barrier()
    latest_codex_env.model.queue_replies(
        make_text_response("Slow", barrier, " one."), make_text_response("Two."), make_text_response("Three.")
    )
    editor.start_chat()
    editor.send_message("first")
    editor.wait_until(barrier.reached.is_set)
    first_window = editor.window
    first_views = (editor.transcript_view, editor.prompt)
    editor.start_chat("New Chat")
    editor.run_turn("second", "Two.")
    editor.window = editor.create_window([latest_codex_env.server_directory])
    editor.start_chat()
    editor.run_turn("third", "Three.")
    editor.run_palette_command("Resume Session")
    assert [title for title, _ in editor.wait_for_choices()] == ["third"]
    barrier.open()
    editor.window = first_window
    editor.window.focus_view(first_views[0])
    editor.wait_for_turn_end("Slow one.")
    editor.drain_event_queue()
    assert editor.prompt == first_views[1]
    assert editor.window.num_groups() == 3
    assert len(editor.get_sidecar_pids()) == 1


def test_a_clone_of_the_transcript_is_not_a_second_chat(latest_codex_env, editor):
    latest_codex_env.model.queue_replies(make_text_response("One."), make_text_response("Two."))
    editor.start_chat()
    editor.run_turn("first", "One.")
    editor.clone_view(editor.transcript_view).close()
    editor.drain_event_queue()
    editor.run_turn("second", "Two.")


def test_a_prompt_dragged_to_another_window_still_sends_to_its_own_chat(latest_codex_env, editor):
    latest_codex_env.model.queue_replies(make_text_response("One."))
    editor.start_chat()
    transcript = editor.transcript_view
    prompt = editor.prompt
    editor.window = editor.create_window([latest_codex_env.server_directory])
    editor.start_chat()
    editor.type_text("not yet")
    editor.drag_view(prompt, editor.window)
    editor.type_text("mine")
    assert editor.press_keys("primary+enter")
    editor.wait_until(lambda: "One." in editor.get_text(transcript) + editor.transcript)
    assert latest_codex_env.model.last_request.prompts == ["mine"]
    assert "One." in editor.get_text(transcript)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems keep their own allocator.")
def test_the_memory_of_a_large_edit_is_released(latest_codex_env, editor):
    editor.start_chat()
    (pid,) = editor.get_sidecar_pids()

    def edit_file(name, lines):
        latest_codex_env.write_file(name, "a line that stays as it is\n" * lines + "old\n")
        latest_codex_env.model.queue_replies(
            make_call_response("read", path=name),
            make_edit_response(name, "old", "new"),
            make_text_response(f"Edited {name}."),
        )
        editor.send_message("edit")
        editor.wait_for_dialog()
        editor.approve_dialog()
        editor.wait_for_turn_end(f"Edited {name}.")
        assert latest_codex_env.read_file(name).endswith("new\n")

    def get_heap_bytes():
        memory = psutil.Process(pid).memory_info()
        return memory.rss - memory.shared

    edit_file("small", 1)
    initial_heap_bytes = get_heap_bytes()
    edit_file("large", 400_000)
    wait_until(lambda: get_heap_bytes() < initial_heap_bytes + 5_000_000)


def start_renamed_chat(environment, editor):
    """Starts a chat, runs one turn, and renames the chat to "Mine"."""
    environment.model.queue_replies([make_reasoning_response("Hm."), make_text_response("An **answer**.")])
    editor.start_chat()
    editor.run_turn("a question", "answer")
    editor.run_palette_command("Rename Session")
    editor.answer_input_panel("Mine")
    editor.wait_until(lambda: editor.transcript_view.name() == "echo: Mine")


def test_an_export_has_the_title_and_messages_but_no_reasoning(latest_codex_env, editor):
    start_renamed_chat(latest_codex_env, editor)
    editor.run_palette_command("Export as Markdown")
    export_view = editor.wait_until(lambda: (view := editor.window.active_view_in_group(0)).name() and view)
    assert editor.get_text(export_view) == "# Mine\n\n## You\n\na question\n\n## Agent\n\nAn **answer**.\n"


def test_an_archived_chat_is_listed_only_in_the_archive(latest_codex_env, editor):
    start_renamed_chat(latest_codex_env, editor)
    editor.run_palette_command("Archive Session")
    editor.wait_until(lambda: editor.prompt is None)
    assert latest_codex_env.run_sidecar("sessions").stdout == ""
    editor.run_palette_command("Resume Archived Session")
    assert editor.wait_for_choices() == [("Mine", "Codex, just now")]


def test_a_protocol_version_mismatch_is_reported_once(environment, editor):
    sys.modules["echo.plugin.protocol"].VERSION = 0
    editor.run_palette_command("Start Chat")
    editor.wait_until(lambda: "Install echo again" in editor.transcript)
    assert editor.transcript.count("⚠") == 1


def test_a_restored_chat_keeps_its_draft_and_uses_the_current_roots(latest_codex_env, editor):
    latest_codex_env.model.queue_replies(
        make_text_response("One."), make_call_response("pwd"), make_text_response("Two.")
    )
    editor.start_chat()
    editor.run_turn("first", "One.")
    editor.type_text("look at")
    editor.restart_with_hot_exit()
    editor.window.set_project_data(
        {"folders": [{"path": str(path)} for path in (latest_codex_env.server_directory, latest_codex_env.project)]}
    )
    editor.type_text(" this", editor.prompt)
    editor.run_turn("", "Two.")
    assert editor.get_text(editor.prompt) == ""
    assert latest_codex_env.model.last_request.results == ["root-2 server\nroot-1 app"]


def test_a_draft_typed_before_the_sidecar_starts_is_saved_on_close(latest_codex_env, editor):
    latest_codex_env.model.queue_replies(make_text_response("One."))
    editor.start_chat()
    editor.run_turn("first", "One.")
    editor.restart_with_hot_exit()
    editor.type_text("typed with no sidecar", editor.prompt)
    editor.prompt.close()
    editor.run_palette_command("Resume Session")
    editor.select_item("first")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == "typed with no sidecar")
