"""The base instructions, and the tools that are loaded on demand."""

import pytest
from harness.model import HttpError, make_call_response, make_text_response

ECHO_PROMPT = "You are a coding agent. You work with a software engineer"
CODEX_PROMPT = "You are Codex"
REFUSAL = HttpError(400, body={"detail": "Instructions are not valid"})


def test_echos_base_instructions_replace_codexs_and_survive_a_resume(private_codex):
    private_codex.model.queue_replies(make_text_response("One."), make_text_response("Two."))
    assert private_codex.run_sidecar("chat", "hi").returncode == 0
    assert private_codex.run_sidecar("chat", "--resume", "last", "again").returncode == 0
    assert private_codex.model.last_request.prompts == ["hi", "again"]
    for request in private_codex.model.requests:
        assert request.text.count(ECHO_PROMPT) == 1
        assert CODEX_PROMPT not in request.text


def test_the_setting_keeps_codexs_base_instructions(private_codex):
    private_codex.set_setting("providers.codex.base_instructions", "codex")
    private_codex.model.queue_replies(make_text_response("Hello."))
    assert private_codex.run_sidecar("chat", "hi").returncode == 0
    assert CODEX_PROMPT in private_codex.model.last_request.text
    assert ECHO_PROMPT not in private_codex.model.last_request.text


def test_refused_base_instructions_fall_back_to_codexs(private_codex, editor):
    private_codex.model.queue_replies(
        REFUSAL, make_call_response("create", path="a.txt", content="x"), make_text_response("Done.")
    )
    editor.start_chat()
    editor.send_message("make it")
    editor.approve_dialog()
    editor.wait_for_turn_end("Changed 1 file")
    assert "refused echo's base instructions" in editor.transcript
    request = private_codex.model.last_request
    assert CODEX_PROMPT in request.text
    assert ECHO_PROMPT not in request.text
    assert len(request.prompts) == 1

    # The turn has the id of the second attempt, so a rewind finds its changes.
    editor.run_palette_command("Rewind")
    editor.select_item("make it")
    editor.select_item("Undo")
    editor.wait_until(lambda: private_codex.read_project_files() == {})


def test_a_refusal_in_a_later_turn_keeps_the_history_and_names_the_setting(private_codex, editor):
    private_codex.model.queue_replies(make_text_response("One."), REFUSAL, make_text_response("Three."))
    editor.start_chat()
    editor.run_turn("first", "One.")
    editor.run_turn("second", "providers.codex.base_instructions")
    editor.clear_view(editor.prompt)
    editor.run_turn("third", "Three.")
    assert private_codex.model.last_request.prompts[0].startswith("first")


@pytest.mark.parametrize(
    ("package", "model", "is_deferred"),
    [
        ("codex-new", None, True),
        ("codex-new", "gpt-5.5", True),
        ("codex-new", "a-local-model", False),
        ("codex-min", "gpt-5.5", False),
    ],
)
def test_the_dots_tools_are_deferred_only_where_the_model_can_find_them(environment, package, model, is_deferred):
    environment.use_private_server(package, model=model)
    environment.model.queue_replies(make_call_response("dots_status"), make_text_response("Done."))
    assert environment.run_sidecar("chat", "any workers?").returncode == 0
    assert ("dots_start" in environment.model.requests[0].text) != is_deferred
    assert "This chat has no such run." in environment.model.last_request.results[-1]


def test_a_switch_to_an_unlisted_model_offers_the_deferred_tools(environment):
    environment.use_private_server(model=None)
    environment.model.queue_replies(make_text_response("One."), make_text_response("Two."))
    assert environment.run_sidecar("chat", "hi").returncode == 0
    result = environment.run_sidecar("chat", "--resume", "last", "--model", "a-local-model", "again")
    assert result.returncode == 0, result.stderr
    assert "dots.dots_start" in environment.model.last_request.tool_names
