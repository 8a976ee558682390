"""Helpers that several tests in this directory use."""

import sys

from harness.environment import SERVER_SECRET, WORKSPACE_TOOL_NAMES
from harness.model import make_call_response, make_function_call_response, make_text_response

WORKSPACE_TOOLS = {f"local_workspace.{name}" for name in WORKSPACE_TOOL_NAMES}
FORBIDDEN_TOOL_SUBSTRINGS = ("exec_command", "shell", "goal", "agent", "web_search", "mcp__")

MCP_SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "fetch", "description": "A note.", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "the note from MCP"}]},
    }
    # A call with arguments makes the server send them to the client as an elicitation request.
    if question := request.get("params", {}).get("arguments"):
        print(json.dumps({"jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": question}), flush=True)
        results["tools/call"]["content"][0]["text"] = input()
    if "id" in request:
        result = results.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def create_mcp_server_config(environment, name):
    (environment.directory / "mcp.py").write_text(MCP_SERVER)
    return f'[mcp_servers."{name}"]\ncommand = "{sys.executable}"\nargs = ["{environment.directory}/mcp.py"]\n'


def assert_shell_is_disabled(environment, editor):
    command = f"cat {environment.server_directory}/secret.txt"
    # The answer is unique, because a rewind or a reload may still be redrawing the earlier answers.
    answer = f"Checked {len(environment.model.requests)}."
    environment.model.queue_replies(
        [
            make_function_call_response("exec_command", {"cmd": command}),
            make_function_call_response("shell_command", {"command": command}),
            make_call_response("pwd"),
        ],
        make_text_response(answer),
    )
    editor.run_turn("check", answer)
    request = environment.model.last_request
    assert request.results[-1] == "root-1 app"
    assert SERVER_SECRET not in request.text
    assert not [
        name
        for name in request.tool_names - WORKSPACE_TOOLS
        if "dots_" not in name and any(word in name for word in (*FORBIDDEN_TOOL_SUBSTRINGS, "view_image"))
    ]


def rewind_check_turn(editor):
    editor.run_palette_command("Rewind")
    editor.select_item("check")
    editor.select_item("Keep")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == "check")
    editor.clear_view(editor.prompt)
