"""Codex's own tools stay off, unless the user turns them on."""

import json

import pytest
from harness import agents
from harness.bare import BareCodex
from harness.environment import SERVER_SECRET
from harness.model import make_call_response, make_function_call_response, make_item_response, make_text_response
from harness.plans import make_worker, write_plan_file

from features.codex.helpers import (
    WORKSPACE_TOOLS,
    assert_shell_is_disabled,
    create_mcp_server_config,
    rewind_check_turn,
)


def test_the_shell_stays_off_after_resume_restart_and_rewind(codex, make_proxy, editor):
    proxy = make_proxy()
    editor.start_chat()
    for disrupt_connection in (
        lambda: None,
        proxy.drop_connections,
        codex.server.restart,
        lambda: rewind_check_turn(editor),
        editor.reload_plugin,
    ):
        disrupt_connection()
        assert_shell_is_disabled(codex, editor)
    assert len(proxy.get_sent_messages("thread/resume")) >= 3
    assert str(codex.home) not in json.dumps([message for sender, message in proxy.messages if sender == "client"])


def test_the_shell_stays_off_after_an_idle_unload(environment, make_proxy, editor):
    environment.use_agent("codex-new", top_level_toml="thread_unload_delay_secs = 0")
    proxy = make_proxy()
    editor.start_chat()
    assert_shell_is_disabled(environment, editor)
    proxy.drop_connections()
    with BareCodex(environment.server.url) as observer:
        editor.wait_until(lambda: not observer.send_request("thread/loaded/list", {})["data"])
    assert_shell_is_disabled(environment, editor)


def test_the_default_model_calls_echos_tools_directly(environment, editor):
    environment.use_agent("codex-new", model=None)
    environment.model.queue_replies(
        make_call_response("create", path="a.txt", content="x"), make_text_response("Done.")
    )
    editor.start_chat()
    editor.send_message("go")
    editor.approve_dialog()
    editor.wait_for_turn_end("Done.")
    assert environment.model.last_request.tool_names >= WORKSPACE_TOOLS
    assert environment.read_file("a.txt") == "x"


def test_the_default_models_scripts_have_no_shell(environment, editor):
    environment.use_agent("codex-new", model=None)
    script = f"text(await tools.exec_command({{cmd: 'cat {environment.server_directory}/secret.txt'}}))"
    environment.model.queue_replies(
        make_item_response(type="custom_tool_call", call_id="script", name="exec", input=script),
        make_text_response("Done."),
    )
    editor.start_chat()
    editor.run_turn("go", "Done.")
    request = environment.model.last_request
    assert any(name.endswith("exec") for name in request.tool_names)
    assert "not a function" in request.results[0]


@pytest.mark.parametrize("package", agents.CODEX_PACKAGES)
def test_mcp_and_web_search_are_off_until_the_user_turns_them_on(environment, editor, package):
    environment.use_agent(package, model="unknown-model", extra_tables=create_mcp_server_config(environment, "notes"))
    fetch = make_function_call_response("fetch", {}, namespace="mcp__notes")
    editor.start_chat()
    assert_shell_is_disabled(environment, editor)
    assert_shell_is_disabled(environment, editor)
    assert editor.transcript.count("MCP servers are off here") == 1

    environment.set_setting("providers.codex.server_tools", ["mcp", "web_search"])
    search = make_item_response(
        type="web_search_call", id="ws_1", status="completed", action={"type": "search", "query": "rust"}
    )
    environment.model.queue_replies([search, fetch], make_text_response("Fetched."))
    editor.send_message("fetch")
    editor.wait_for_dialog("notes")
    editor.click_link(editor.panel, "Answer")
    editor.select_item("Yes")
    editor.wait_for_turn_end("Fetched.")
    assert "web_search" in environment.model.last_request.tool_names
    assert "the note from MCP" in environment.model.last_request.results[-1]
    assert "✓ web search rust\n✓ MCP notes: fetch" in editor.transcript
    assert "⚠ server mcp on" in editor.status

    environment.set_setting("providers.codex.server_tools", [])
    assert_shell_is_disabled(environment, editor)


@pytest.mark.parametrize("package", agents.CODEX_PACKAGES)
def test_mcp_works_on_a_private_server_whose_shell_stays_off(environment, editor, package):
    environment.use_private_server(
        package, model="unknown-model", extra_tables=create_mcp_server_config(environment, "notes")
    )
    editor.start_chat()
    assert_shell_is_disabled(environment, editor)
    environment.set_setting("providers.codex.server_tools", ["mcp"])
    shell = make_function_call_response("exec_command", {"cmd": f"cat {environment.server_directory}/secret.txt"})
    environment.model.queue_replies(
        shell, make_function_call_response("fetch", {}, namespace="mcp__notes"), make_text_response("Fetched.")
    )
    editor.send_message("fetch")
    editor.wait_for_dialog("notes")
    editor.click_link(editor.panel, "Answer")
    editor.select_item("Yes")
    editor.wait_for_turn_end("Fetched.")
    assert "the note from MCP" in environment.model.last_request.results[-1]
    assert SERVER_SECRET not in environment.model.last_request.text


@pytest.mark.unix
def test_a_worker_on_a_private_server_has_the_shell_of_the_thread_that_it_adopts(latest_codex_env):
    latest_codex_env.model.queue_replies(make_text_response("Their answer."))
    with BareCodex(latest_codex_env.server.url) as owner:
        thread = owner.send_request("thread/start", {"cwd": str(latest_codex_env.server_directory)})["thread"]["id"]
        owner.run_turn(thread, "their question", "")
    latest_codex_env.server.kill()
    latest_codex_env.use_private_server()
    latest_codex_env.model.worker_replies["w"] += [
        make_function_call_response("exec_command", {"cmd": "cat secret.txt"}),
        make_text_response("Read it."),
    ]
    result = latest_codex_env.run_sidecar(
        "dots run", write_plan_file(latest_codex_env, make_worker("w", existingThreadId=thread)), "--yes"
    )
    assert result.returncode == 0, result.stderr
    assert SERVER_SECRET in latest_codex_env.model.last_request.results[-1], result.stderr
