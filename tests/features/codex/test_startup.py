"""Starting Codex, and the errors when it is missing or too old."""

import pytest
from harness import agents
from harness.model import make_text_response
from harness.processes import get_child_processes, is_running

from features.codex.helpers import assert_shell_is_disabled


@pytest.mark.parametrize("package", agents.CODEX_PACKAGES)
def test_one_click_starts_a_private_server(environment, editor, package):
    agents.configure_codex(environment.codex_home, environment.model.url)
    environment.install_agent(package, environment.home / ".nvm/versions/node/v22.0.0/bin")
    environment.settings_file.write_text("// My own comment.\n" + environment.settings_file.read_text())
    environment.model.queue_replies(make_text_response("Hello."))
    editor.start_chat()
    assert "`codex app-server --listen ws://127.0.0.1:1`" in editor.transcript
    editor.send_message("hi")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == "hi")
    editor.click_link(editor.prompt, "Start a private server")
    editor.run_turn("", "Hello.")
    assert environment.settings_file.read_text().startswith("// My own comment.\n")
    assert "stdio://" in environment.settings_file.read_text()
    assert_shell_is_disabled(environment, editor)
    (server,) = get_child_processes(*editor.get_sidecar_pids())
    editor.prompt.close()
    editor.wait_until(lambda: not is_running(server))


def test_an_old_server_is_refused_and_the_prompt_is_kept(environment, editor):
    environment.use_agent("codex-min").set_server(minimum_codex_version="0.150.0")
    editor.start_chat()
    editor.send_message("hi")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == "hi")
    assert "Codex 0.141.0 at" in editor.transcript
    assert "npm install -g @openai/codex" in editor.transcript


def test_a_missing_codex_error_lists_the_searched_directories(environment):
    environment.set_server(url="stdio://")
    environment.set_setting("providers.codex.cli_path", str(environment.bin_directory / "codex"))
    result = environment.run_sidecar("chat", "hi")
    assert result.returncode == 1
    assert f"Looked in {environment.bin_directory}" in result.stderr
    assert "@openai/codex" in result.stderr
