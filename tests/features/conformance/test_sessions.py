"""Instructions, resume and rewind, with every agent."""

import os
import signal

import pytest
from harness.model import make_call_response, make_text_response


def test_instructions_follow_the_unsaved_file_and_survive_compaction(agent, editor):
    view = editor.open_file(agent.write_file("AGENTS.md", "Rule one.\n"))
    agent.write_file("rules.md", "Rule two.\n")
    agent.write_file("sub/AGENTS.md", "Nested rule.\n")
    agent.model.fallback_reply = make_text_response("Fine.")
    editor.start_chat()
    editor.run_turn("a", "Fine.")
    assert "Rule one." in agent.model.last_request.text
    assert "Rule two." in agent.model.last_request.text
    editor.type_text("Rule three.\n", view)
    editor.run_turn("b", "Fine.")
    assert "Rule three." in agent.model.last_request.text
    editor.run_palette_command("Compact")
    editor.wait_for_turn_end("✓ compact the conversation")
    editor.run_turn("c", "Fine.")
    assert "Rule three." in agent.model.last_request.text
    assert "Nested rule." not in agent.model.last_request.text


@pytest.mark.unix
def test_a_killed_sidecar_is_reported_and_the_next_message_resumes(agent, editor):
    agent.model.queue_replies(make_text_response("One."), make_text_response("Two."))
    editor.start_chat()
    editor.run_turn("first", "One.")
    os.kill(*editor.get_sidecar_pids(), signal.SIGKILL)
    editor.wait_until(lambda: "sidecar stopped" in editor.transcript)
    editor.run_turn("second", "Two.")
    assert agent.model.last_request.prompts == ["first", "second"]
    assert editor.transcript == "❯ first\n\nOne.\n\n❯ second\n\nTwo."


def test_a_closed_chat_resumes_page_by_page_with_its_draft(agent, editor):
    agent.model.queue_replies(*(make_text_response(f"Answer {number}.") for number in range(13)))
    assert agent.run_sidecar("chat", input="".join(f"question {number}\n" for number in range(12))).returncode == 0
    editor.run_palette_command("Resume Session")
    editor.select_item("question 0")
    editor.wait_until(lambda: editor.transcript.endswith("Answer 11."))
    assert editor.transcript.startswith("❯ question 2\n")
    editor.type_text("half a thought", editor.prompt)
    editor.transcript_view.close()
    editor.drain_event_queue()
    assert editor.window.num_groups() == 1

    editor.run_palette_command("Resume Session")
    editor.select_item("question 0")
    editor.click_link(editor.transcript_view, "Load earlier")
    editor.wait_until(lambda: editor.transcript.startswith("❯ question 0\n"))
    assert editor.transcript == "\n\n".join(f"❯ question {number}\n\nAnswer {number}." for number in range(12))
    editor.run_turn("", "Answer 12.")
    assert agent.model.last_request.prompts[-2:] == ["question 11", "half a thought"]


def test_rewind_removes_later_turns_and_can_undo_their_changes(agent, editor):
    agent.model.queue_replies(
        make_text_response("One."),
        make_call_response("create", path="a.txt", content="x"),
        make_text_response("Two."),
        make_text_response("Three."),
        make_text_response("Anew."),
    )
    editor.start_chat()
    editor.run_turn("first", "One.")
    editor.send_message("second")
    editor.approve_dialog()
    editor.wait_for_turn_end("Two.")
    editor.run_turn("third", "Three.")
    editor.run_palette_command("Rewind")
    editor.select_item("second")
    editor.select_item("Undo the file changes")
    editor.wait_until(lambda: "Undid" in editor.transcript)
    assert editor.transcript == "❯ first\n\nOne.\n\n◆ Undid the changes to 1 file from an earlier turn.\n  a.txt"
    assert editor.get_text(editor.prompt) == "second"
    assert agent.read_project_files() == {}
    editor.run_turn(" try", "Anew.")
    assert agent.model.last_request.prompts == ["first", "second try"]


def test_rewind_to_the_first_prompt(agent, editor):
    agent.model.queue_replies(make_text_response("One."), make_text_response("Anew."))
    editor.start_chat()
    editor.run_turn("first", "One.")
    editor.run_palette_command("Rewind")
    editor.select_item("first")
    editor.select_item("Keep")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == "first")
    editor.run_turn("!", "Anew.")
    assert agent.model.last_request.prompts == ["first!"]
