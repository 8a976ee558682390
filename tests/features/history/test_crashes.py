"""strace kills the sidecar, or fails its system call, at each point where it writes."""

import itertools
import os
import shutil
import subprocess
import sys

import pytest
from harness.model import DEFAULT_TIMEOUT_SECONDS, make_call_response, make_text_response
from harness.plans import WORKTREE_ISOLATION, make_worker

from features.history.helpers import make_rewrite_call, run_chat_turn, run_checked, snapshot_tree
from features.workers.helpers import commit_all, run_workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs strace")

# SQLite writes with pwrite64, and each of its commits is followed by an fsync.
WRITE_CALLS = [
    "write",
    "pwrite64",
    "ftruncate",
    "fsync",
    "fchmod",
    "mkdirat",
    "symlinkat",
    "renameat",
    "renameat2",
    "unlinkat",
]
LINKED_FILES = {"linked", "other name"}


def run_with_fault(environment, name, system_call, fault, *options):
    """Runs the command `name` under strace. Returns its result, or `None` if the fault was never injected."""
    log = environment.directory / "strace.log"
    strace = [shutil.which("strace"), "-o", log, f"--trace={system_call}", f"--inject={system_call}:{fault}", *options]
    result = subprocess.run(
        [*strace, "--follow-forks", *environment.build_command(name)],
        cwd=environment.project,
        env=environment.variables,
        capture_output=True,
        text=True,
        timeout=DEFAULT_TIMEOUT_SECONDS,
    )
    if "SIGKILL" in log.read_text() or "INJECTED" in log.read_text():
        return result
    assert result.returncode == 0, result.stderr
    return None


def recover_project(environment):
    """Takes the write locks with a call that then fails, so that only the recovery changes files."""
    assert not environment.call_tool("delete", path="missing")["ok"]


@pytest.fixture
def trees(latest_codex_env):
    """Runs a turn with each kind of operation. Returns the tree after `undo` and the tree after `redo`."""
    for name in ["edited", "linked", "left", "right", "tool", "deleted/private/run.sh"]:
        latest_codex_env.write_file(name, f"{name}\n")
    project = latest_codex_env.project
    os.link(project / "linked", project / "other name")
    (project / "deleted/link").symlink_to("private")
    (project / "deleted/private/run.sh").chmod(0o755)
    (project / "deleted/private").chmod(0o700)
    before = snapshot_tree(project)
    moves = [("left", "temporary"), ("right", "left"), ("temporary", "right"), ("tool", "deleted/tool")]
    run_chat_turn(
        latest_codex_env,
        make_rewrite_call("edited", "edited\n", "new\n"),
        make_rewrite_call("linked", "linked\n", "a longer text\n"),
        *(make_call_response("move", path=path, to=to) for path, to in moves),
        make_call_response("delete", path="deleted"),
        make_call_response("create", path="tool/main.py", content="new\n"),
    )
    return {"undo": before, "redo": snapshot_tree(project)}


def assert_files_are_whole(tree, trees):
    contents = {content for expected in trees.values() for _, content in expected.values()}
    for path, (_, content) in tree.items():
        # A file with hard links is overwritten in place, so only the recovery makes it whole.
        assert content in contents or path.endswith(".tmp") or path in LINKED_FILES, path


@pytest.mark.parametrize(("name", "opposite"), [("undo", "redo"), ("redo", "undo")])
def test_a_kill_at_each_write_leaves_whole_files_and_a_retry_finishes(latest_codex_env, trees, name, opposite):
    project = latest_codex_env.project
    if name == "redo":
        run_checked(latest_codex_env, "undo")
    partial_count = 0
    for system_call in WRITE_CALLS:
        for number in itertools.count(1):
            is_killed = run_with_fault(latest_codex_env, name, system_call, f"signal=KILL:when={number}")
            assert_files_are_whole(snapshot_tree(project), trees)
            if snapshot_tree(project) not in trees.values():
                partial_count += 1
                # The retry has to recover by itself in half of the cases.
                if partial_count % 2:
                    recover_project(latest_codex_env)
                    assert snapshot_tree(project) == trees[opposite], f"{system_call} {number}"
            retry = latest_codex_env.run_sidecar(name)
            assert retry.returncode == 0 or f"nothing to {name}" in retry.stderr, retry.stderr
            assert snapshot_tree(project) == trees[name], f"{system_call} {number}"
            run_checked(latest_codex_env, opposite)
            if not is_killed:
                break
    assert partial_count > 10


