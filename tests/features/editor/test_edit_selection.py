"""`echo: Edit Selection`."""

from harness.model import make_text_response

from features.editor.helpers import SOURCE, create_edit, queue_changes, wait_for_preview

EDIT = create_edit("a.py", ("value_3 = 3", "value_3 = <3>"))


def edit_selection(editor, path):
    view = editor.open_file(path)
    editor.select_region(view, view.text_point(2, 0), view.text_point(4, 0))
    editor.run_palette_command("Edit Selection")
    editor.answer_palette_input("quote it")
    return view


def test_the_change_is_shown_in_place_and_is_an_ordinary_turn(agent, editor):
    queue_changes(agent, EDIT)
    view = edit_selection(editor, agent.write_file("a.py", SOURCE))
    assert editor.get_annotations(view) == [("value_2 = 2\nvalue_3 = 3\n", "echo is editing… [Stop]")]
    assert "-value_3 = 3\n+value_3 = <3>\n" in editor.wait_until(lambda: editor.get_phantom_text(view))
    assert editor.get_text(view) == SOURCE
    editor.type_text("typed\n", view)
    assert editor.press_keys("primary+shift+y")
    editor.wait_until(lambda: [label[:5] for _, label in editor.get_annotations(view)] == ["+1 −1"])
    assert editor.get_text(view) == SOURCE.replace("= 3\n", "= <3>\n") + "typed\n"
    assert editor.window.num_groups() == 1
    assert editor.window.views() == [view]
    assert editor.window.active_panel() is None
    assert not editor.get_phantom_text(view)
    assert "Selected: root-1:a.py#L3-L4" in agent.model.requests[0].prompts[-1]

    editor.run_palette_command("Undo Turn")
    editor.wait_until(lambda: editor.get_text(view) == SOURCE + "typed\n")


def test_a_rejection_changes_nothing_and_shows_the_answer(latest_codex_env, editor):
    queue_changes(latest_codex_env, EDIT)
    view = edit_selection(editor, latest_codex_env.write_file("a.py", SOURCE))
    editor.click_link(view, "Reject")
    editor.wait_for_dialog("Done.")
    assert editor.get_text(view) == SOURCE
    assert not editor.get_annotations(view)


def test_a_change_that_is_scrolled_away_is_shown_before_it_is_approved(latest_codex_env, editor):
    queue_changes(latest_codex_env, EDIT)
    view = edit_selection(editor, latest_codex_env.write_file("a.py", SOURCE))
    editor.wait_until(lambda: editor.get_phantom_text(view))
    view.show(view.size())
    assert editor.press_keys("primary+shift+y")
    wait_for_preview(editor, "a.py (proposed)")
    assert editor.get_text(view) == SOURCE
    editor.approve_dialog()
    editor.wait_until(
        lambda: "+1 −1" in str(editor.get_annotations(view)) and "editing" not in str(editor.get_annotations(view))
    )


def test_a_denied_file_is_refused_and_start_chat_still_opens_a_column(latest_codex_env, editor):
    view = edit_selection(editor, latest_codex_env.write_file(".env", SOURCE))
    editor.wait_for_dialog("outside the workspace or denied")
    assert not editor.get_annotations(view)
    assert not latest_codex_env.model.requests
    editor.start_chat()
    assert editor.transcript == ""


def test_it_is_stopped_by_a_key_in_the_file(latest_codex_env, editor):
    barrier = latest_codex_env.model.create_barrier()
    latest_codex_env.model.queue_replies(make_text_response("Thinking", barrier))
    view = edit_selection(editor, latest_codex_env.write_file("a.py", SOURCE))
    editor.wait_until(
        lambda: barrier.reached.is_set() and view._state.statuses.get("echo_activity") == "echo is working…"
    )
    assert not editor.press_keys("primary+.")
    assert editor.press_keys("primary+k primary+s")
    editor.wait_for_dialog("Stopped.")
    assert not editor.press_keys("primary+k primary+s")
