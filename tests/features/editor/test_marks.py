"""The marks in the user's files, and reviews that stay current."""

import sys

import pytest

from features.editor.helpers import SOURCE, create_edit, queue_changes

REPLACEMENTS = [
    ("value_10 = 10", "value_10 = '界'"),
    ("value_50 = 50\n", ""),
    ("value_90 = 90\n", "value_90 = 90\nnew\n"),
]
BUTTONS = " [Keep] [Revert] [Comment]"


@pytest.fixture
def view(latest_codex_env, editor):
    """The view of a.py, after a turn has made three hunks in it and in the closed file b.py."""
    latest_codex_env.write_file("b.py", SOURCE)
    view = editor.open_file(latest_codex_env.write_file("a.py", SOURCE))
    latest_codex_env.set_setting("local_tools.auto_approve", ["read", "write"])
    queue_changes(latest_codex_env, create_edit("a.py", *REPLACEMENTS), create_edit("b.py", *REPLACEMENTS))
    editor.start_chat()
    editor.run_turn("go", "Changed 2 files")
    wait_for_marks(editor, view, 3)
    editor.window.focus_view(view)
    return view


def wait_for_marks(editor, view, mark_count):
    editor.wait_until(lambda: len(editor.get_annotations(view)) == mark_count)
    return editor.get_annotations(view)


def open_review(editor):
    editor.click_link(editor.transcript_view, "Review")
    return editor.wait_until(lambda: "changes of" in (view := editor.window.active_view()).name() and view)


def test_each_hunk_is_marked_and_can_be_kept_or_reverted(latest_codex_env, editor, view):
    assert editor.get_annotations(view) == [
        ("value_10 = '界'\n", "+1 −1" + BUTTONS),
        ("", "+0 −1" + BUTTONS),
        ("new\n", "+1 −0" + BUTTONS),
    ]
    assert editor.hover_over_gutter(view, view.text_point(10, 0)) == "-value_10 = 10\n"
    assert editor.hover_over_gutter(view, view.text_point(11, 0)) is None
    editor.click_link(view, "Revert", index=1)
    wait_for_marks(editor, view, 2)
    editor.click_link(view, "Keep")
    assert wait_for_marks(editor, view, 1)[0][0] == "new\n"
    assert "value_10 = '界'" in latest_codex_env.read_file("a.py")
    assert "value_50 = 50" in latest_codex_env.read_file("a.py")


def test_marks_follow_typing_a_reload_and_a_file_that_opens_later(latest_codex_env, editor, view):
    editor.type_text("mine\n", view, at=0)
    assert editor.get_annotations(view)[2][0] == "new\n"
    other_view = editor.open_file(latest_codex_env.project / "b.py")
    wait_for_marks(editor, other_view, 3)
    latest_codex_env.write_file("b.py", SOURCE)
    editor.reload_changed_files()
    wait_for_marks(editor, other_view, 0)
    editor.window.focus_view(view)
    editor.click_link(view, "Revert", index=2)
    wait_for_marks(editor, view, 2)
    assert editor.get_text(view).startswith("mine\n")
    assert "new\n" not in editor.get_text(view)


def test_a_keystroke_makes_the_same_calls_with_and_without_marks(editor, view):
    def count_calls():
        editor.app.calls.clear()
        editor.type_text("x", view)
        return dict(editor.app.calls)

    calls_with_marks = count_calls()
    editor.run_palette_command("Keep All")
    wait_for_marks(editor, view, 0)
    assert count_calls() == calls_with_marks


def test_the_palette_works_in_the_file(latest_codex_env, editor, view):
    editor.run_palette_command("Keep Hunk")
    assert "marked line" in editor.window._state.messages[-1]
    editor.run_palette_command("Next Hunk")
    assert view.rowcol(view.sel()[0].b) == (10, 0)
    editor.run_palette_command("Keep Hunk")
    wait_for_marks(editor, view, 2)
    editor.run_palette_command("Revert File")
    wait_for_marks(editor, view, 0)
    assert latest_codex_env.read_file("a.py") == SOURCE.replace(*REPLACEMENTS[0])
    assert "new\n" in latest_codex_env.read_file("b.py")


def test_a_comment_goes_to_the_prompt_with_its_lines(editor, view):
    editor.click_link(view, "Comment", index=2)
    editor.answer_input_panel("Why this?")
    review = open_review(editor)
    for key in "Nc":
        assert editor.press_keys(key)
    editor.answer_input_panel("And this?")
    assert "4 of 6" in editor.get_phantom_text(review)
    assert editor.get_text(editor.prompt) == "@a.py#L91 Why this?\n@b.py#L11 And this?\n"


def test_an_open_review_follows_an_undo_and_has_one_tab(latest_codex_env, editor, view):
    review = open_review(editor)
    editor.click_link(view, "Keep")
    editor.wait_until(lambda: "of 5" in editor.get_phantom_text(review))
    editor.window.focus_view(editor.prompt)
    assert editor.press_keys("primary+k primary+r")
    editor.wait_until(lambda: editor.window.active_view() == review)
    editor.click_link(editor.transcript_view, "Undo")
    editor.wait_until(lambda: "Nothing is left" in editor.get_text(review))
    assert latest_codex_env.read_file("b.py") == SOURCE
    editor.wait_until(lambda: not editor.get_phantom_text(editor.transcript_view))


def test_closing_the_chat_or_unloading_erases_the_marks(editor, view):
    editor.reload_plugin()
    assert not view._state.regions
    editor.run_palette_command("Start Chat")
    wait_for_marks(editor, view, 3)
    editor.prompt.close()
    assert not view._state.regions


def test_k_moves_up_for_a_user_of_vim_keys(editor, view, monkeypatch):
    monkeypatch.setitem(sys.modules, "NeoVintageous.plugin", sys)
    review = open_review(editor)
    assert review.settings().get("is_widget")
    for key, position in [("j", "2 of 6"), ("k", "1 of 6"), ("y", "1 of 5")]:
        assert editor.press_keys(key)
        editor.wait_until(lambda position=position: editor.get_phantom_text(review).startswith(position))
