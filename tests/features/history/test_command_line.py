"""`echo-sidecar undo` and `redo`."""

import contextlib
import json
import shutil
import sqlite3

import pytest
from harness.environment import compute_sha256
from harness.model import make_call_response, make_text_response
from harness.plans import WORKTREE_ISOLATION, make_worker

from features.history.helpers import make_rewrite_call, run_chat_turn, run_checked, snapshot_tree
from features.workers.helpers import commit_all, run_workers


def edit_files(environment, *names):
    for name in names:
        environment.write_file(name, "old\n")
    run_chat_turn(environment, *(make_rewrite_call(name, "old\n", "new\n") for name in names))


def expect_refusal(environment, name, *arguments):
    """Asserts that the command exits with 1 and changes no file. Returns its result."""
    expected = snapshot_tree(environment.project)
    result = environment.run_sidecar(name, *arguments)
    assert result.returncode == 1, result.stderr
    assert snapshot_tree(environment.project) == expected
    return result


def test_a_conflict_changes_nothing_until_the_named_flag_is_given(latest_codex_env):
    edit_files(latest_codex_env, "a", "b")
    latest_codex_env.write_file("b", "mine\n")
    assert expect_refusal(latest_codex_env, "undo").stderr == (
        "Conflicts, which would be left as they are:\nb was edited since, in the same lines.\n"
        "These files would be changed:\na\n"
        "No file was changed. To go on anyway, run this again with --past-conflicts.\n"
    )
    report = json.loads(expect_refusal(latest_codex_env, "undo", "--json").stdout)
    assert report["files"] == []
    assert report["planned_files"] == ["a"]
    run_checked(latest_codex_env, "undo", "--past-conflicts")
    assert latest_codex_env.read_project_files() == {"a": b"old\n", "b": b"mine\n"}


def test_another_branch_needs_force(latest_codex_env):
    latest_codex_env.write_file("a", "old\n")
    commit_all(latest_codex_env)
    edit_files(latest_codex_env, "a")
    latest_codex_env.run_git("checkout", "-b", "other")
    assert "--force" in expect_refusal(latest_codex_env, "undo", "--past-conflicts").stderr
    run_checked(latest_codex_env, "undo", "--force")
    assert latest_codex_env.read_file("a") == "old\n"


def test_an_undo_while_the_changes_are_stashed_consumes_nothing(latest_codex_env):
    latest_codex_env.write_file("a", "old\n")
    commit_all(latest_codex_env)
    run_chat_turn(latest_codex_env, make_call_response("create", path="older", content=""))
    run_chat_turn(latest_codex_env, make_rewrite_call("a", "old\n", "new\n"), arguments=("--resume", "last"))
    latest_codex_env.run_git("stash")
    assert "Nothing to change in:\na\n" in expect_refusal(latest_codex_env, "undo").stderr
    latest_codex_env.run_git("stash", "pop")
    assert run_checked(latest_codex_env, "undo") == "Undid the changes to 1 file.\na\n"


def test_undo_and_redo_follow_the_order_of_all_chats_and_applies(latest_codex_env):
    latest_codex_env.write_file("tracked", "")
    commit_all(latest_codex_env)
    latest_codex_env.model.worker_replies["a"] += [
        make_call_response("create", path="by worker", content=""),
        make_text_response("Done."),
    ]
    assert run_workers(latest_codex_env, make_worker("a", **WORKTREE_ISOLATION)).returncode == 0
    run_chat_turn(latest_codex_env, make_call_response("create", path="by chat", content=""))
    run_checked(latest_codex_env, "dots apply")
    # The newest turn has no net effect.
    run_chat_turn(
        latest_codex_env,
        make_call_response("create", path="scratch", content=""),
        make_call_response("delete", path="scratch", expectedSha256=compute_sha256("")),
    )
    for name, expected in [("undo", "by worker"), ("undo", "by chat"), ("redo", "by chat"), ("redo", "by worker")]:
        assert json.loads(run_checked(latest_codex_env, name, "--json"))["files"] == [expected]


def test_undo_finds_a_chat_that_has_further_roots(latest_codex_env):
    other_root = latest_codex_env.home / "library"
    other_root.mkdir()
    roots = ("--root", other_root, "--root", latest_codex_env.project)
    run_chat_turn(latest_codex_env, make_call_response("create", path="root-2:a", content=""), arguments=roots)
    assert latest_codex_env.run_sidecar("undo", cwd=other_root).returncode == 1
    call = make_call_response("create", path="root-1:b", content="")
    run_chat_turn(latest_codex_env, call, arguments=(*roots, "--resume", "last"))
    run_checked(latest_codex_env, "undo")
    assert latest_codex_env.read_project_files() == {}
    assert (other_root / "b").exists()


def test_a_chat_follows_its_renamed_project_and_not_a_new_one_at_the_old_path(latest_codex_env):
    latest_codex_env.write_file("directory/a", "old\n")
    run_chat_turn(latest_codex_env, make_call_response("delete", path="directory"))
    session_id = run_checked(latest_codex_env, "sessions").split()[0]
    renamed = latest_codex_env.project.rename(latest_codex_env.home / "renamed")
    latest_codex_env.project.mkdir()
    assert "is not the one" in expect_refusal(latest_codex_env, "undo").stderr

    assert session_id in run_checked(latest_codex_env, "sessions", cwd=renamed)
    run_checked(latest_codex_env, "undo", cwd=renamed)
    latest_codex_env.model.queue_replies(make_call_response("read", path="root-1:directory/a"), make_text_response("."))
    run_checked(latest_codex_env, "chat", "--resume", session_id, "go on", cwd=renamed)
    assert "old" in latest_codex_env.model.last_request.results[-1]


def test_a_chat_resumes_by_id_in_a_project_that_was_moved_to_another_disk(latest_codex_env):
    edit_files(latest_codex_env, "a")
    session_id = run_checked(latest_codex_env, "sessions").split()[0]
    moved = shutil.copytree(latest_codex_env.project, latest_codex_env.home / "moved")
    assert "no chat" in latest_codex_env.run_sidecar("undo", "--resume", session_id, cwd=moved).stderr
    shutil.rmtree(latest_codex_env.project)
    run_checked(latest_codex_env, "undo", "--resume", session_id, "--force", cwd=moved)
    assert (moved / "a").read_text() == "old\n"


def test_a_chat_whose_history_was_dropped_says_so(latest_codex_env):
    edit_files(latest_codex_env, "a")
    session_id = run_checked(latest_codex_env, "sessions").split()[0]
    # This stands for the gigabyte that other chats have stored.
    with contextlib.closing(sqlite3.connect(latest_codex_env.state_directory / "state.sqlite")) as database, database:
        database.execute("UPDATE history_total SET size = size + (1 << 30)")
    edit_files(latest_codex_env, "b")
    assert "were dropped" in expect_refusal(latest_codex_env, "undo", "--resume", session_id).stderr


@pytest.mark.parametrize("is_newer", [False, True])
def test_an_unusable_state_file_is_explained_and_left_unchanged(latest_codex_env, is_newer):
    edit_files(latest_codex_env, "a")
    path = latest_codex_env.state_directory / "state.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    if not is_newer:
        path.write_bytes(b"damaged" * 1000)
    expected = path.read_bytes()
    message = expect_refusal(latest_codex_env, "undo").stderr
    assert ("from a newer echo" if is_newer else f"{path}: it is damaged") in message
    assert path.read_bytes() == expected
