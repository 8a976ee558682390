"""Review, undo and rewind in the editor."""

from harness.model import make_call_response, make_text_response

from features.history.helpers import make_rewrite_call, run_checked
from features.workers.helpers import commit_all

OLD_TEXT = "old\n" + "same\n" * 10 + "old\n"
NEW_TEXT = OLD_TEXT.replace("old", "new")


def edit_files(environment, editor, *names):
    """Runs a turn that makes two equal hunks in each of the files `names`."""
    for name in names:
        environment.write_file(name, OLD_TEXT)
    environment.set_setting("local_tools.auto_approve", ["write"])
    calls = [make_rewrite_call(name, OLD_TEXT, NEW_TEXT) for name in names]
    environment.model.queue_replies(*calls, make_text_response("Done."))
    editor.start_chat()
    editor.run_turn("go", f"Changed {len(names)} file")


def open_review(editor):
    editor.run_palette_command("Review Changes")
    return editor.wait_until(lambda: (view := editor.window.active_view()) and "changes of" in view.name() and view)


def wait_for_position(editor, review, position):
    editor.wait_until(lambda: editor.get_phantom_text(review).startswith(position))


def test_files_and_everything_are_kept_and_reverted(latest_codex_env, editor):
    edit_files(latest_codex_env, editor, "a", "b", "c", "d")
    review = open_review(editor)
    for key, position in [("K", "1 of 6"), ("R", "1 of 4"), ("u", "1 of 6"), ("k", "1 of 5")]:
        assert editor.press_keys(key)
        wait_for_position(editor, review, position)
    editor.run_palette_command("Revert All")
    editor.wait_until(lambda: "Nothing is left" in editor.get_text(review))
    expected = [NEW_TEXT, OLD_TEXT.replace("old", "new", 1), OLD_TEXT, OLD_TEXT]
    assert [latest_codex_env.read_file(name) for name in "abcd"] == expected

    editor.run_palette_command("Undo Revert")
    editor.wait_until(lambda: "Undid the revert of the changes to 3 files" in editor.transcript)
    editor.restart_with_hot_exit()
    review = open_review(editor)
    wait_for_position(editor, review, "1 of 5")
    editor.run_palette_command("Keep All")
    editor.wait_until(lambda: "Nothing is left" in editor.get_text(review))
    assert [latest_codex_env.read_file(name) for name in "abcd"] == [NEW_TEXT] * 4


def test_a_commit_empties_the_review_and_makes_undo_ask(latest_codex_env, editor):
    edit_files(latest_codex_env, editor, "a")
    commit_all(latest_codex_env)
    assert "Nothing is left" in editor.get_text(open_review(editor))
    editor.run_palette_command("Undo Turn Past Conflicts")
    editor.wait_for_dialog("HEAD in app has changed")
    editor.run_palette_command("Stop")
    editor.wait_until(lambda: "No file was changed" in editor.transcript and not editor.dialog)
    assert latest_codex_env.read_file("a") == NEW_TEXT


def test_an_undo_asks_again_if_its_result_changed_during_the_dialog(latest_codex_env, editor):
    edit_files(latest_codex_env, editor, "a", "b", "c")
    latest_codex_env.write_file("a", "mine\n")
    editor.run_palette_command("Undo Turn")
    assert "a was edited since" in editor.wait_for_dialog("Undo the changes to 2 files anyway?")
    latest_codex_env.write_file("b", "mine\n")
    editor.approve_dialog()
    editor.wait_for_dialog("Undo the changes to 1 file anyway?")
    assert latest_codex_env.read_file("c") == NEW_TEXT
    editor.approve_dialog()
    editor.wait_until(lambda: "Undid" in editor.transcript)
    assert [latest_codex_env.read_file(name) for name in "abc"] == ["mine\n", "mine\n", OLD_TEXT]


def test_a_rewind_to_a_steer_undoes_only_the_changes_after_it(pi, editor):
    pi.model.queue_replies(
        make_call_response("create", path="before", content=""),
        make_call_response("create", path="after", content=""),
        make_text_response("Done."),
    )
    editor.start_chat()
    editor.send_message("first")
    editor.wait_for_dialog("before")
    editor.send_message("steer")
    editor.wait_until(lambda: "Steering: steer" in editor.get_phantom_text(editor.prompt))
    editor.approve_dialog()
    editor.wait_for_dialog("after")
    editor.approve_dialog()
    editor.wait_for_turn_end("Changed 2 files")
    editor.run_palette_command("Rewind")
    editor.select_item("steer")
    editor.select_item("Undo the file changes")
    editor.wait_until(lambda: "Undid" in editor.transcript)
    assert pi.read_project_files() == {"before": b""}


def test_a_chat_keeps_a_root_that_is_unmounted_when_the_editor_starts(latest_codex_env, editor):
    edit_files(latest_codex_env, editor, "a")
    unmounted = latest_codex_env.project.rename(latest_codex_env.home / "unmounted")
    editor.restart_with_hot_exit()
    latest_codex_env.model.queue_replies(make_call_response("read", path="root-1:a"), make_text_response("Gone."))
    editor.run_turn("read it", "Gone.")
    assert "root-1 is unavailable" in latest_codex_env.model.last_request.results[-1]

    unmounted.rename(latest_codex_env.project)
    assert run_checked(latest_codex_env, "sessions").endswith("go\n")
    editor.run_palette_command("Undo Turn")
    editor.wait_until(lambda: "Undid" in editor.transcript)
    assert latest_codex_env.read_file("a") == OLD_TEXT
