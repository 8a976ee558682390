"""The prompt, the transcript and the dialog in the headless editor, with real Codex behind it."""

import os

import pytest
from harness.model import make_call_response, make_text_response
from headless import sublime


@pytest.mark.unix
def test_references_are_rewritten_to_workspace_paths(latest_codex_env, editor):
    for name in ("src/main.py", "a.py", "my notes.md", ".env"):
        latest_codex_env.write_file(name, "")
    os.symlink(".env", latest_codex_env.project / "notes.txt")
    root = latest_codex_env.project
    unavailable = "@unavailable-local-path"
    cases = {
        "@src/main.py#L20": "@root-1:src/main.py#L20",
        f"@{root}/src/main.py#L20-L30,": "@root-1:src/main.py#L20-L30,",
        f"(@{root}/a.py)": "(@root-1:a.py)",
        f"看一下@{root}/a.py的内容。": "看一下@root-1:a.py的内容。",
        f"@src/ and @a.py. @{root} @{root}/new.py": "@root-1:src and @root-1:a.py. @root-1:. @root-1:new.py",
        f'@"my notes.md"#L1 @{root}/my notes.md too': '@"root-1:my notes.md"#L1 @"root-1:my notes.md" too',
        "@/outside/x#L1 @../x @~/x, @.env @notes.txt @C:\\x @root-9:a": " ".join(
            [unavailable] * 2 + [unavailable + ","] + [unavailable] * 4
        ),
        **{
            unchanged: unchanged
            for unchanged in (
                "@dataclass @types/node me@example.com me@a.py @src.fixture @ a @@",
                "from '@/components/x'",
            )
        },
    }
    latest_codex_env.model.queue_replies(make_text_response("Done."))
    editor.start_chat()
    editor.run_turn("\n".join(cases), "Done.")
    assert latest_codex_env.model.last_request.prompts[0].split("\n") == list(cases.values())


def test_completion_offers_open_files_first_and_no_denied_ones(latest_codex_env, editor):
    for name in ("src/notes.py", "my notes.md", "notes.pem"):
        latest_codex_env.write_file(name, "")
    editor.open_file(latest_codex_env.write_file("deep/er/annotates.py", ""))
    editor.start_chat()
    editor.type_text("看@notes")
    first, *others = editor.get_completions()
    assert first == "看@deep/er/annotates.py"
    assert sorted(others) == ['看@"my notes.md"', "看@src/notes.py"]


def test_menus_insert_references_into_the_prompt(latest_codex_env, editor):
    view = editor.open_file(latest_codex_env.write_file("src/a.py", "one\ntwo\nthree\n"))
    editor.select_region(view, 4, 14)
    editor.run_menu_command("Context")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == "@src/a.py#L2-L3 ")
    editor.run_menu_command("Side Bar", paths=[str(latest_codex_env.project / "src")])
    editor.run_menu_command("Tab Context", group=0, index=0)
    editor.wait_until(lambda: editor.get_text(editor.prompt) == "@src/a.py#L2-L3 @src @src/a.py ")


def test_attachments_omit_denied_files_and_local_paths(latest_codex_env, editor):
    latest_codex_env.write_file("src/a.py", "one\ntwo\nthree\n")
    editor.start_chat()
    (latest_codex_env.home / "draft.txt").write_text("outside text")
    for path in (latest_codex_env.write_file(".env", "KEY=1"), latest_codex_env.home / "draft.txt"):
        editor.open_file(path)
        editor.run_palette_command("Ask About Selection")
    editor.type_text(
        f"{latest_codex_env.project}/src/a.py:2: error in {latest_codex_env.home}/lib",
        editor.window.create_output_panel("exec"),
    )
    editor.run_palette_command("Attach Build Output")
    editor.wait_until(lambda: "Attached: draft.txt#L1, build output" in editor.get_phantom_text(editor.prompt))
    latest_codex_env.model.queue_replies(make_text_response("Done."))
    editor.run_turn("why?", "Done.")
    request_text = latest_codex_env.model.last_request.text
    assert "outside text" in request_text
    assert "root-1:src/a.py:2: error in ~/lib" in request_text
    assert "KEY=1" not in request_text
    assert str(latest_codex_env.directory) not in request_text
    assert ".env is outside the workspace or on the deny list" in editor.transcript


def test_prompt_history_restores_the_typed_text_without_its_attachments(latest_codex_env, editor):
    latest_codex_env.write_file("src/a.py", "one\ntwo\nthree\n")
    latest_codex_env.model.queue_replies(make_text_response("Done."))
    editor.start_chat()
    editor.type_text("an error", editor.window.create_output_panel("exec"))
    editor.run_palette_command("Attach Build Output")
    editor.wait_until(lambda: "Attached: build output" in editor.get_phantom_text(editor.prompt))
    editor.run_turn("@src/a.py#L2-L3 why?", "Done.")
    assert editor.press_keys("primary+up")
    editor.select_item("@src/a.py#L2-L3")
    assert editor.get_text(editor.prompt).endswith("why?")


