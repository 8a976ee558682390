"""Retries, limits, malformed output and crashes during a Pi turn."""

import json
import os
import signal

from harness.model import HttpError, end_at_output_limit, make_call_response, make_text_response
from harness.processes import get_child_processes, is_running

from features.pi.helpers import add_extension


def test_retries_show_no_error_and_do_not_end_the_turn(pi, editor):
    pi.model.queue_replies(*[HttpError(500)] * 3, make_text_response("At last."))
    editor.start_chat()
    editor.run_turn("hi", "At last.")
    assert editor.transcript == "❯ hi\n\nAt last."


def test_a_context_overflow_compacts_the_conversation_and_retries(pi, editor):
    pi.model.queue_replies(make_text_response("Hello."))
    editor.start_chat()
    editor.run_turn("hi", "Hello.")
    pi.model.queue_replies(HttpError(400, "Your input exceeds the context window of this model"))
    pi.model.fallback_reply = make_text_response("Smaller.")
    editor.run_turn("more", "Smaller.")
    assert editor.transcript.endswith("❯ more\n\n✓ compact the conversation\n\nSmaller.")


def test_invalid_and_oversized_output_lines_do_not_fail_the_turn(pi):
    add_extension(
        pi,
        """fs.writeSync(1, 'not json\\n');
        pi.on('agent_start', (_, ctx) => ctx.ui.notify('x'.repeat(10_000_000)));""",
    )
    pi.model.queue_replies(make_text_response("Hello."))
    result = pi.run_sidecar("chat", "hi")
    assert result.returncode == 0
    assert result.stderr == ""
    assert result.stdout == f"◆ {'x' * 4000}…\nHello.\n"


def test_a_chat_continues_after_pi_is_killed_during_a_turn(pi, editor):
    pi.model.queue_replies(
        make_text_response("One."),
        make_call_response("create", path="a", content=""),
        make_text_response("Two."),
    )
    editor.start_chat()
    editor.run_turn("first", "One.")
    editor.send_message("second")
    editor.wait_for_dialog()
    os.kill(*get_child_processes(*editor.get_sidecar_pids()), signal.SIGKILL)
    editor.wait_for_turn_end("Pi stopped")
    assert editor.dialog == ""
    assert editor.transcript.count("⚠") == 1
    editor.run_turn("third", "Two.")
    assert [prompt.splitlines()[0] for prompt in pi.model.last_request.prompts] == ["first", "second", "third"]


def test_a_missing_session_file_is_reported_without_ending_the_chat(pi, editor):
    pi.model.queue_replies(make_text_response("One."), make_text_response("Two."))
    editor.start_chat()
    editor.run_turn("first", "One.")
    (process,) = get_child_processes(*editor.get_sidecar_pids())
    os.kill(process, signal.SIGKILL)
    editor.wait_until(lambda: "offline" in editor.status)
    for path in pi.state_directory.rglob("*.jsonl"):
        path.unlink()
    editor.run_turn("second", "Two.")
    assert "session file for this chat is gone" in editor.transcript


def test_quitting_the_editor_stops_pi(pi, editor):
    pi.model.queue_replies(make_text_response("One."))
    editor.start_chat()
    editor.run_turn("first", "One.")
    (process,) = get_child_processes(*editor.get_sidecar_pids())
    editor.quit()
    editor.host.load_plugin()
    assert not is_running(process)


def test_an_answer_that_reaches_the_output_limit_is_not_a_success(pi):
    pi.model.queue_replies([make_text_response("Half"), end_at_output_limit])
    pi.model.fallback_reply = [make_text_response("Half"), end_at_output_limit]
    result = pi.run_sidecar("chat", "hi")
    assert result.returncode == 1
    assert "Half" in result.stdout
    assert "output limit" in result.stderr


