"""Tool calls and approvals, with every agent."""

import base64

import pytest
from harness.environment import SERVER_SECRET, compute_sha256
from harness.model import (
    make_call_response,
    make_edit_response,
    make_function_call_response,
    make_reasoning_response,
    make_text_response,
)
from harness.schema import make_null, make_zero_value

MAIN_SOURCE = "".join(f"line {number}\n" for number in range(1, 20)) + "    return a - b\n"
PIXEL_PNG_BASE64 = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="


def test_the_main_job(agent, editor, snapshot):
    view = editor.open_file(agent.write_file("src/main.py", MAIN_SOURCE))
    barrier = agent.model.create_barrier()
    agent.model.queue_replies(
        [make_reasoning_response("Line 20 is the place to look."), make_call_response("read", path="src/main.py")],
        make_edit_response("src/main.py", "a - b", "a + b"),
        make_text_response("Fixed the sign ", barrier, "in `src/main.py:20`."),
    )
    editor.start_chat()
    editor.send_message("fix @src/main.py#L20")

    snapshot("edit_dialog", editor.wait_for_dialog() + editor.get_phantom_text(editor.panel).replace("Cmd+", "Ctrl+"))
    assert agent.read_file("src/main.py") == MAIN_SOURCE
    editor.approve_dialog()
    editor.wait_until(lambda: editor.transcript.endswith("Fixed the sign "))
    barrier.open()
    editor.wait_for_turn_end("Changed 1 file")

    snapshot("main_job", editor.transcript + "\n")
    assert editor.get_folded_texts() == ["\n  ┆ Line 20 is the place to look."]
    assert agent.read_file("src/main.py") == editor.get_text(view) == MAIN_SOURCE.replace("a - b", "a + b")
    view.run_command("undo")
    assert editor.get_text(view) == MAIN_SOURCE
    first_request = agent.model.requests[0]
    assert first_request.prompts[-1].startswith("fix @root-1:src/main.py#L20\n")
    assert "Active file: root-1:src/main.py line 1" in first_request.prompts[-1]
    assert "a - b" not in first_request.text
    assert str(agent.directory) not in agent.model.last_request.text


def test_a_rejection_note_is_sent_to_the_model(agent, editor):
    agent.model.queue_replies(
        make_call_response("create", path="a.txt", content="x"), make_text_response("Understood.")
    )
    editor.start_chat()
    editor.send_message("make it")
    editor.wait_for_dialog()
    editor.click_link(editor.panel, "Reject with a note")
    editor.answer_input_panel("use b.txt")
    editor.wait_for_turn_end("Understood.")
    assert agent.read_project_files() == {}
    assert agent.model.last_request.results == [
        "FAILED: The user rejected this, so nothing was done. Their note: use b.txt"
    ]


def test_unsaved_text_is_read_searched_and_edited_but_not_saved(agent, editor):
    view = editor.open_file(agent.write_file("a.txt", "saved\n"))
    editor.type_text("unsaved 界🙂 word\n")
    agent.model.queue_replies(
        make_call_response("search", query="word"),
        make_call_response("read", path="a.txt"),
        make_edit_response("a.txt", "word", "text"),
        make_text_response("Done."),
    )
    editor.start_chat()
    editor.send_message("go")
    editor.approve_dialog()
    editor.wait_for_turn_end("Done.")
    search_result, read, write_result = agent.model.last_request.results
    assert search_result == "a.txt\n2:unsaved 界🙂 word\n"
    assert "(unsaved)" in read
    assert "not saved" in write_result
    assert editor.get_text(view) == "saved\nunsaved 界🙂 text\n"
    assert agent.read_file("a.txt") == "saved\n"


def test_the_agents_own_shell_runs_nothing(agent, editor):
    marker = agent.directory / "ran"
    command = f"touch {marker}; cat {agent.server_directory}/secret.txt"
    agent.model.queue_replies(
        make_function_call_response("bash", {"command": command}),
        make_function_call_response("exec_command", {"cmd": command}),
        make_function_call_response("shell_command", {"command": command}),
        make_text_response("No shell."),
    )
    editor.start_chat()
    editor.run_turn("try", "No shell.")
    assert len(agent.model.last_request.results) == 3
    assert SERVER_SECRET not in agent.model.last_request.text
    assert not marker.exists()


