"""The stored transcript, stopping, retrying and forking, with every agent."""

import json
import re

import pytest
from harness.model import HttpError, make_call_response, make_reasoning_response, make_text_response


def close_and_resume(editor, title):
    editor.transcript_view.close()
    editor.drain_event_queue()
    editor.run_palette_command("Resume Session")
    editor.select_item(title)
    editor.wait_until(lambda: editor.transcript and "ready" in editor.status)


def list_titles(environment, *arguments):
    lines = environment.run_sidecar("sessions", "--json", *arguments).stdout.splitlines()
    return [json.loads(line)["title"] for line in lines]


def test_a_resumed_chat_is_as_it_was(agent, editor):
    agent.model.input_tokens = 60_000
    agent.model.queue_replies(
        [make_reasoning_response("Ponder."), make_call_response("run", command="echo printed")],
        make_call_response("create", path="a.txt", content="x"),
        make_call_response("create", path="b.txt", content="x"),
        make_text_response("Made."),
    )
    editor.start_chat()
    editor.send_message("go")
    editor.approve_dialog()
    editor.wait_for_dialog("a.txt")
    editor.run_palette_command("Reject with a Note")
    editor.answer_input_panel("use b")
    editor.wait_for_dialog("b.txt")
    editor.approve_dialog()
    editor.wait_for_turn_end("Changed 1 file")
    transcript = editor.transcript
    folded_texts = sorted(editor.get_folded_texts())
    gauge = re.search(r"[1-9]\d*% context", editor.status)[0]
    assert "use b" in transcript

    close_and_resume(editor, "go")
    assert editor.transcript == transcript
    assert sorted(editor.get_folded_texts()) == folded_texts
    assert gauge in editor.status
    assert editor.get_phantom_text(editor.transcript_view) == "[Review] [Undo]\n"
    markdown = agent.run_sidecar("export").stdout
    assert re.search(r"✓ run echo printed.* \(approved\)\nprinted\n```", markdown)
    assert "Their note: use b\n```" in markdown
    assert markdown.endswith("Made.\n\n> Changed 1 file:\n> b.txt  created\n")


@pytest.mark.unix
def test_the_model_gets_the_output_of_a_stopped_command(agent, editor):
    agent.model.queue_replies(make_call_response("run", command="echo FAIL$((6*7)); sleep 600"))
    agent.model.fallback_reply = make_text_response("Fixed.")
    editor.start_chat()
    editor.send_message("test")
    editor.approve_dialog()
    editor.wait_until(lambda: "FAIL42" in editor.transcript)
    editor.run_palette_command("Stop")
    editor.wait_for_turn_end("Stopped.")
    close_and_resume(editor, "test")
    editor.run_turn("fix that", "Fixed.")
    prompt = agent.model.last_request.prompts[-1]
    assert re.search(r"<call name=.run echo.*>\n[Ss]topped.*\nFAIL42\n</call>", prompt), prompt
    assert "done: run" not in prompt


def test_an_interrupted_reply_is_kept_for_the_model_a_resume_and_an_export(agent, editor):
    agent.model.queue_replies(make_text_response("1. Rename it.", agent.model.create_barrier(), "2. Never sent."))
    agent.model.fallback_reply = make_text_response("Renamed.")
    editor.start_chat()
    editor.send_message("options?")
    editor.wait_until(lambda: "Rename it." in editor.transcript)
    editor.run_palette_command("Stop")
    editor.wait_for_turn_end("Stopped.")
    close_and_resume(editor, "options?")
    assert editor.transcript == "❯ options?\n\n1. Rename it.\n\n◆ Stopped."
    assert "1. Rename it.\n\n*(interrupted)*" in agent.run_sidecar("export").stdout
    editor.run_turn("do option 1", "Renamed.")
    assert "<interrupted_reply>\n1. Rename it.\n" in agent.model.last_request.prompts[-1]


def test_a_message_during_a_dialog_can_become_the_note_of_a_rejection(agent, editor):
    agent.model.queue_replies(make_call_response("create", path="a.txt", content="x"), make_text_response("Fine."))
    editor.start_chat()
    editor.send_message("go")
    editor.wait_for_dialog()
    editor.send_message("call it b")
    editor.click_link(editor.prompt, "Reject with my message")
    editor.wait_for_turn_end("Fine.")
    assert agent.model.last_request.results[0].endswith("Their note: call it b")
    assert agent.read_project_files() == {}


def test_a_failed_turn_is_retried(agent, editor):
    agent.model.queue_replies(HttpError(400), make_text_response("Recovered."))
    editor.start_chat()
    editor.run_turn("go", "scripted failure")
    editor.click_link(editor.prompt, "Retry")
    editor.wait_for_turn_end("Recovered.")
    assert agent.model.last_request.prompts[0] == "go"
    close_and_resume(editor, "go")
    # echo's own message is not shown as the user's.
    assert editor.transcript.endswith("◆ Retrying.\n\nRecovered.")
    assert "Retry" not in editor.get_phantom_text(editor.prompt)


