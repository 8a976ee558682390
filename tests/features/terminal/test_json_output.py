"""Snapshot tests of the `--json` output, whose format users' scripts depend on."""

import json
import re

import pytest
from harness import agents
from harness.format_1 import restore_format_1
from harness.model import make_call_response, make_edit_response, make_reasoning_response, make_text_response

pytestmark = pytest.mark.unix


def normalize_output(environment, text):
    """Sorts the keys, and replaces the values that differ between runs."""
    lines = [json.dumps(json.loads(line), sort_keys=True, ensure_ascii=False) for line in text.splitlines()]
    text = "".join(f"{line}\n" for line in lines).replace(str(environment.directory), "<base>")
    text = re.sub(r'"(age|session|item)": "[^"]*"', r'"\1": "<\1>"', text)
    return re.sub(r'"updated": \d+', '"updated": 0', text)


def test_chat_output_matches_its_snapshot(environment, snapshot):
    environment.use_private_server().write_file("a.txt", "old\n")
    environment.model.queue_replies(
        [make_reasoning_response("Look."), make_call_response("read", path="a.txt")],
        make_edit_response("a.txt", "old", "new"),
        make_call_response("run", command="echo output"),
        make_text_response("Done."),
    )
    lines = normalize_output(
        environment, environment.run_sidecar("chat", "--json", "--approve", "all", "go").stdout
    ).splitlines(True)
    # How many status updates come before the last one depends on timing.
    last_status = [line for line in lines if '"type": "status"' in line][-1]
    snapshot("json_chat", "".join(line for line in lines if '"type": "status"' not in line) + last_status)


@pytest.mark.parametrize(
    ("name", "command", "arguments"),
    [
        ("sessions", "sessions", []),
        ("undo", "undo", ["--resume", "b6f5ac6564de"]),
        ("dots_status", "dots status", []),
    ],
)
def test_output_for_stored_data_matches_its_snapshot(environment, snapshot, name, command, arguments):
    environment.use_private_server()
    agents.configure_pi(environment.pi_home, environment.model.url)
    restore_format_1(environment)
    snapshot(
        f"json_{name}", normalize_output(environment, environment.run_sidecar(command, "--json", *arguments).stdout)
    )


def test_the_output_of_every_tool_matches_its_snapshot(environment, snapshot):
    environment.write_file("a.txt", "old\n")
    sha256 = environment.call_tool("stat", path="a.txt")["result"]["sha256"]
    results = environment.call_tools(
        ("pwd", {}),
        ("list", {}),
        ("stat", {"path": "a.txt"}),
        ("read", {"path": "a.txt"}),
        ("search", {"query": "old", "context": 1}),
        ("write", {"path": "a.txt", "expectedSha256": sha256, "replacements": [{"old": "old", "new": "new"}]}),
        ("create", {"path": "b/c.txt", "content": "x"}),
        ("move", {"path": "b", "to": "d"}),
        ("delete", {"path": "d"}),
        ("run", {"command": "echo output"}),
        ("read", {"path": "missing"}),
    )
    snapshot("json_tool", normalize_output(environment, "\n".join(map(json.dumps, results))))