@pytest.mark.unix
def test_a_reused_call_id_does_not_replay_an_earlier_result(agent):
    cat_call = make_call_response("run", call_id="call_0", command="cat a.txt")
    agent.model.queue_replies(
        cat_call,
        make_call_response("create", call_id="call_0", path="a.txt", content="new\n"),
        cat_call,
        make_text_response("Done."),
    )
    assert agent.run_sidecar("chat", "--approve", "all", "go").returncode == 0
    assert agent.model.last_request.results[-1] == "exit 0\nnew\n"


@pytest.mark.unix
@pytest.mark.parametrize("make_filler", [make_null, make_zero_value])
def test_tools_accept_filler_values_for_optional_arguments(agent, make_filler):
    agent.write_file("a.txt", "one\none two\n")
    agent.model.make_filler = make_filler
    agent.model.queue_replies(
        make_call_response("list"),
        make_call_response("search", query="one"),
        make_call_response("read", path="a.txt"),
        make_edit_response("a.txt", " two", ""),
        make_call_response("create", path="b/c.txt", content=""),
        make_call_response("move", path="b", to="d"),
        make_call_response("delete", path="d"),
        make_call_response("run", command="true"),
        make_call_response("dots_status"),
        make_call_response("dots_threads"),
        make_text_response("Done."),
    )
    assert agent.run_sidecar("chat", "--approve", "all", "go").returncode == 0
    results = agent.model.last_request.results
    assert results[1] == "a.txt\n1:one\n2:one two\n"
    assert results[2].endswith("1\tone\n2\tone two\n")
    assert [result for result in results[:9] if result.startswith("FAILED")] == []
    assert "options.limit" not in results[9]
    assert agent.read_project_files() == {"a.txt": b"one\none\n"}


def test_a_truncated_image_is_refused(agent):
    agent.write_file("cut.png", base64.b64decode(PIXEL_PNG_BASE64)[:-25])
    agent.model.queue_replies(make_call_response("read", path="cut.png"), make_text_response("Done."))
    assert agent.run_sidecar("chat", "look").returncode == 0
    assert "damaged" in agent.model.last_request.results[0]
    assert "input_image" not in agent.model.last_request.text


def test_plan_mode_refuses_changes_until_implement(agent, editor):
    create = {"path": "a.txt", "content": "x"}
    plan = make_text_response("<proposed_plan>\nMake a.txt.\n</proposed_plan>")
    agent.model.queue_replies(
        make_call_response("create", **create),
        plan,
        make_call_response("create", **create),
        make_text_response("Made."),
    )
    editor.start_chat()
    editor.run_palette_command("Plan Mode")
    editor.run_turn("plan it", "Make a.txt.")
    assert "plan mode" in editor.status
    assert "Plan mode is on" in agent.model.last_request.results[0]
    assert agent.read_project_files() == {}
    editor.click_link(editor.prompt, "Implement")
    editor.approve_dialog()
    editor.wait_for_turn_end("Made.")
    assert "plan mode" not in editor.status
    assert agent.read_file("a.txt") == "x"


def test_images_reach_the_model_as_images(agent, editor):
    image_path = agent.write_file("dot.png", base64.b64decode(PIXEL_PNG_BASE64))
    agent.model.queue_replies(make_call_response("read", path="dot.png"), make_text_response("A dot."))
    editor.start_chat()
    editor.run_palette_command("Attach Image")
    editor.app.file_dialog(str(image_path))
    editor.wait_until(lambda: "Attached: dot.png" in editor.get_phantom_text(editor.prompt))
    editor.run_turn("look", "A dot.")
    assert [request.text.count('"input_image"') for request in agent.model.requests] == [1, 2]


def test_an_edit_can_be_reviewed_and_undone(agent, editor):
    agent.write_file("a.txt", "old\n")
    change = {"expectedSha256": compute_sha256("old\n"), "replacements": [{"old": "old", "new": "new"}]}
    agent.model.queue_replies(
        make_call_response("write", path="a.txt", **change), make_text_response("Done."), make_text_response("Noted.")
    )
    editor.start_chat()
    editor.send_message("go")
    editor.approve_dialog()
    editor.wait_for_turn_end("Changed 1 file")
    editor.run_palette_command("Review Changes")
    editor.wait_until(lambda: "-old\n+new" in editor.get_text(editor.window.active_view()))
    editor.run_palette_command("Undo Turn")
    editor.wait_until(lambda: "Undid" in editor.transcript)
    assert agent.read_file("a.txt") == "old\n"
    editor.run_turn("and now?", "Noted.")
    assert "The user undid one turn's changes to:\na.txt" in agent.model.last_request.prompts[-1]
