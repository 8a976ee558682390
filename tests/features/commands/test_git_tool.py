"""The read-only `git` tool."""

import shlex

import pytest

from features.workers.helpers import commit_all

from .helpers import SECRET, needs_sandbox


@pytest.fixture
def repository(environment):
    """Has denied files in two commits, in the index, changed on disk and untracked."""
    environment.set_setting("local_tools.denied_globs", ["private/"])
    names = ["a.txt", "src/b.txt", ".env", "src/ké y.pem", "secrets/db.yaml", "private/c.txt"]
    for version in ["one", "two", "three"]:
        for name in names:
            environment.write_file(name, f"{version} {'public' if name in names[:2] else SECRET}\n")
        if version == "one":
            commit_all(environment)
        elif version == "two":
            environment.run_git("commit", "-am", "second")
    environment.run_git("add", "secrets")
    environment.write_file("new.pem", SECRET)
    return environment


def call_git(environment, command, *options, **arguments):
    call = ("git", {"args": shlex.split(command), **arguments})
    return environment.call_tools(call, arguments=("--approve", "none", *options))[0]


def read_git_files(environment):
    return {path: path.read_bytes() for path in (environment.project / ".git").rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("status", "modified:   a.txt"),
        ("status -sb --ignored -uall", " M src/b.txt"),
        ("diff", "+three public"),
        ("diff HEAD~ -U1 --stat -p", "-one public"),
        ("diff --cached", "No output"),
        ("diff HEAD~..HEAD -- '*'", "+two public"),
        ("diff --color=never --exit-code -- . :!a.txt", "+++ b/src/b.txt"),
        ("diff src", "+three public"),
        ("log -p --all", "+one public"),
        ("log -n 1 --name-status", "M\ta.txt"),
        ("log --format=%s", "second\nstart\n"),
        (f"log -S {SECRET} --format=%s", "No output"),
        ("log --follow -p a.txt", "+one public"),
        ("show", "+two public"),
        ("show HEAD~:src/b.txt", "one public"),
        ("show :a.txt", "two public"),
        ("blame -L 1,1 HEAD a.txt", "two public"),
    ],
)
def test_a_query_needs_no_approval_and_shows_no_denied_file(repository, command, expected):
    original = read_git_files(repository)
    answer = call_git(repository, command)
    assert answer["ok"] and expected in answer["text"], answer
    assert not any(word in answer["text"] for word in [SECRET, ".env", ".pem", "db.yaml", "c.txt"]), answer
    assert read_git_files(repository) == original


def test_every_other_way_to_a_denied_file_is_refused(repository):
    blob_id = repository.run_git("rev-parse", "HEAD:.env").strip()
    tree_id = repository.run_git("rev-parse", "HEAD:secrets").strip()
    repository.run_git("tag", "-am", "a", "tagged", blob_id)
    (repository.home / "outside").write_text(SECRET)
    commands = f"""show HEAD:.env|show HEAD:./src/../.env|show :.env|show :0:.env|show {blob_id}|show tagged
        |show HEAD:|show {tree_id}:db.yaml|diff {tree_id} HEAD|diff HEAD:secrets HEAD~:secrets|diff {blob_id} a.txt
        |blame .env|diff -- .env|log -p -- :/.env|diff --no-index a.txt .env|diff a.txt ../outside
        |diff -- a.txt ../outside|blame --contents .env a.txt|blame -S .env a.txt|log -L 1,1:.env|diff --output=written
        |diff --outp=written|diff -pO.env|diff -C -C|log --ext-diff|log --textconv|show --show-signature
        |-c a.b=c status|commit -am a|stash"""
    calls = [("git", {"args": command.split()}) for command in commands.split("|")]
    for call, answer in zip(calls, repository.call_tools(*calls)):
        assert not answer["ok"] and SECRET not in answer["text"], (call, answer)


def test_a_denied_file_that_was_renamed_keeps_its_old_content_hidden(repository):
    repository.write_file(".env", f"{SECRET}\n" + "public line\n" * 20)
    repository.run_git("commit", "-am", "long")
    repository.run_git("mv", ".env", "renamed.txt")
    repository.write_file("renamed.txt", "public line\n" * 20)
    repository.run_git("commit", "-am", "rename")
    for command in ["show", "show -M", "diff HEAD~ HEAD", "log -p --follow renamed.txt", "blame renamed.txt"]:
        assert SECRET not in call_git(repository, command)["text"], command