def test_a_dialog_is_indicated_without_taking_focus_or_keys_from_a_file(latest_codex_env, editor):
    view = editor.open_file(latest_codex_env.write_file("other.txt", ""))
    latest_codex_env.model.queue_replies(
        make_call_response("create", path="a", content=""), make_text_response("Done.")
    )
    editor.start_chat()
    editor.send_message("go")
    editor.window.focus_view(view)
    editor.wait_for_dialog()
    assert editor.window.active_view() == view
    assert "waiting for you" in view._state.statuses["echo_activity"]
    assert editor.transcript_view.name().startswith("●")
    assert not editor.press_keys("enter")
    assert not editor.press_keys("primary+enter")
    editor.run_palette_command("Approve")
    editor.wait_for_turn_end("Changed 1 file")
    assert view._state.statuses["echo_activity"] == "• echo is done"
    assert editor.transcript_view.name().startswith("• ")
    editor.window.focus_view(editor.prompt)
    editor.window.focus_view(view)
    assert "echo_activity" not in view._state.statuses
    assert editor.transcript_view.name().startswith("echo")


def test_approve_shows_a_hidden_dialog_instead_of_answering_it(latest_codex_env, editor):
    editor.start_chat()
    view = editor.open_file(latest_codex_env.write_file("other.txt", ""))
    latest_codex_env.model.queue_replies(
        make_call_response("create", path="a", content=""), make_text_response("Done.")
    )
    editor.send_message("go")
    editor.window.focus_view(view)
    editor.wait_for_dialog()
    editor.window.run_command("hide_panel")
    editor.run_palette_command("Approve")
    assert "Create a" in editor.dialog
    assert "a" not in latest_codex_env.read_project_files()
    # Cancelling the input panel for a rejection note must leave the dialog answerable.
    editor.press_keys("primary+shift+e")
    editor.answer_input_panel(None)
    editor.run_palette_command("Approve")
    editor.wait_for_turn_end("Changed 1 file")


def test_allow_edits_for_this_turn_expires_with_the_turn(latest_codex_env, editor):
    latest_codex_env.model.queue_replies(
        make_call_response("create", path="a", content=""),
        make_call_response("create", path="b", content=""),
        make_text_response("Done."),
        make_call_response("create", path="c", content=""),
    )
    editor.start_chat()
    editor.send_message("go")
    editor.wait_for_dialog()
    editor.run_palette_command("Allow Edits for This Turn")
    editor.wait_for_turn_end("Changed 2 files")
    assert "allowed" not in editor.status
    editor.send_message("more")
    editor.wait_for_dialog("Create c")


def test_a_queued_message_can_be_edited(latest_codex_env, editor):
    barrier = latest_codex_env.model.create_barrier()
    latest_codex_env.model.queue_replies(make_text_response("One", barrier, "."), make_text_response("Two."))
    editor.start_chat()
    editor.send_message("first")
    editor.send_message("secnd", "primary+shift+enter")
    editor.wait_until(lambda: "Queued" in editor.get_phantom_text(editor.prompt))
    editor.run_palette_command("Edit Queued Message")
    editor.select_item("secnd")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == "secnd")
    editor.type_text("o", editor.prompt, at=3)
    editor.run_palette_command("Queue Message")
    barrier.open()
    editor.wait_for_turn_end("Two.")
    assert latest_codex_env.model.last_request.prompts == ["first", "second"]


def stream_3000_lines(environment, editor):
    """Streams 3,000 lines into a new chat, and returns the barrier that blocks the rest of the answer."""
    barrier = environment.model.create_barrier()
    environment.model.queue_replies(make_text_response(*["word\n"] * 3000, barrier, "the end"))
    editor.start_chat()
    editor.app.calls.clear()
    editor.send_message("go")
    editor.wait_until(lambda: editor.transcript.count("word") == 3000)
    return barrier


def test_streamed_text_is_inserted_in_batches(latest_codex_env, editor):
    stream_3000_lines(latest_codex_env, editor)
    assert editor.app.calls["View.insert"] < 600


def test_the_transcript_autoscrolls_only_while_its_end_is_visible(latest_codex_env, editor):
    barrier = stream_3000_lines(latest_codex_env, editor)
    state = editor.transcript_view._state
    assert state.visible_end == len(editor.transcript)
    state.visible_end = 10
    barrier.open()
    editor.wait_for_turn_end("the end")
    assert state.visible_end == 10


