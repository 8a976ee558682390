"""Restores tests/fixtures/format-1, the data of a released echo, into a test's directory."""

import contextlib
import hashlib
import json
import sqlite3
import subprocess

from .agents import REPOSITORY

FIXTURE_DIRECTORY = REPOSITORY / "tests" / "fixtures" / "format-1"
WORKTREE = "state/worktrees/writer-821dc636b0e2"


def compute_fingerprint(*roots):
    return hashlib.sha256("\0".join(sorted(map(str, roots))).encode()).hexdigest()[:32]


def restore_format_1(environment):
    worktree = environment.directory / WORKTREE
    substitutions = {
        "@BASE@": str(environment.directory),
        "@PROJECT_FINGERPRINT@": compute_fingerprint(environment.project),
        "@WORKER_FINGERPRINT@": compute_fingerprint(worktree, worktree / "service"),
    }

    def read_fixture(name):
        text = (FIXTURE_DIRECTORY / name).read_text("utf-8")
        for placeholder, value in substitutions.items():
            text = text.replace(placeholder, value)
        return text

    environment.run_git("init", "--initial-branch=main")
    stream = "\n".join(json.loads(read_fixture("git-fast-import.json"))).encode("latin-1")
    subprocess.run(
        ["git", "fast-import", "--quiet"], input=stream, cwd=environment.project, env=environment.variables, check=True
    )
    # The ref exists only to carry the worktree's detached commit through the export.
    environment.run_git("update-ref", "-d", "refs/worktree-base")

    files = json.loads(read_fixture("files.json"))
    transcripts = FIXTURE_DIRECTORY / "transcripts"
    for path in transcripts.rglob("*.jsonl"):
        files[path.relative_to(transcripts)] = read_fixture(path)
    for name, content in files.items():
        path = environment.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
    environment.run_git("read-tree", "HEAD")
    environment.run_git("-C", worktree, "read-tree", "HEAD")
    # Pi resumes in the working directory that its session file names.
    (environment.state_directory / "pi" / "empty").mkdir()

    with contextlib.closing(sqlite3.connect(environment.state_directory / "state.sqlite")) as database:
        database.executescript(read_fixture("state.sql"))
