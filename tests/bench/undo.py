"""Undo and redo beside `git stash`, the size of the history, and how an undo scales."""

import collections
import itertools
import sysconfig
from pathlib import Path

from harness.environment import compute_sha256
from harness.model import make_call_response, make_text_response

from .measure import create_environment, measure_medians, print_comparison
from .sizes import CALLS_PER_REPLY, EDITED_LINE, STDLIB_FILES, make_write_arguments, time_command

LARGE_FILE_BYTES = 30_000_000


def run_turn(environment, replies):
    environment.model.requests = collections.deque(maxlen=1)
    environment.model.queue_replies(*replies, make_text_response("Done."))
    time_command(environment, *environment.build_command("chat", "--approve", "all", "go"))


def time_sidecar(environment, name):
    return time_command(environment, *environment.build_command(name))


def compare_with_stash(file_count):
    with create_environment("codex-new") as environment:
        calls = []
        for number, path in zip(range(file_count), itertools.cycle(STDLIB_FILES)):
            # The comment makes each file's content distinct.
            text = f"{EDITED_LINE}{path.read_text('utf-8')}# {number}\n"
            name = f"d{number % 20}/f{number}.py"
            environment.write_file(name, text)
            calls.append(make_call_response("write", **make_write_arguments(name, text)))
        for command in ("init", "add .", "commit -m start"):
            environment.run_git(*command.split())
        run_turn(
            environment, [calls[start : start + CALLS_PER_REPLY] for start in range(0, file_count, CALLS_PER_REPLY)]
        )
        stash = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "stash"]
        undo_time, redo_time, stash_time, _ = measure_medians(
            lambda: time_sidecar(environment, "undo"),
            lambda: time_sidecar(environment, "redo"),
            lambda: time_command(environment, *stash),
            lambda: time_command(environment, *stash, "pop"),
        )
        print_comparison(f"`undo` of {file_count} files, against `git stash`", undo_time, stash_time, 1)
        print_comparison(f"`redo` of {file_count} files, against `git stash`", redo_time, stash_time, 1)


def generate_large_source():
    """Returns source in which no chunk repeats, so that only the edits can share storage."""
    paths = sorted(Path(sysconfig.get_paths()["stdlib"]).rglob("*.py"))
    lines = itertools.cycle(line for path in paths for line in path.read_text("ascii", "ignore").splitlines())
    numbered_lines = (f"{line} # {number}\n" if number % 50 == 0 else f"{line}\n" for number, line in enumerate(lines))
    return "".join(itertools.islice(numbered_lines, LARGE_FILE_BYTES // 20))[:LARGE_FILE_BYTES].replace("\0", "")


def measure_history_size():
    with create_environment("codex-new") as environment:
        source = generate_large_source()
        part_length = len(source) // 24
        text = "".join(f"\nvalue_{index} = 1\n{source[index * part_length :][:part_length]}" for index in range(24))
        original_bytes = environment.write_file("large.py", text).read_bytes()
        calls = []
        for index in range(24):
            replacement = {"old": f"\nvalue_{index} = 1\n", "new": f"\nvalue_{index} = 22\n"}
            arguments = {"path": "large.py", "expectedSha256": compute_sha256(text), "replacements": [replacement]}
            calls.append(make_call_response("write", **arguments))
            text = text.replace(replacement["old"], replacement["new"])
        run_turn(environment, calls)
        assert environment.read_file("large.py") == text
        state_megabytes = sum(path.stat().st_size for path in environment.state_directory.glob("state.sqlite*")) / 1e6
        print_comparison("State after 24 edits of a 30 MB file, against the limit", state_megabytes, 100, 1, "MB")
        print(f"`undo` of those edits: {time_sidecar(environment, 'undo') * 1000:.0f} ms")
        assert (environment.project / "large.py").read_bytes() == original_bytes


def time_restoration(file_count):
    """Times the undo of a deletion in a new project, so that no earlier round has lengthened its history."""
    with create_environment("codex-new") as environment:
        for number in range(file_count):
            environment.write_file(f"tree/d{number // 100}/f{number}.txt", f"file {number}\n" * 50)
        run_turn(environment, [make_call_response("delete", path="tree")])
        return time_sidecar(environment, "undo")


def measure_deletion_scaling():
    times = measure_medians(lambda: time_restoration(10_000), lambda: time_restoration(1_000), rounds=5)
    print_comparison("`undo` of 10,000 deleted files, against 1,000", *times, 12)


def measure_undo():
    for file_count in (5, 50, 500):
        compare_with_stash(file_count)
    measure_history_size()
    measure_deletion_scaling()