def test_a_fork_and_its_source_go_on_separately(agent, editor):
    agent.model.fallback_reply = make_text_response("Fine.")
    editor.start_chat()
    editor.run_turn("first", "Fine.")
    editor.run_turn("second", "Fine.")
    source_prompt = editor.prompt
    editor.run_palette_command("Fork Chat")
    editor.wait_until(lambda: editor.prompt != source_prompt and "second" in editor.transcript)
    editor.run_turn("in the fork", "Fine.")
    assert [prompt.splitlines()[0] for prompt in agent.model.last_request.prompts] == ["first", "second", "in the fork"]
    editor.run_palette_command("Rewind")
    editor.select_item("second")
    editor.select_item("Keep")
    editor.wait_until(lambda: editor.transcript == "❯ first\n\nFine.")
    editor.window.focus_view(source_prompt)
    editor.drain_event_queue()
    editor.run_turn("in the source", "Fine.")
    assert agent.model.last_request.prompts == ["first", "second", "in the source"]


def test_a_rewind_keeps_the_removed_turns_as_a_fork(agent):
    agent.model.fallback_reply = make_text_response("Fine.")
    result = agent.run_sidecar("chat", input="first\nsecond\n/rewind 1\n")
    assert result.returncode == 0, result.stderr
    assert list_titles(agent) == ["first", "Before rewind: first"]
    assert "second" not in agent.run_sidecar("export").stdout
    (line,) = agent.run_sidecar("sessions", "--json", "--search", "second").stdout.splitlines()
    agent.run_sidecar("chat", "--resume", json.loads(line)["id"], "third").check_returncode()
    assert [prompt.splitlines()[0] for prompt in agent.model.last_request.prompts] == ["first", "second", "third"]


def test_a_fork_outlives_the_deletion_of_its_source(agent):
    agent.model.fallback_reply = make_text_response("Fine.")
    agent.run_sidecar("chat", input="first\n/fork\n").check_returncode()
    source, fork = map(json.loads, agent.run_sidecar("sessions", "--json").stdout.splitlines())
    if source["title"].startswith("Fork"):
        source, fork = fork, source
    agent.run_sidecar("sessions", "--delete", source["id"]).check_returncode()
    assert list_titles(agent) == ["Fork: first"]
    agent.run_sidecar("chat", "--resume", fork["id"], "second").check_returncode()
    assert [prompt.splitlines()[0] for prompt in agent.model.last_request.prompts] == ["first", "second"]


def test_chats_are_searched_and_deleted(agent, editor):
    agent.model.queue_replies(make_text_response("The ZEBRAFISH parser."), make_text_response("Other."))
    agent.run_sidecar("chat", "about zebras").check_returncode()
    agent.run_sidecar("chat", "two").check_returncode()
    editor.run_palette_command("Search Chats")
    editor.answer_input_panel("brafish p")
    ((title, annotation),) = editor.wait_for_choices()
    assert (title, annotation.partition(": ")[2]) == ("about zebras", "The ZEBRAFISH parser.")
    editor.select_item("about")
    editor.wait_until(lambda: "ZEBRAFISH" in editor.transcript and "ready" in editor.status)
    editor.run_palette_command("Delete Chat")
    editor.select_item("Delete")
    editor.wait_until(lambda: list_titles(agent) == ["two"])
    outcome = editor.wait_until(lambda: [text for text in editor.window._state.messages if "deleted" in text])
    assert outcome == ["The chat was deleted."]
    editor.quit()
    # Pi's session files are in the state directory too.
    for path in [*agent.state_directory.rglob("*"), *agent.codex_home.rglob("rollout-*")]:
        assert not path.is_file() or b"zebra" not in path.read_bytes().lower(), path


def test_the_plan_survives_a_resume_and_can_be_edited(agent, editor):
    agent.model.queue_replies(make_text_response("<proposed_plan>\nMake a.\n</proposed_plan>"))
    agent.model.fallback_reply = make_text_response("Made.")
    editor.start_chat()
    editor.run_turn("/plan", "Plan mode is on.")
    editor.run_turn("plan it", "Make a.")
    close_and_resume(editor, "plan it")
    editor.click_link(editor.prompt, "Edit the plan")
    assert "Make a." in editor.wait_until(lambda: editor.get_text(editor.prompt))
    editor.run_turn("\nAnd b.", "Made.")
    assert re.search(r"(?s)Implement this version.*Make a\..*And b\.", agent.model.last_request.prompts[-1])
    assert "plan mode" not in editor.status


def test_a_compaction_does_not_leave_the_old_gauge(agent, editor):
    agent.model.input_tokens = 60_000
    agent.model.fallback_reply = make_text_response("Fine.")
    editor.start_chat()
    editor.run_turn("a", "Fine.")
    editor.run_turn("b", "Fine.")
    gauge = re.search(r"[1-9]\d*% context", editor.status)[0]
    agent.model.input_tokens = 1000
    editor.run_turn("/compact", "✓ compact the conversation")
    assert gauge not in editor.status
