"""Isolated workers: creating a git worktree, and applying its changes."""

import shlex

import pytest
from harness.model import make_call_response, make_edit_response, make_text_response
from harness.plans import WORKTREE_ISOLATION, make_worker

from features.workers.helpers import change_worktree, commit_all, get_worker_requests, run_script, run_workers


def make_edit_replies(path, old, new):
    return [make_call_response("read", path=path), make_edit_response(path, old, new)]


def test_worktrees_start_from_the_working_tree_and_are_merged_on_apply(latest_codex_env):
    lines = "".join(f"line {number}.\n" for number in range(20))
    for name in ("shared.txt", "clash.txt", "gone.txt"):
        latest_codex_env.write_file(name, lines)
    latest_codex_env.run_git("init")
    latest_codex_env.run_git("add", ".")
    latest_codex_env.run_git("commit", "-m", "start")
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        latest_codex_env.write_file(
            f".git/hooks/{hook}", f"#!/bin/sh\ntouch {latest_codex_env.directory}/hook-ran"
        ).chmod(0o755)
    latest_codex_env.write_file("uncommitted.txt", "draft\n")
    original_head = latest_codex_env.read_file(".git/HEAD")
    original_index = (latest_codex_env.project / ".git/index").read_bytes()

    overlap_barrier = latest_codex_env.model.create_barrier()
    latest_codex_env.model.worker_replies["a"] += [
        *make_edit_replies("shared.txt", "line 1.", "by a"),
        make_call_response("move", path="gone.txt", to="new/moved.txt"),
        make_text_response(overlap_barrier, "A."),
    ]
    latest_codex_env.model.worker_replies["b"] += [
        *make_edit_replies("shared.txt", "line 18.", "by b"),
        *make_edit_replies("clash.txt", "line 5.", "by b"),
        make_text_response(overlap_barrier.open, "B."),
    ]
    latest_codex_env.model.worker_replies["c"] += [
        make_call_response("read", path="shared.txt"),
        *make_edit_replies("uncommitted.txt", "draft", "by c"),
        make_text_response("C."),
    ]
    result = run_workers(
        latest_codex_env,
        make_worker("a", **WORKTREE_ISOLATION),
        make_worker("b", **WORKTREE_ISOLATION),
        make_worker("c", dependsOn=["a"], **WORKTREE_ISOLATION),
    )
    assert result.returncode == 0, result.stdout + result.stderr
    request_of_c = get_worker_requests(latest_codex_env, "c")[-1]
    assert "by a" in request_of_c.results[0]
    assert "by b" not in request_of_c.results[0]
    assert str(latest_codex_env.directory) not in request_of_c.text
    assert latest_codex_env.read_file("shared.txt") == lines
    assert latest_codex_env.read_file(".git/HEAD") == original_head
    assert (latest_codex_env.project / ".git/index").read_bytes() == original_index
    assert "◆ c: uncommitted.txt\n@@ -1,1 +1,1 @@\n-draft\n+by c" in latest_codex_env.run_sidecar("dots diff").stdout

    latest_codex_env.write_file("clash.txt", lines.replace("line 5.", "mine"))
    apply_result = latest_codex_env.run_sidecar("dots apply")
    assert apply_result.returncode == 1
    assert "clash.txt was edited since" in apply_result.stderr
    assert latest_codex_env.read_file("shared.txt") == lines.replace("line 1.", "by a").replace("line 18.", "by b")
    assert latest_codex_env.read_file("uncommitted.txt") == "by c\n"
    assert latest_codex_env.read_file("new/moved.txt") == lines
    assert "mine" in latest_codex_env.read_file("clash.txt")
    assert [path.name[0] for path in (latest_codex_env.state_directory / "worktrees").iterdir()] == ["b"]
    assert not (latest_codex_env.directory / "hook-ran").exists()
    assert latest_codex_env.run_sidecar("undo").returncode == 0
    assert latest_codex_env.read_file("shared.txt") == latest_codex_env.read_file("gone.txt") == lines