def test_a_denied_file_that_a_merge_renamed_stays_hidden(environment):
    public_lines = "".join(f"line {number}\n" for number in range(20))
    environment.write_file(".env", f"{public_lines}{SECRET}\n")
    commit_all(environment)
    for command in ["branch other", "commit --allow-empty -m one", "checkout other", "commit --allow-empty -m two"]:
        environment.run_git(*command.split())
    for command in ["merge --no-commit -", "mv .env .env.example"]:
        environment.run_git(*command.split())
    environment.write_file(".env.example", f"{public_lines}changeme\n")
    environment.run_git("commit", "-am", "merge")
    for command in ["show", "show -m", "show --first-parent", "log -1 --cc", "log -1 -c -p", "show --cc -m"]:
        answer = call_git(environment, command)
        assert answer["ok"] and "changeme" in answer["text"] and SECRET not in answer["text"], (command, answer)


def test_a_changed_line_ending_is_visible(environment):
    environment.write_file("a.txt", "a\r\n")
    commit_all(environment)
    environment.write_file("a.txt", "a\n")
    assert call_git(environment, "diff")["text"].endswith("-a\\r\n+a\n")


def test_a_commit_of_denied_files_alone_is_still_listed(repository):
    repository.run_git("commit", "-m", "only denied")
    assert call_git(repository, "log -2 --stat --format=%s")["text"].startswith("only denied\nsecond\n")


def test_a_root_within_a_repository_sees_only_its_own_files(repository):
    for command in ["status -s", "diff", "log -p", "show --stat"]:
        text = call_git(repository, command, "--root", "src")["text"]
        assert "b.txt" in text and "a.txt" not in text and SECRET not in text, (command, text)
    assert not call_git(repository, "show HEAD:a.txt", "--root", "src")["ok"]
    assert call_git(repository, "show HEAD:./b.txt", "--root", "src")["text"] == "two public\n"


def test_path_selects_a_directory_or_a_file(repository):
    assert call_git(repository, "blame -s b.txt", path="src")["text"].endswith("three public\n")
    assert call_git(repository, "diff --name-only", path="src/b.txt")["text"] == "src/b.txt\n"


@needs_sandbox
def test_no_configured_program_runs(repository):
    marker = repository.home / "marker"
    program = repository.home / "program"
    program.write_text(f"#!/bin/sh\ntouch {marker}\ncat\n")
    program.chmod(0o755)
    commit = repository.run_git("cat-file", "commit", "HEAD")
    signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n a\n -----END PGP SIGNATURE-----"
    (repository.home / "commit").write_text(commit.replace("\n\n", f"\n{signature}\n\n", 1))
    repository.run_git(
        "reset", "--soft", repository.run_git("hash-object", "-wt", "commit", repository.home / "commit").strip()
    )
    repository.write_file(".gitattributes", "* diff=a filter=b.c\n")
    (repository.project / ".git/hooks/post-index-change").symlink_to(program)
    keys = (
        "core.fsmonitor core.pager pager.log diff.external diff.a.textconv diff.a.command filter.b.c.clean gpg.program"
    )
    for key in keys.split():
        repository.run_git("config", key, str(program))
    for key in ["filter.b.c.required", "log.showSignature"]:
        repository.run_git("config", key, "true")
    for command in ["status", "diff", "log -p", "log --format=%G?", "show", "show HEAD:a.txt", "blame a.txt"]:
        call_git(repository, command)
        assert not marker.exists(), command
    assert "+three public" in call_git(repository, "diff")["text"]
    repository.call_tool("run", command="true")
    assert not marker.exists()


def test_long_output_is_paged(environment):
    text = "".join(f"line {number}\n" for number in range(20_000))
    environment.write_file("a.txt", text)
    commit_all(environment)
    pages = []
    while not pages or pages[-1]["truncated"]:
        offset = sum(page["output"].count("\n") for page in pages)
        pages.append(call_git(environment, "show HEAD:a.txt", offset=offset)["result"])
    assert "".join(page["output"] for page in pages) == text and len(pages) > 3


def test_failures_name_their_cause(environment):
    assert "not in a git repository" in call_git(environment, "status")["text"]
    environment.run_git("init")
    assert "No commits yet" in call_git(environment, "status")["text"]
    assert "does not have any commits" in call_git(environment, "log")["text"]
    assert "neither a commit nor a file" in call_git(environment, "diff missing")["text"]
