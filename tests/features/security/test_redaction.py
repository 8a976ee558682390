"""No credential reaches a model, by any route. The formats themselves are tested in sidecar/redaction."""

import pytest
from harness.model import make_call_response, make_edit_response, make_text_response
from harness.plans import make_worker, write_plan_file

# Built at run time, so that no secret scanner reports this file.
TOKEN = "ghp_" + "aB3dE6gH9" * 4
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2
KEY = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", KEY_LINE, KEY_LINE, "-----END " + "PRIVATE KEY-----"])
SOURCE = f"TOKEN = '{TOKEN}'\nKEY = '''{KEY}'''\nDEBUG = True\n"


def assert_nothing_leaked(environment):
    assert "[REDACTED:" in environment.model.last_request.text
    for request in environment.model.requests:
        assert TOKEN[4:] not in request.text
        assert KEY_LINE not in request.text


@pytest.mark.unix
def test_credentials_are_redacted_in_every_input_of_a_chat(agent, editor):
    agent.write_file("local_settings.py", SOURCE)
    agent.write_file("AGENTS.md", f"Use {TOKEN}.")
    agent.model.queue_replies(
        make_call_response("search", query="KEY", context=3),
        make_call_response("run", command="cat local_settings.py; tail -n 3 local_settings.py"),
        make_call_response("read", path="local_settings.py", startLine=3),
        make_edit_response("local_settings.py", "True", "False"),
        make_text_response("Done."),
        make_text_response("Noted."),
    )
    editor.start_chat()
    build_output = f"error: {TOKEN}\n[Finished in 0.1s with exit code 1]\n[path: /opt/private-tool/bin:/usr/bin]"
    editor.type_text(build_output, editor.window.create_output_panel("exec"))
    editor.run_palette_command("Attach Build Output")
    editor.wait_until(lambda: "build output" in editor.get_phantom_text(editor.prompt))
    editor.send_message(f"My token is {TOKEN}")
    editor.approve_dialog()
    editor.approve_dialog()
    editor.wait_for_turn_end("Changed 1 file")
    assert agent.read_file("local_settings.py") == SOURCE.replace("True", "False")
    assert "A credential in your message was replaced" in editor.transcript

    # The note about a reverted hunk quotes the lines around it.
    editor.run_palette_command("Review Changes")
    editor.wait_until(lambda: "+DEBUG = False" in editor.get_text(editor.window.active_view()))
    assert editor.press_keys("r")
    editor.wait_until(lambda: agent.read_file("local_settings.py") == SOURCE)
    editor.wait_until(lambda: "Nothing is left" in editor.get_text(editor.window.active_view()))
    editor.run_turn("go on", "Noted.")
    assert "The user reverted" in agent.model.last_request.prompts[-1]
    assert_nothing_leaked(agent)
    assert "exit code 1" in agent.model.last_request.text
    assert "private-tool" not in agent.model.last_request.text


@pytest.mark.unix
def test_credentials_are_redacted_in_a_workers_instruction_and_reads(latest_codex_env):
    latest_codex_env.write_file("local_settings.py", SOURCE)
    latest_codex_env.model.worker_replies["w"] += [
        make_call_response("read", path="local_settings.py"),
        make_text_response("Read."),
    ]
    result = latest_codex_env.run_sidecar(
        "dots run", write_plan_file(latest_codex_env, make_worker("w", instruction=f"Use {TOKEN}")), "--yes"
    )
    assert result.returncode == 0
    assert_nothing_leaked(latest_codex_env)


@pytest.mark.unix
@pytest.mark.parametrize("is_inherited", [True, False])
def test_the_bearer_token_that_a_shell_exports_again_is_masked(environment, is_inherited):
    value = "correct horse 17"
    (environment.home / "exports").write_text(f"export GATEWAY_TOKEN='{value}'\n")
    environment.variables.update(SHELL="/bin/bash", BASH_ENV=str(environment.home / "exports"))
    if is_inherited:
        environment.variables["GATEWAY_TOKEN"] = value
    environment.set_server(bearer_token_env="GATEWAY_TOKEN")
    environment.write_file("notes.txt", value)
    command, read = environment.call_tools(
        ("run", {"command": "env", "sandbox": False}), ("read", {"path": "notes.txt"})
    )
    assert "GATEWAY_TOKEN=[REDACTED:token:" in command["text"]
    assert value not in str([command, read])