@pytest.mark.parametrize("nested", ["vendor/lib", "new", "src"])
def test_a_nested_repository_runs_nothing_and_is_kept(latest_codex_env, nested):
    latest_codex_env.write_file("vendor/lib/x", "x\n")
    commit_all(latest_codex_env, "vendor/lib")
    latest_codex_env.write_file("src/y", "y\n")
    latest_codex_env.write_file(".gitignore", "vendor/\n")
    commit_all(latest_codex_env)
    script = f"""set -e; touch made; git clone -q {latest_codex_env.project}/vendor/lib clone; mkdir -p {nested}
        mv clone/.git clone/x {nested}; cd {nested}; echo 'x filter=t' > .gitattributes
        git config filter.t.clean 'touch {latest_codex_env.directory}/marker; cat'; echo y > x"""
    change_worktree(latest_codex_env, script)
    apply_result = latest_codex_env.run_sidecar("dots apply")
    assert apply_result.returncode == 0
    assert f"not applied: {nested}" in apply_result.stdout + apply_result.stderr
    assert "made" in latest_codex_env.read_project_files()
    assert not (latest_codex_env.directory / "marker").exists()
    assert list(latest_codex_env.state_directory.glob(f"worktrees/*/{nested}/.git"))


def commit_with_filter(environment, *names):
    """Commits the files `names`, each containing `old`, to a new repository with a ROT13 clean and smudge filter."""
    environment.write_file("filter.sh", "tr a-z n-za-m\n")
    environment.write_file(".gitattributes", "*.txt filter=t\n")
    for name in names:
        environment.write_file(name, "old\n")
    environment.run_git("init")
    for direction in ("clean", "smudge"):
        environment.run_git("config", f"filter.t.{direction}", "sh filter.sh")
    environment.run_git("add", "filter.sh")
    commit_all(environment)


def test_git_filters_do_not_run_a_script_that_a_worker_changed(latest_codex_env):
    commit_with_filter(latest_codex_env, "a.txt")
    run_script(latest_codex_env, f"echo 'touch {latest_codex_env.directory}/marker; cat' > filter.sh; echo new > a.txt")
    assert "-old\n+new" in latest_codex_env.run_sidecar("dots diff").stdout
    assert not (latest_codex_env.directory / "marker").exists()


def test_special_file_names_and_converted_line_endings_are_applied(latest_codex_env):
    names = ["-dash", "tab\there", 'quote"d', "界/deep/er", ":(glob)*"]
    latest_codex_env.write_file(".gitattributes", "* text eol=crlf\n")
    for name in names:
        latest_codex_env.write_file(name, "old\r\n")
    commit_all(latest_codex_env)
    run_script(latest_codex_env, "".join(f"printf 'new\\r\\n' > {shlex.quote('./' + name)}; " for name in names))
    apply_result = latest_codex_env.run_sidecar("dots apply")
    assert apply_result.returncode == 0, apply_result.stderr
    assert [(latest_codex_env.project / name).read_bytes() for name in names] == [b"new\r\n"] * len(names)
    assert not list((latest_codex_env.state_directory / "worktrees").iterdir())


def test_a_dependent_worker_can_edit_filtered_files(latest_codex_env):
    commit_with_filter(latest_codex_env, "shared.txt", "second.txt")
    latest_codex_env.model.worker_replies["a"] += [
        *make_edit_replies("shared.txt", "old", "new"),
        make_text_response("Done."),
    ]
    latest_codex_env.model.worker_replies["b"] += [
        *make_edit_replies("shared.txt", "new", "newer"),
        *make_edit_replies("second.txt", "old", "new"),
        make_text_response("Done."),
    ]
    result = run_workers(
        latest_codex_env,
        make_worker("a", **WORKTREE_ISOLATION),
        make_worker("b", dependsOn=["a"], **WORKTREE_ISOLATION),
    )
    assert result.returncode == 0
    assert "◆ b: shared.txt\n@@ -1,1 +1,1 @@\n-new\n+newer" in latest_codex_env.run_sidecar("dots diff").stdout
    apply_result = latest_codex_env.run_sidecar("dots apply")
    assert apply_result.returncode == 0
    assert latest_codex_env.read_file("shared.txt") == "newer\n"
    assert latest_codex_env.read_file("second.txt") == "new\n"


