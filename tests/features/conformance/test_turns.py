"""Stopping, steering and failing a turn, with every agent."""

import pytest
from harness.environment import wait_until
from harness.model import HttpError, make_call_response, make_text_response
from harness.processes import list_sleep_processes


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"type": "error", "error": {"type": "invalid_request_error", "message": "Prompt is bad"}}, "Prompt is bad"),
        ([{"error": {"code": 400, "message": "Key is bad", "status": "INVALID_ARGUMENT"}}], "Key is bad"),
        ("<html>\n<head><title>Blocked by proxy</title></head>\n<body>…</body></html>", "Blocked by proxy"),
    ],
    ids=["anthropic", "gemini", "proxy"],
)
def test_a_service_error_is_one_line_with_its_cause(agent, body, cause):
    agent.model.queue_replies(HttpError(400, body=body))
    (line,) = agent.run_sidecar("chat", "hello").stderr.splitlines()
    assert line.endswith(cause)
    assert not set("{[<") & set(line)


@pytest.mark.unix
@pytest.mark.parametrize("sandbox", [True, False])
def test_stop_kills_a_commands_process_tree(agent, editor, sandbox):
    command = """python3 -c 'import os; os.setsid(); os.execlp("sleep", "sleep", "600")' & sleep 600"""
    agent.model.queue_replies(make_call_response("run", command=command, sandbox=sandbox), make_text_response("Again."))
    editor.start_chat()
    editor.send_message("go")
    editor.approve_dialog()
    editor.wait_until(lambda: len(list_sleep_processes(agent.project)) == 2)
    assert editor.press_keys("primary+.")
    editor.wait_for_turn_end("Stopped.")
    wait_until(lambda: not list_sleep_processes(agent.project))
    editor.run_turn("next", "Again.")


def test_stop_closes_an_open_approval(agent, editor):
    agent.model.queue_replies(make_call_response("create", path="a.txt", content="x"))
    editor.start_chat()
    editor.send_message("go")
    editor.wait_for_dialog()
    editor.run_palette_command("Stop")
    editor.wait_for_turn_end("Stopped.")
    assert editor.dialog == ""
    assert agent.read_project_files() == {}


def test_a_steer_joins_the_turn_and_a_queued_message_follows_it(agent, editor):
    agent.model.queue_replies(
        make_call_response("run", command="true"), make_text_response("Steered."), make_text_response("Second turn.")
    )
    editor.start_chat()
    editor.send_message("first")
    editor.wait_for_dialog()
    editor.send_message("later", "primary+shift+enter")
    editor.send_message("now")
    editor.wait_until(lambda: editor.get_phantom_text(editor.prompt).endswith("Queued: later [Edit]\nSteering: now\n"))
    editor.approve_dialog()
    editor.wait_for_turn_end("Second turn.")
    assert [request.prompts for request in agent.model.requests[1:]] == [["first", "now"], ["first", "now", "later"]]
    assert editor.transcript.endswith("❯ now\n\nSteered.\n\n❯ later\n\nSecond turn.")


def test_messages_that_a_stop_leaves_undelivered_return_to_the_prompt(agent, editor):
    agent.model.queue_replies(make_call_response("run", command="true"), make_text_response("Fresh."))
    editor.start_chat()
    editor.send_message("first")
    editor.wait_for_dialog()
    editor.send_message("steer")
    editor.send_message("queued", "primary+shift+enter")
    editor.wait_until(lambda: "Queued: queued" in editor.get_phantom_text(editor.prompt))
    editor.run_palette_command("Stop")
    editor.wait_for_turn_end("Stopped.")
    # Pi adds a pending steer to the conversation even when it is stopped. With every agent, the steer must end up in
    # either the conversation or the prompt, not both.
    was_delivered = "❯ steer" in editor.transcript
    assert editor.get_text(editor.prompt) == ("queued" if was_delivered else "steer\nqueued")
    editor.clear_view(editor.prompt)
    editor.run_turn("other", "Fresh.")
    assert agent.model.last_request.prompts.count("steer") == was_delivered


def test_a_login_failure_is_reported_without_ending_the_chat(agent, editor):
    agent.model.queue_replies(HttpError(401), make_text_response("Back."))
    editor.start_chat()
    editor.run_turn("hello", "⚠")
    assert "login" in editor.transcript
    assert editor.transcript.count("⚠") == 1
    editor.run_turn("again", "Back.")


def test_another_error_is_not_reported_as_a_login_failure(agent):
    agent.model.queue_replies(HttpError(400, "Line 401 of request 7401b is malformed"))
    result = agent.run_sidecar("chat", "hello")
    assert result.returncode == 1
    assert "is malformed" in result.stderr
    assert "login" not in result.stderr


def test_a_steer_during_an_answer_keeps_the_streamed_text(agent, editor):
    barrier = agent.model.create_barrier()
    agent.model.queue_replies(make_text_response("```\nHalf", barrier, "\n```"), make_text_response("Steered."))
    editor.start_chat()
    editor.send_message("first")
    editor.wait_until(lambda: "Half" in editor.transcript)
    editor.send_message("now")
    editor.wait_until(lambda: "Steering: now" in editor.get_phantom_text(editor.prompt) or "❯ now" in editor.transcript)
    barrier.open()
    editor.wait_for_turn_end("Steered.")
    assert editor.transcript == "❯ first\n\n```\nHalf\n```\n\n❯ now\n\nSteered."
    assert agent.model.last_request.prompts == ["first", "now"]


def test_the_model_and_effort_come_from_the_agents_own_list(agent, editor):
    agent.model.queue_replies(make_text_response("One."))
    # Codex may compact the conversation when the model changes.
    agent.model.fallback_reply = make_text_response("Two.")
    editor.start_chat()
    editor.run_turn("first", "One.")
    editor.run_palette_command("Model")
    name, identifier = next(
        choice for choice in editor.wait_for_choices() if agent.model.last_request.body["model"] not in choice[1]
    )
    editor.select_item(name)
    editor.select_item("high")
    editor.run_turn("second", "Two.")
    request = agent.model.last_request
    assert identifier.endswith(request.body["model"])
    assert request.body["reasoning"]["effort"] == "high"
    assert request.prompts[0] == "first"
    assert request.prompts[-1] == "second"
    assert f"{identifier} high" in editor.status
    assert "% context" in editor.status


def test_unicode_line_separators_are_preserved(agent, editor):
    agent.write_file("a.txt", "x\u2028y\n")
    agent.model.queue_replies(make_call_response("read", path="a.txt"), make_text_response("a\u2028b"))
    editor.start_chat()
    editor.run_turn("c\u2028d", "a\u2028b")
    assert agent.model.last_request.prompts == ["c\u2028d"]
    assert agent.model.last_request.results[0].endswith("1\tx\u2028y\n")