def test_tabs_reach_the_transcript_even_if_it_is_set_to_indent_with_spaces(latest_codex_env, editor):
    latest_codex_env.model.queue_replies(make_text_response("```\n\tcode\n```\nDone."))
    editor.start_chat()
    editor.transcript_view.settings().set("translate_tabs_to_spaces", True)
    editor.run_turn("go", "Done.")
    assert "\n\tcode\n" in editor.transcript


@pytest.mark.unix
def test_markup_and_escapes_stay_text(latest_codex_env, editor):
    link = '<a href="subl:exec {&quot;cmd&quot;:1}">x</a> & \x1b[31m'
    barrier = latest_codex_env.model.create_barrier()
    latest_codex_env.model.queue_replies(
        make_call_response("create", path="<b>\x1b&.txt", content=link),
        make_text_response(link, barrier, "\n```py\nopen"),
    )
    editor.start_chat()
    editor.send_message("go")
    assert editor.approve_dialog().startswith("◆ Create <b>\\u{1b}&.txt\n")
    editor.wait_until(barrier.reached.is_set)
    editor.send_message(link, "primary+shift+enter")
    editor.wait_until(lambda: 'Queued: <a href="subl:exec' in editor.get_phantom_text(editor.prompt))
    editor.click_link(editor.prompt, "Edit")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == link)
    barrier.open()
    editor.wait_for_turn_end("Changed 1 file")
    assert "\x1b" not in editor.transcript
    assert '<a href="subl:exec' in editor.transcript
    assert "open\n```\n\n◆" in editor.transcript


def test_a_huge_paste_is_refused_and_kept(latest_codex_env, editor):
    paste = "x" * 10_000_000
    editor.start_chat()
    editor.send_message(paste)
    editor.wait_until(lambda: "the limit is 1000000" in editor.transcript and editor.prompt.size())
    assert editor.get_text(editor.prompt) == paste


def test_invalid_settings_are_reported_and_the_prompt_is_kept(latest_codex_env, editor):
    valid_settings = latest_codex_env.settings_file.read_text()
    latest_codex_env.settings_file.write_text('{\n"local_tools": {"always_confirm": "write"}}')
    latest_codex_env.model.queue_replies(make_text_response("Hello."))
    editor.run_palette_command("Start Chat")
    editor.send_message("hi")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == "hi")
    assert "local_tools.always_confirm" in editor.transcript
    assert str(latest_codex_env.settings_file) in editor.transcript
    latest_codex_env.settings_file.write_text(valid_settings)
    editor.run_turn("", "Hello.")


def test_project_settings_cannot_set_policy_or_mark_a_file_as_a_chat(latest_codex_env, editor):
    editor.window._state.project["settings"] = {
        "echo_role": "prompt",
        "echo_pair": "x",
        "local_tools": {"auto_approve": ["create"]},
    }
    editor.open_file(latest_codex_env.write_file("a.txt", "text"))
    editor.reload_plugin()
    assert not editor.press_keys("primary+enter")
    latest_codex_env.model.queue_replies(make_call_response("create", path="b", content=""))
    editor.start_chat()
    editor.send_message("go")
    editor.wait_for_dialog("Create b")


def test_a_key_binding_context_can_match_views_outside_a_chat(environment, editor):
    file = editor.open_file(environment.write_file("a.txt", ""))
    editor.start_chat()
    query = ("echo", sublime.QueryOperator.NOT_EQUAL, "chat", False)
    assert [editor.host.emit_event("on_query_context", view, *query) for view in (file, editor.prompt)] == [True, False]


def test_a_window_without_roots_offers_to_share_the_files_directory(latest_codex_env, editor):
    editor.window = editor.create_window([])
    editor.open_file(latest_codex_env.write_file("sub/a.txt", ""))
    latest_codex_env.model.queue_replies(
        make_call_response("list"), make_text_response("One."), make_call_response("list"), make_text_response("Two.")
    )
    editor.start_chat()
    editor.run_turn("first", "One.")
    assert "No folder is shared" in latest_codex_env.model.last_request.results[0]
    assert "a.txt" not in latest_codex_env.model.last_request.text
    editor.click_link(editor.prompt, "Share this file's folder")
    editor.run_turn("second", "Two.")
    assert latest_codex_env.model.last_request.results[1] == "root-1:.\n a.txt\n"
    assert "No folder" not in editor.get_phantom_text(editor.prompt)


def test_the_transcript_still_autoscrolls_after_a_dialog(latest_codex_env, editor):
    latest_codex_env.model.queue_replies(
        make_call_response("create", path="a", content=""), make_text_response("Done.")
    )
    editor.start_chat()
    editor.send_message("go")
    editor.approve_dialog()
    editor.wait_for_turn_end("Changed 1 file")
    assert editor.transcript_view._state.visible_end == len(editor.transcript)
