"""`echo-sidecar tool`, which runs tool calls with no agent."""

import json
import os
import resource
import signal
import subprocess
import sys

import pytest
from harness import agents
from harness.environment import compute_sha256

from features.commands.helpers import UNPRIVILEGED_LAUNCHER
from features.workers.helpers import commit_all


def test_tool_answers_every_line_in_order(environment):
    environment.write_file("a.txt", "hi\n")
    result = environment.run_sidecar(
        "tool", input='\ufeff{"tool":"read","arguments":{"path":"a.txt"}}\r\n\nnonsense\n{"tool":"pwd"}'
    )
    read, invalid_line, pwd = map(json.loads, result.stdout.splitlines())
    expected_hash = compute_sha256("hi\n")
    assert read["text"] == f"root-1:a.txt lines 1-1 of 1 sha256={expected_hash}\n1\thi\n"
    assert read["result"]["text"] == "hi\n"
    assert not invalid_line["ok"]
    assert pwd["result"]["roots"][0]["name"] == "app"


def test_the_plan_option_rejects_changes(environment):
    (result,) = environment.call_tools(("create", {"path": "b", "content": ""}), arguments=["--plan"])
    assert "Plan mode" in result["text"]


def test_commands_get_the_login_shells_path_with_the_home_directory_redacted(environment):
    (environment.home / ".profile").write_text('echo Welcome\nPATH="$HOME/tools:$PATH"\n')
    output = environment.call_tool("run", command="env")["result"]["output"]
    assert "~/tools:" in output
    assert str(environment.home) not in output


def test_commands_do_not_get_the_bearer_token(environment):
    environment.set_server(bearer_token_env="GATEWAY_TOKEN")
    environment.variables["GATEWAY_TOKEN"] = "t0ken"
    output = environment.call_tool("run", command="env")["result"]["output"]
    assert "PATH=" in output
    # Redaction would hide the value even if the command received it, so check the name too.
    assert "GATEWAY_TOKEN" not in output
    assert "t0ken" not in output


def test_search_agrees_with_ripgrep(environment):
    root = agents.MODULES / "pi-new"
    ripgrep = [
        agents.find_bundled_program("codex-new", "rg"),
        "--sort=path",
        "--hidden",
        "--no-ignore",
        "--crlf",
        "-n",
        "-0",
    ]
    for query, flags in [
        ("createAgentSession", []),
        ("rpc mode", ["-i"]),
        (r"^export class \w+Component\b", []),
        (r"界|→ \w+$", []),
    ]:
        ripgrep_output = subprocess.run(
            [*ripgrep, *flags, query], cwd=root, stdin=subprocess.DEVNULL, capture_output=True
        ).stdout
        expected = [
            line.decode(errors="replace").partition(":")[0].split("\0") for line in ripgrep_output.split(b"\n")[:-1]
        ]
        matches = []
        page = {"truncated": True}
        while page["truncated"]:
            arguments = {
                "query": query,
                "regex": True,
                "ignoreCase": bool(flags),
                "includeIgnored": True,
                "offset": len(matches),
            }
            page = environment.call_tools(("search", arguments), arguments=["--root", root])[0]["result"]
            matches += [[match["path"], str(match["line"])] for match in page["matches"]]
        assert matches == expected
        assert matches


@pytest.mark.parametrize("has_hard_link", [False, True])
def test_a_full_disk_leaves_the_original_file_intact(environment, has_hard_link):
    text = "x" * 1_000_000 + "old"
    path = environment.write_file("a.txt", text)
    if has_hard_link:
        os.link(path, environment.directory / "other")
    original_files = environment.read_project_files()

    def run_out_of_space():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_100, 1_000_100))

    write = {
        "path": "a.txt",
        "expectedSha256": compute_sha256(text),
        "replacements": [{"old": "old", "new": "y" * 500}],
    }
    calls = ("write", write), ("create", {"path": "b.txt", "content": text * 2})
    results = environment.call_tools(*calls, preexec_fn=run_out_of_space, restore_signals=False)
    assert ["too large" in result["text"] for result in results] == [True, True]
    assert environment.read_project_files() == original_files


def test_an_unreadable_directory_is_reported(environment):
    environment.write_file("open/a.txt", "needle")
    environment.write_file("shut/a.txt", "needle").parent.chmod(0)
    # The root user ignores file permissions unless it drops these capabilities.
    command_prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    calls = '{"tool":"read","arguments":{"path":"shut/a.txt"}}\n{"tool":"search","arguments":{"query":"needle"}}\n'
    result = subprocess.run(
        [*command_prefix, *environment.build_command("tool")],
        input=calls.encode(),
        cwd=environment.project,
        env=environment.variables,
        capture_output=True,
    )
    (environment.project / "shut").chmod(0o700)
    read, search = (json.loads(line)["text"] for line in result.stdout.splitlines())
    assert read.startswith("FAILED: root-1:shut/a.txt: Permission denied")
    assert search.startswith("open/a.txt\n1:needle\n[Left out: 1 unreadable")


def test_a_linked_worktree_has_the_excludes_of_its_repository(environment):
    environment.write_file("a.txt", "needle\n")
    commit_all(environment)
    environment.write_file(".git/info/exclude", "*.local\n")
    worktree = environment.project.parent / "linked"
    environment.run_git("worktree", "add", str(worktree))
    (worktree / "b.local").write_text("needle\n")
    [response] = environment.call_tools(("search", {"query": "needle"}), cwd=worktree)
    assert [match["path"] for match in response["result"]["matches"]] == ["a.txt"]


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root can give a file to another user")
def test_an_edit_keeps_the_owner_of_a_group_writable_file(environment):
    environment.write_file("shared.txt", "old\n")
    path = environment.project / "shared.txt"
    os.chown(path, 1234, os.getegid())
    path.chmod(0o664)
    environment.launcher = UNPRIVILEGED_LAUNCHER
    replacements = [{"old": "old", "new": "new"}]
    environment.call_tool("write", path="shared.txt", expectedSha256=compute_sha256("old\n"), replacements=replacements)
    assert (path.read_text(), path.stat().st_uid) == ("new\n", 1234)