def enable_highest_efforts(pi):
    models_file = pi.pi_home / "models.json"
    config = json.loads(models_file.read_text())
    config["providers"]["scripted"]["models"][0]["thinkingLevelMap"] = {"off": None, "xhigh": "xhigh", "max": "max"}
    models_file.write_text(json.dumps(config))


def test_the_highest_efforts_are_offered_only_for_a_model_that_supports_them(pi):
    enable_highest_efforts(pi)
    listing = pi.run_sidecar("dots probe").stdout
    assert "scripted/first minimal|low|medium|high|xhigh|max\n" in listing
    assert "scripted/second:7b off|minimal|low|medium|high" in listing
    assert listing.count("xhigh") == 1


def test_the_highest_effort_is_sent_to_the_model(pi):
    enable_highest_efforts(pi)
    pi.model.queue_replies(make_text_response("Fine."))
    pi.run_sidecar("chat", input="/model scripted/first max\nhi\n")
    assert pi.model.last_request.body["reasoning"]["effort"] == "max"


def test_a_message_sent_just_as_the_run_ends_is_sent_once(pi, editor):
    add_extension(
        pi,
        """pi.on('agent_end', async ({ messages }, ctx) => {
            if (!JSON.stringify(messages).includes('Two.')) await ctx.ui.input('Ending');
        });""",
    )
    pi.model.queue_replies(make_text_response("One."), make_text_response("Two."))
    editor.start_chat()
    editor.send_message("first")
    editor.wait_for_dialog("Ending")
    editor.send_message("late")
    editor.wait_until(lambda: "Steering: late" in editor.get_phantom_text(editor.prompt))
    editor.click_link(editor.panel, "Skip")
    editor.wait_for_turn_end("Two.")
    assert pi.model.last_request.prompts == ["first", "late"]
    assert editor.transcript == "❯ first\n\nOne.\n\n❯ late\n\nTwo."


def test_json_that_only_javascript_can_read_does_not_hang_a_turn(pi, editor):
    deeply_nested_json = '{"path": "a", "content": "", "more": ' + "[" * 200 + "]" * 200 + "}"
    lone_surrogate_call = make_call_response("create", path="a", content="\ud83d")
    pi.model.queue_replies(
        [lone_surrogate_call, make_call_response("create", raw=deeply_nested_json)],
        make_text_response("Half \ud83d, not \\\\ud83d."),
    )
    editor.start_chat()
    editor.run_turn("go", "Half \ufffd, not")
    assert "cannot be read" in pi.model.last_request.results[0]
    assert pi.read_project_files() == {}
    assert editor.transcript.endswith("\\ud83d.")
    editor.run_palette_command("Export as Markdown")
    editor.wait_until(lambda: "## Agent\n\nHalf \ufffd, not" in editor.get_text(editor.window.active_view()))


def test_50_mb_of_history_are_resumed_page_by_page(pi, editor):
    pi.model.queue_replies(make_call_response("pwd"), make_text_response("Answer."))
    assert pi.run_sidecar("chat", "question").returncode == 0
    (session,) = pi.state_directory.rglob("*.jsonl")
    entries = [json.loads(line) for line in session.read_text().splitlines()]
    turn = [entry for entry in entries if entry.get("message", {}).get("role") in ("user", "assistant", "toolResult")]
    with session.open("a") as file:
        parent = entries[-1]["id"]
        for number, entry in enumerate(turn * 25):
            line = json.dumps({**entry, "id": str(number), "parentId": parent})
            print(line.replace("root-1 app", "x" * 2_000_000), file=file)
            parent = str(number)
    assert session.stat().st_size > 50_000_000
    pi.drop_transcripts()
    editor.run_palette_command("Resume Session")
    editor.select_item("question")
    editor.wait_until(lambda: editor.transcript.count("Answer.") == 10 and "ready" in editor.status)
    editor.click_link(editor.transcript_view, "Load earlier")
    editor.wait_until(lambda: editor.transcript.count("Answer.") == 20)
