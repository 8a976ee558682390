"""What a worker may read, write and run."""

import os
import tempfile

import pytest
from harness import agents
from harness.model import make_call_response, make_edit_response, make_text_response
from harness.plans import WORKTREE_ISOLATION, WRITE_ACCESS, make_worker

from features.commands.helpers import NO_NAMESPACE_LAUNCHER, only_on_linux
from features.workers.helpers import commit_all, get_worker_requests, run_script, run_workers


def test_a_worker_is_confined_to_its_directory_and_its_changes_can_be_undone(agent):
    agent.write_file("api/a.txt", "old\n")
    agent.write_file("api/private.txt", "hidden")
    agent.write_file("top.txt", "outside")
    agent.set_setting("local_tools.denied_globs", ["api/private.txt"])
    backend = agent.agent_package.split("-")[0]
    rejected_calls = [
        make_call_response("read", path="../top.txt"),
        make_call_response("read", path="root-2:top.txt"),
        make_call_response("read", path="private.txt"),
    ]
    rejected_calls += [
        make_call_response("create", path="AGENTS.md", content=""),
        make_call_response("run", command="touch ran"),
    ]
    agent.model.worker_replies["writer"] += [
        *rejected_calls,
        make_call_response("read", path="a.txt"),
        make_edit_response("a.txt", "old", "new"),
        make_text_response("Edited it."),
    ]
    agent.model.worker_replies["reader"] += [
        make_call_response("create", path="b", content=""),
        make_text_response("Read it."),
    ]
    original_files = agent.read_project_files()
    result = run_workers(
        agent,
        make_worker("writer", backend=backend, cwd="api", **WRITE_ACCESS),
        make_worker("reader", backend=backend, dependsOn=["writer"]),
    )
    assert result.returncode == 0, result.stderr
    assert "is completed" in result.stdout, result.stderr
    assert "2 of 20 turns" in result.stdout, result.stderr
    writer = get_worker_requests(agent, "writer")[-1]
    reader = get_worker_requests(agent, "reader")[-1]
    assert [text.startswith("FAILED") for text in writer.results] == [True] * 5 + [False] * 2
    assert "read-only worker" in reader.results[0]
    assert '"output":"Edited it.\\n"' in reader.prompts[0]
    assert "dots_" not in writer.text
    assert str(agent.directory) not in writer.text
    assert agent.read_project_files() == {**original_files, "api/a.txt": b"new\n"}
    assert agent.run_sidecar("undo").returncode == 0
    assert agent.read_project_files() == original_files
    assert len(agent.run_sidecar("sessions").stdout.splitlines()) == 1


def test_allowed_commands_have_no_network_and_write_only_in_their_directory(latest_codex_env):
    latest_codex_env.install_agent("codex-new")
    latest_codex_env.write_file("api/x", "")
    latest_codex_env.run_git("init")
    with tempfile.TemporaryDirectory(dir=agents.REPOSITORY / "target") as outside_directory:
        connect_script = (
            f'import socket; socket.create_connection(("127.0.0.1", {latest_codex_env.model.url.rpartition(":")[2]}))'
        )
        command = f"touch inside ../sibling {outside_directory}/far; python3 -c '{connect_script}'"
        latest_codex_env.model.worker_replies["a"] += [
            make_call_response("run", command=command),
            make_text_response("Done."),
        ]
        result = run_workers(
            latest_codex_env, make_worker("a", cwd="api", allowedCommands=[command], **WORKTREE_ISOLATION)
        )
        assert result.returncode == 0
        assert "socket.py" in latest_codex_env.model.last_request.results[0]
        assert not os.listdir(outside_directory)
    assert latest_codex_env.run_sidecar("dots apply").returncode == 0
    assert {name for name in latest_codex_env.read_project_files() if not name.startswith(".git/")} == {
        "api/x",
        "api/inside",
    }


@only_on_linux
def test_without_a_sandbox_an_allowed_command_needs_approval(latest_codex_env):
    latest_codex_env.install_agent("codex-new")
    latest_codex_env.write_file("api/x", "")
    latest_codex_env.run_git("init")
    latest_codex_env.launcher = NO_NAMESPACE_LAUNCHER
    latest_codex_env.model.worker_replies["a"] += [
        make_call_response("run", command="touch ran"),
        make_text_response("Done."),
    ]
    result = run_workers(latest_codex_env, make_worker("a", allowedCommands=["touch ran"], **WORKTREE_ISOLATION))
    assert "$ touch ran" in result.stdout
    assert not list(latest_codex_env.directory.rglob("ran"))


@pytest.mark.parametrize("isolation", [None, "worktree"])
def test_a_dependent_workers_prompt_contains_no_local_path(latest_codex_env, isolation):
    latest_codex_env.write_file("api/x", "")
    latest_codex_env.run_git("init")
    latest_codex_env.model.worker_replies["a"].append(
        make_text_response(
            f"See {latest_codex_env.project}/api/x, {latest_codex_env.project}/y and {latest_codex_env.home}/z."
        )
    )
    latest_codex_env.model.worker_replies["b"].append(make_text_response("Done."))
    result = run_workers(
        latest_codex_env, make_worker("a"), make_worker("b", cwd="api", dependsOn=["a"], isolation=isolation)
    )
    assert result.returncode == 0
    (request,) = get_worker_requests(latest_codex_env, "b")
    assert "<unshared>/y and ~/z." in request.prompts[0]
    assert str(latest_codex_env.directory) not in request.text


def test_a_worktree_of_a_subdirectory_keeps_deny_rules_and_hides_the_repository_path(latest_codex_env):
    latest_codex_env.write_file("svc/private.txt", "hidden")
    commit_all(latest_codex_env, "svc")
    latest_codex_env.set_setting("local_tools.denied_globs", ["svc/private.txt"])
    latest_codex_env.model.worker_replies["a"].append(make_call_response("read", path="private.txt"))
    assert "gitdir: <unshared>/.git/" in run_script(latest_codex_env, "cat .git", cwd="svc")
    assert "is denied" in latest_codex_env.model.last_request.results[0]


def test_without_a_worktree_an_allowed_command_needs_approval(latest_codex_env):
    assert "rejected" in run_script(latest_codex_env, "touch AGENTS.md", isolation=None)
    assert latest_codex_env.read_project_files() == {}
