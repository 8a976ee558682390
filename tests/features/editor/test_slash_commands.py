"""Slash commands and `!` commands in the prompt. The `environment` fixture fails a test on an unexpected request."""

import pytest
from harness.model import make_call_response, make_text_response


def test_commands_are_completed_and_cost_no_request(latest_codex_env, editor):
    editor.start_chat()
    editor.type_text("/rev", editor.prompt)
    assert editor.get_completions() == ["/review"]
    editor.clear_view(editor.prompt)
    editor.run_turn("/help", "/permissions [reset]")
    editor.run_turn("/permissions", "Nothing is remembered")
    editor.run_turn("/comapct", "Did you mean /compact?")
    assert editor.wait_until(lambda: editor.get_text(editor.prompt)) == "/comapct"
    editor.clear_view(editor.prompt)
    old_prompt = editor.prompt
    editor.send_message("/clear")
    editor.wait_until(lambda: not old_prompt.is_valid() and "ready" in editor.status)
    assert editor.transcript == ""
    editor.send_message("/exit")
    editor.wait_until(lambda: editor.window.num_groups() == 1)
    assert not latest_codex_env.model.requests


def test_review_init_diff_and_a_path(latest_codex_env, editor):
    model = latest_codex_env.model
    model.queue_replies(make_call_response("create", path="AGENTS.md", content="Rule.\n"))
    model.fallback_reply = make_text_response("Fine.")
    editor.start_chat()
    editor.send_message("/init")
    editor.approve_dialog()
    editor.wait_for_turn_end("Changed 1 file")
    editor.run_turn("/review the tests", "Fine.")
    editor.run_turn("/usr/bin/env is missing", "Fine.")
    init_prompt, review_prompt, message = model.last_request.prompts
    assert "AGENTS.md" in init_prompt
    assert review_prompt.endswith("Focus on: the tests")
    assert message == "/usr/bin/env is missing"
    editor.send_message("/diff")
    editor.wait_until(lambda: "+Rule." in editor.get_text(editor.window.active_view()))


@pytest.mark.unix
def test_a_shell_command_runs_as_the_user_and_its_output_is_attached(latest_codex_env, editor):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    (latest_codex_env.home / "outside.txt").write_text(f"outside {token}\n")
    latest_codex_env.model.queue_replies(make_text_response("Seen."))
    editor.start_chat()
    editor.run_turn("!pwd; cat ~/outside.txt", "attached to your next message")
    editor.wait_until(lambda: "Attached: output of pwd" in editor.get_phantom_text(editor.prompt))
    editor.run_turn("look", "Seen.")
    prompt = latest_codex_env.model.last_request.prompts[-1]
    assert "outside [REDACTED:" in prompt
    assert str(latest_codex_env.project) not in prompt

    editor.send_message("!echo started; sleep 600")
    editor.wait_until(lambda: "│ started" in editor.transcript)
    editor.run_palette_command("Stop")
    editor.wait_until(lambda: "✗ !echo started" in editor.transcript)


def test_a_new_chat_starts_with_the_last_model_that_is_listed(latest_codex_env, editor):
    latest_codex_env.model.fallback_reply = make_text_response("Fine.")
    editor.start_chat()
    editor.send_message("/model gpt-5.5 low")
    editor.wait_until(lambda: "gpt-5.5 low" in editor.status)
    editor.run_turn("/model mistyped", "not in the list")
    editor.start_chat("New Chat")
    editor.run_turn("go", "Fine.")
    request = latest_codex_env.model.last_request
    assert (request.body["model"], request.body["reasoning"]["effort"]) == ("gpt-5.5", "low")


def test_retry_sends_a_message_that_never_reached_the_agent(latest_codex_env, editor):
    latest_codex_env.model.queue_replies(make_text_response("Arrived."))
    latest_codex_env.server.kill()
    editor.select_region(editor.open_file(latest_codex_env.write_file("a.py", "x\n")), 0, 1)
    editor.start_chat()
    editor.send_message("go")
    editor.wait_until(lambda: "Retry" in editor.get_phantom_text(editor.prompt))
    latest_codex_env.server.start()
    editor.run_palette_command("Retry")
    editor.wait_for_turn_end("Arrived.")
    (prompt,) = latest_codex_env.model.last_request.prompts
    assert "Selected: root-1:a.py#L1" in prompt
    assert editor.get_text(editor.prompt) == ""
