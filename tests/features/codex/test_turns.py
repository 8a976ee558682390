"""Questions, retries and quota windows during a Codex turn."""

import json

import pytest
from harness import agents
from harness.model import make_function_call_response, make_text_response


def test_the_agents_questions_are_asked_in_the_editor(codex, make_proxy, editor):
    proxy = make_proxy()
    options = [{"label": "SQLite", "description": "One file."}, {"label": "Postgres", "description": "A server."}]
    questions = [
        {"id": name, "header": name, "question": f"Which {name}?", "options": options} for name in ("store", "cache")
    ]
    codex.model.queue_replies(
        make_function_call_response("request_user_input", {"questions": questions}), make_text_response("Planned.")
    )
    editor.start_chat()
    editor.run_palette_command("Plan Mode")
    editor.send_message("plan")
    assert editor.wait_for_dialog().startswith("◆ Which store?\n  1. SQLite: One file.\n")
    proxy.drop_connections()
    editor.press_keys("primary+shift+y")
    editor.select_item("Postgres")
    editor.select_item("Type an answer")
    editor.answer_input_panel("none")
    editor.wait_for_turn_end("Planned.")
    assert json.loads(codex.model.last_request.results[0]) == {
        "answers": {"store": {"answers": ["Postgres"]}, "cache": {"answers": ["none"]}}
    }


@pytest.mark.parametrize("package", agents.CODEX_PACKAGES)
def test_a_retry_removes_the_partial_answer_without_an_error(environment, editor, package):
    def drop_connection():
        barrier.reached.set()
        barrier()
        raise ConnectionError

    barrier = environment.use_agent(package, retries=2).model.create_barrier()
    environment.model.queue_replies(make_text_response("Half an ans", drop_connection), make_text_response("Whole."))
    editor.start_chat()
    editor.send_message("go")
    editor.wait_until(lambda: "Half an ans" in editor.transcript)
    barrier.open()
    editor.wait_for_turn_end("Whole.")
    assert editor.transcript == "❯ go\n\nWhole."


@pytest.mark.parametrize("package", agents.CODEX_PACKAGES)
def test_quota_windows_are_named_by_their_length(environment, editor, package):
    agents.write_codex_login(environment.codex_home)
    environment.model.set_quota(80)
    environment.use_agent(package).set_server(request_fields={"employeeId": "A1"})
    editor.start_chat()
    editor.wait_until(lambda: editor.status.endswith("week: 20% left"))