@pytest.mark.parametrize("fault", ["signal=KILL", "error=EIO"])
def test_a_large_batch_is_whole_after_a_fault_in_either_pass(latest_codex_env, fault):
    for number in range(40):
        latest_codex_env.write_file(f"tree/{number}", f"{number}\n")
    original = snapshot_tree(latest_codex_env.project)
    run_chat_turn(latest_codex_env, make_call_response("delete", path="tree"))
    for system_call, number in [("fchmod", 2), ("syncfs", 1), ("renameat2", 2)]:
        assert run_with_fault(latest_codex_env, "undo", system_call, f"{fault}:when={number}").returncode != 0
        if fault == "signal=KILL":
            recover_project(latest_codex_env)
        assert snapshot_tree(latest_codex_env.project) == {}
    run_checked(latest_codex_env, "undo")
    assert snapshot_tree(latest_codex_env.project) == original


def test_a_kill_during_the_recovery_is_recovered_too(latest_codex_env, trees):
    for number in range(1, 12):
        assert run_with_fault(latest_codex_env, "undo", "mkdirat", "signal=KILL:when=2")
        assert run_with_fault(latest_codex_env, "undo", "fsync", f"signal=KILL:when={number}")
        recover_project(latest_codex_env)
        assert snapshot_tree(latest_codex_env.project) == trees["redo"], number


def test_a_full_state_disk_fails_an_undo_as_a_whole(latest_codex_env, trees):
    log_path = latest_codex_env.state_directory / "state.sqlite-wal"
    rollback_count = 0
    for number in itertools.count(1, 2):
        result = run_with_fault(latest_codex_env, "undo", "pwrite64", f"error=ENOSPC:when={number}+", "-P", log_path)
        if not result or result.returncode == 0:
            break
        assert "its disk is full" in result.stderr
        assert snapshot_tree(latest_codex_env.project) == trees["redo"], number
        rollback_count += result.stderr.endswith("Nothing was changed.\n")
        recover_project(latest_codex_env)
        assert snapshot_tree(latest_codex_env.project) == trees["redo"], number
    assert snapshot_tree(latest_codex_env.project) == trees["undo"]
    assert rollback_count > 0


@pytest.mark.parametrize("system_call", ["mkdirat", "renameat", "renameat2"])
def test_a_killed_apply_is_finished_by_a_retry(latest_codex_env, system_call):
    latest_codex_env.write_file("edited", "old\n")
    commit_all(latest_codex_env)
    latest_codex_env.model.worker_replies["a"] += [
        make_rewrite_call("edited", "old\n", "new\n"),
        make_call_response("create", path="new/created", content="new\n"),
        make_text_response("Done."),
    ]
    assert run_workers(latest_codex_env, make_worker("a", **WORKTREE_ISOLATION)).returncode == 0
    original = snapshot_tree(latest_codex_env.project)
    assert run_with_fault(latest_codex_env, "dots apply", system_call, "signal=KILL", "--detach-on=execve")
    assert snapshot_tree(latest_codex_env.project) != original
    run_checked(latest_codex_env, "dots apply")
    assert {path: content for path, (_, content) in snapshot_tree(latest_codex_env.project).items()} == {
        "edited": b"new\n",
        "new": None,
        "new/created": b"new\n",
    }
    run_checked(latest_codex_env, "undo")
    assert snapshot_tree(latest_codex_env.project) == original
