"""A proposed change in a tab, and the keys that approve it."""

import pytest
from harness.model import make_call_response, make_text_response

from features.editor.helpers import SOURCE, create_edit, get_visible_text, queue_changes, wait_for_preview

EDIT = create_edit("a.py", ("value_150 = 150", "value_150 = -1"), ("value_190 = 190\n", ""))


def propose_changes(environment, editor, *changes):
    queue_changes(environment, *changes)
    editor.start_chat()
    editor.send_message("go")


def test_the_tab_shows_the_first_change_and_leaves_the_keyboard_in_the_prompt(latest_codex_env, editor):
    latest_codex_env.write_file("a.py", SOURCE.replace("\n", "\r\n"))
    other_view = editor.open_file(latest_codex_env.write_file("other.txt", ""))
    editor.open_file(latest_codex_env.write_file("later.txt", ""))
    editor.window.focus_view(other_view)
    editor.app.preferences["mini_diff"] = "auto"
    propose_changes(latest_codex_env, editor, EDIT)
    preview = wait_for_preview(editor, "a.py (proposed)")
    assert editor.window.active_view() == editor.prompt
    assert editor.window.get_view_index(preview)[0] == 0
    assert "value_150 = -1" in get_visible_text(preview)
    assert preview._buffer.reference_text == SOURCE
    assert preview._state.has_inline_diff
    assert preview._state.syntax == "Packages/Python/Python.sublime-syntax"
    assert preview.is_read_only()
    assert preview.file_name() is None
    assert "Edit a.py (2 hunks)" in editor.get_phantom_text(preview)

    assert editor.press_keys("primary+shift+y")
    editor.wait_for_turn_end("Changed 1 file")
    assert not preview.is_valid()
    assert editor.window.active_view_in_group(0) == other_view
    assert editor.window.active_view() == editor.prompt


def test_no_tab_covers_a_file_that_has_the_keyboard_and_the_first_key_only_shows_it(latest_codex_env, editor):
    latest_codex_env.write_file("a.py", SOURCE)
    view = editor.open_file(latest_codex_env.write_file("other.txt", ""))
    propose_changes(latest_codex_env, editor, EDIT)
    editor.window.focus_view(view)
    editor.wait_for_dialog("Edit a.py")
    assert editor.press_keys("primary+shift+y")
    wait_for_preview(editor, "a.py (proposed)")
    assert latest_codex_env.read_file("a.py") == SOURCE

    editor.window.focus_view(view)
    assert editor.press_keys("primary+k primary+f")
    wait_for_preview(editor, "a.py (proposed)")
    assert latest_codex_env.read_file("a.py") == SOURCE
    assert editor.press_keys("primary+shift+y")
    editor.wait_for_turn_end("Changed 1 file")
    assert editor.window.active_view() == view


def test_no_tab_takes_the_keyboard_from_a_quick_panel(latest_codex_env, editor):
    latest_codex_env.write_file("a.py", SOURCE)
    propose_changes(latest_codex_env, editor, EDIT)
    editor.window.show_quick_panel([], lambda _: None)
    editor.wait_for_dialog("Edit a.py")
    # Requests are answered in order, so the preview has arrived once this reply has.
    editor.type_text("@a", editor.prompt)
    assert editor.get_completions()
    assert editor.preview is None


def test_the_key_steps_through_a_batch_before_it_approves(latest_codex_env, editor):
    for name in ("a.py", "b.py", "c.py"):
        latest_codex_env.write_file(name, SOURCE)
    propose_changes(latest_codex_env, editor, EDIT, {"path": "b.py", "to": "d.py"}, {"path": "c.py", "delete": True})
    wait_for_preview(editor, "a.py (proposed)")
    assert editor.press_keys("primary+shift+y")
    assert editor.get_text(wait_for_preview(editor, "b.py (proposed)")) == "◆ Move b.py to d.py\n-b.py\n+d.py\n"
    assert editor.press_keys("primary+shift+y")
    assert "3 of 3" in editor.get_phantom_text(wait_for_preview(editor, "c.py (proposed)"))
    editor.run_palette_command("Reject Proposed File")
    assert editor.press_keys("primary+shift+y")
    editor.wait_for_turn_end("Changed 2 files")
    assert set(latest_codex_env.read_project_files()) == {"a.py", "c.py", "d.py"}


@pytest.mark.parametrize(("second_path", "is_approved"), [("b.py", True), ("AGENTS.md", False)])
def test_the_key_for_a_grant_skips_no_protected_file(latest_codex_env, editor, second_path, is_approved):
    latest_codex_env.write_file("a.py", SOURCE)
    editor.start_chat()
    queue_changes(latest_codex_env, EDIT, {"path": second_path, "content": "x\n"})
    editor.send_message("go")
    wait_for_preview(editor, "a.py (proposed)")
    with editor.record_actions() as actions:
        editor.press_keys("primary+k primary+h")
    assert ("decide" in actions) == is_approved
    if not is_approved:
        editor.click_link(editor.preview, "Approve")
    editor.wait_for_turn_end("Changed 2 files")


def test_a_change_in_a_minified_line_is_shown_as_an_excerpt(latest_codex_env, editor):
    latest_codex_env.write_file("a.js", "a();" * 85_000 + "limit=1;" + "b();" * 85_000 + "\n")
    propose_changes(latest_codex_env, editor, create_edit("a.js", ("limit=1", "limit=2")))
    text = editor.get_text(wait_for_preview(editor, "a.js (proposed)"))
    assert "+[… 339946 bytes unchanged …]" in text
    assert "limit=2" in text
    assert max(len(text), len(editor.dialog)) < 500
    editor.approve_dialog()
    editor.wait_for_turn_end("Changed 1 file")


def test_invisible_characters_are_spelled_out_in_the_diff(latest_codex_env, editor):
    propose_changes(latest_codex_env, editor, {"path": "a.py", "content": "safe\u202e\rrm\n"})
    assert "+safe\\u{202e}" in editor.get_text(wait_for_preview(editor, "a.py (proposed)"))
    editor.press_keys("primary+shift+x")
    editor.wait_for_turn_end("Done.")


def test_a_command_that_overflows_the_panel_is_shown_in_a_tab(latest_codex_env, editor):
    command = "true\n" * 20 + "echo last"
    latest_codex_env.model.queue_replies(make_call_response("run", command=command), make_text_response("Done."))
    editor.start_chat()
    editor.send_message("go")
    assert "$ echo last" in get_visible_text(wait_for_preview(editor, "echo: request"))
    editor.approve_dialog()
    editor.wait_for_turn_end("Done.")


def test_a_restart_closes_the_tab_of_a_lost_approval(latest_codex_env, editor):
    latest_codex_env.write_file("a.py", SOURCE)
    propose_changes(latest_codex_env, editor, EDIT)
    wait_for_preview(editor, "a.py (proposed)")
    latest_codex_env.model.fallback_reply = make_text_response("Interrupted.")
    editor.restart_with_hot_exit()
    assert editor.preview is None