def test_inherited_git_variables_do_not_change_the_users_index(latest_codex_env):
    latest_codex_env.write_file("a.txt", "old\n")
    commit_all(latest_codex_env)
    latest_codex_env.write_file("a.txt", "staged\n")
    latest_codex_env.run_git("add", "a.txt")
    latest_codex_env.write_file("a.txt", "unstaged\n")
    latest_codex_env.variables.update(
        GIT_DIR=f"{latest_codex_env.project}/.git", GIT_INDEX_FILE=f"{latest_codex_env.project}/.git/index"
    )
    latest_codex_env.model.worker_replies["a"] += [
        *make_edit_replies("a.txt", "unstaged", "new"),
        make_text_response("Done."),
    ]
    assert run_workers(latest_codex_env, make_worker("a", **WORKTREE_ISOLATION)).returncode == 0
    assert latest_codex_env.run_sidecar("dots apply").returncode == 0
    assert latest_codex_env.run_git("show", ":a.txt") == "staged\n"
    assert latest_codex_env.read_file("a.txt") == "new\n"


def test_apply_keeps_ignored_files(latest_codex_env):
    latest_codex_env.write_file(".gitignore", "local/\n")
    commit_all(latest_codex_env)
    run_script(latest_codex_env, "mkdir local; echo work > local/report.md")
    apply_result = latest_codex_env.run_sidecar("dots apply")
    assert "not applied: local/report.md" in apply_result.stdout + apply_result.stderr
    assert [path.read_text() for path in latest_codex_env.state_directory.rglob("report.md")] == ["work\n"]


@pytest.mark.parametrize("name", ["tracked", "new"])
def test_a_huge_result_is_refused_before_git_stores_it(latest_codex_env, name):
    latest_codex_env.write_file("tracked", "small\n")
    commit_all(latest_codex_env)
    run_script(latest_codex_env, f"dd if=/dev/null of={name} bs=1048576 seek=257")
    original_objects = set(latest_codex_env.project.glob(".git/objects/*/*"))
    apply_result = latest_codex_env.run_sidecar("dots apply")
    assert apply_result.returncode == 1, apply_result.stderr
    assert "over 256 MiB" in apply_result.stderr, apply_result.stderr
    assert set(latest_codex_env.project.glob(".git/objects/*/*")) == original_objects


def test_modes_symlinks_and_protected_files_are_reported_as_separate_conflicts(latest_codex_env):
    latest_codex_env.write_file("s.sh", "true\n")
    commit_all(latest_codex_env)
    latest_codex_env.model.worker_replies["b"] += [
        make_call_response("read", path="made"),
        make_call_response("read", path=".envrc"),
        make_text_response("Done."),
    ]
    script = "chmod +x s.sh; ln -s s.sh link; echo text | tee made .envrc .zshrc"
    change_worktree(latest_codex_env, script, make_worker("b", dependsOn=["a"], **WORKTREE_ISOLATION))
    ordinary_read, denied_read = get_worker_requests(latest_codex_env, "b")[-1].results
    assert not ordinary_read.startswith("FAILED")
    assert denied_read.startswith("FAILED")
    assert "◆ a: link\nIt is a link" in latest_codex_env.run_sidecar("dots diff").stdout
    apply_result = latest_codex_env.run_sidecar("dots apply")
    assert apply_result.returncode == 1
    assert latest_codex_env.read_file("made") == "text\n"
    conflicts = ("s.sh was made executable", "link is a link", ".zshrc steers", ".envrc is denied")
    assert all(conflict in apply_result.stderr for conflict in conflicts)
