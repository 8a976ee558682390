"""Rewinding Codex threads, and the instructions that they keep."""

from harness.model import make_call_response, make_text_response

from features.codex.helpers import assert_shell_is_disabled, rewind_check_turn


def test_a_thread_of_the_old_release_is_forked_to_rewind_it(environment, make_proxy, editor):
    environment.use_agent("codex-min")
    proxy = make_proxy()
    editor.start_chat()
    assert_shell_is_disabled(environment, editor)
    assert_shell_is_disabled(environment, editor)
    environment.server.package = "codex-new"
    environment.server.restart()
    rewind_check_turn(editor)
    assert_shell_is_disabled(environment, editor)
    assert proxy.get_sent_messages("thread/fork")
    assert environment.model.last_request.prompts == ["check", "check"]


def test_rewinding_a_steered_turn(codex, editor):
    codex.model.queue_replies(
        make_text_response("One."),
        make_call_response("run", command="true"),
        make_text_response("Two."),
        make_text_response("Anew."),
    )
    editor.start_chat()
    editor.run_turn("first", "One.")
    editor.send_message("check")
    editor.wait_for_dialog()
    editor.send_message("steer")
    editor.wait_until(lambda: "Steering" in editor.get_phantom_text(editor.prompt))
    editor.approve_dialog()
    editor.wait_for_turn_end("Two.")
    rewind_check_turn(editor)
    editor.run_turn("next", "Anew.")
    request = codex.model.last_request
    assert editor.transcript == "❯ first\n\nOne.\n\n❯ next\n\nAnew."
    prompts = [prompt.splitlines()[0] for prompt in request.prompts]
    if codex.server.package == "codex-min":
        # This version's rollback leaves the steered turn's first prompt in the model's context.
        assert prompts == ["first", "check", "next"]
        assert 'withdrew their message "check"' in request.get_messages_by_role("developer")[-1]
    else:
        assert prompts == ["first", "next"]


def test_changed_instructions_survive_a_compaction_in_mid_turn_and_a_restart(codex, editor):
    codex.write_file("AGENTS.md", "Rule one.")
    codex.model.fallback_reply = make_text_response("Fine.")
    editor.start_chat()
    editor.run_turn("a", "Fine.")
    codex.write_file("AGENTS.md", "Rule two.")
    codex.server.restart()
    codex.model.input_tokens = 900_000
    editor.run_turn("b", "Fine.")
    assert "Rule two." in codex.model.last_request.text
    codex.model.input_tokens = 1000
    codex.model.queue_replies(make_text_response("Summary."), make_call_response("pwd"))
    editor.run_turn("c", "Fine.")
    assert "✓ compact the conversation" in editor.transcript
    assert "Rule two." in codex.model.last_request.text


def test_instructions_survive_when_a_thread_is_first_loaded_for_a_rewind(codex, editor):
    codex.write_file("AGENTS.md", "Rule one.")
    codex.model.fallback_reply = make_text_response("Fine.")
    editor.start_chat()
    editor.run_turn("first", "Fine.")
    editor.run_turn("check", "Fine.")
    editor.restart_with_hot_exit()
    codex.server.restart()
    rewind_check_turn(editor)
    editor.run_palette_command("Compact")
    editor.wait_for_turn_end("✓ compact")
    editor.run_turn("next", "Fine.")
    assert "Rule one." in codex.model.last_request.text
