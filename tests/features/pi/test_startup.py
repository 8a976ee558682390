"""Starting Pi, and the errors when it is missing or misconfigured."""

import pytest
from harness import agents
from harness.environment import WORKSPACE_TOOL_NAMES
from harness.model import make_function_call_response, make_text_response
from harness.processes import get_child_processes

from features.pi.helpers import add_extension

WORKSPACE_TOOLS = {f"local_workspace_{name}" for name in WORKSPACE_TOOL_NAMES}


def test_project_and_unlisted_user_extensions_are_not_loaded(pi):
    extension = f"import fs from 'node:fs'; fs.writeFileSync('{pi.directory}/ran', ''); export default () => {{}};"
    pi.write_file(".pi/extensions/unlisted.js", extension)
    (pi.pi_home / "extensions").mkdir()
    (pi.pi_home / "extensions" / "unlisted.js").write_text(extension)
    pi.model.queue_replies(make_text_response("Hello."))
    assert pi.run_sidecar("chat", "hi").stdout == "Hello.\n"
    assert {name for name in pi.model.last_request.tool_names if not name.startswith("dots_")} == WORKSPACE_TOOLS
    assert not (pi.directory / "ran").exists()


def test_the_model_option_does_not_change_pis_settings(pi):
    settings = (pi.pi_home / "settings.json").read_bytes()
    pi.model.queue_replies(make_text_response("Hello."))
    assert pi.run_sidecar("chat", "--model", "scripted/second:7b", "hi").stdout == "Hello.\n"
    assert pi.model.last_request.body["model"] == "second:7b"
    assert (pi.pi_home / "settings.json").read_bytes() == settings


def test_no_prompt_is_sent_unless_pi_confirms_its_tools(pi):
    add_extension(pi, "pi.on('session_start', (_, ctx) => ctx.ui.setStatus('echo-bridge/tools', '[\"bash\"]'));")
    assert "did not confirm" in pi.expect_chat_error()
    assert not pi.model.requests


def test_the_first_turn_uses_the_pi_process_that_started_with_the_chat(pi, editor):
    pi.set_setting("provider", "codex")
    pi.model.queue_replies(make_text_response("Hello."))
    editor.run_palette_command("Provider")
    editor.select_item("Pi")
    editor.wait_until(lambda: "Pi: ready" in editor.status)
    initial_processes = get_child_processes(*editor.get_sidecar_pids())
    editor.run_turn("hi", "Hello.")
    assert initial_processes
    assert get_child_processes(*editor.get_sidecar_pids()).keys() == initial_processes.keys()


def test_the_status_shows_tokens_and_cost(pi, editor):
    pi.model.queue_replies(make_text_response("Hello."))
    editor.start_chat()
    editor.run_turn("hi", "Hello.")
    assert editor.status.endswith("1% context · 1010 tokens, $0.01")


def test_pi_is_not_offered_once_it_is_disabled(pi, editor):
    pi.set_setting("provider", "codex")
    editor.run_palette_command("Provider")
    editor.select_item("Pi")
    editor.wait_until(lambda: "Pi: ready" in editor.status)
    pi.set_setting("providers.pi.enabled", False)
    editor.run_palette_command("Provider")
    assert editor.wait_for_choices() == [("Codex", "")]


def test_native_mode_uses_pis_tools_and_shows_a_warning(pi, editor):
    pi.set_setting("providers.pi.tools", "native")
    touch = make_function_call_response("bash", {"command": "touch made"})
    pi.model.queue_replies(
        touch,
        make_text_response("Planned."),
        make_function_call_response("bash", {"command": "touch made"}),
        make_text_response("Done."),
    )
    editor.start_chat()
    editor.run_palette_command("Plan Mode")
    editor.run_turn("plan", "Planned.")
    assert pi.read_project_files() == {}
    assert "root-1 is your working directory" in pi.model.last_request.text
    editor.run_palette_command("Implement Plan")
    editor.wait_for_turn_end("Done.")
    assert "made" in pi.read_project_files()
    assert "✓ bash touch made" in editor.transcript
    assert "⚠ unguarded" in editor.status


def test_a_failing_extension_is_reported_with_pis_error_message(pi):
    add_extension(pi, "throw new Error('broken on purpose');")
    assert "broken on purpose" in pi.expect_chat_error()


def test_a_missing_pi_error_lists_the_searched_directories(environment):
    environment.set_setting("provider", "pi")
    environment.set_setting("providers.pi.cli_path", str(environment.bin_directory / "pi"))
    message = environment.expect_chat_error()
    assert f"Looked in {environment.bin_directory}" in message
    assert "npm install -g" in message


@pytest.mark.parametrize("directory", [".nvm/versions/node/v22.1.0/bin", ".npm-global/bin"])
def test_pi_is_found_when_it_is_not_on_the_path(environment, directory):
    agents.configure_pi(environment.pi_home, environment.model.url)
    environment.install_agent("pi-new", environment.home / directory)
    environment.variables["PATH"] = "/usr/bin:/bin"
    environment.model.queue_replies(make_text_response("Hello."))
    assert environment.run_sidecar("chat", "--provider", "pi", "hi").stdout == "Hello.\n"


def test_an_outdated_node_is_reported(environment):
    environment.use_agent("pi-new")
    (environment.bin_directory / "node").unlink()
    # What Node 20 prints when it loads Pi.
    error = "SyntaxError: The requested module 'node:module' does not provide an export named 'enableCompileCache'"
    (environment.bin_directory / "node").write_text(f'#!/bin/sh\necho "{error}" >&2\nexit 1\n')
    (environment.bin_directory / "node").chmod(0o755)
    assert "needs a newer Node.js" in environment.expect_chat_error()
