"""Helpers that several tests in this directory use."""

import os

from harness.environment import compute_sha256
from harness.model import make_call_response, make_text_response


def make_rewrite_call(path, old, new):
    """Returns a call that replaces the whole text `old` of the file `path`."""
    return make_call_response(
        "write", path=path, expectedSha256=compute_sha256(old), replacements=[{"old": old, "new": new}]
    )


def run_chat_turn(environment, *calls, arguments=()):
    environment.model.queue_replies(*calls, make_text_response("Done."))
    result = environment.run_sidecar("chat", "--approve", "all", *arguments, "go")
    assert result.returncode == 0, result.stderr
    assert "✗" not in result.stdout, result.stdout


def run_checked(environment, name, *arguments, **options):
    result = environment.run_sidecar(name, *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def snapshot_tree(directory):
    """Returns the mode of every entry outside `.git`, with its content or its link's target."""

    def describe_entry(path):
        content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        return path.lstat().st_mode, content

    paths = (path for path in directory.rglob("*") if ".git" not in path.parts)
    return {path.relative_to(directory).as_posix(): describe_entry(path) for path in paths}
