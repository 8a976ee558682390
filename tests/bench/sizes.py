"""Times each feature at three input sizes. The sample text is Python's standard library."""

import collections
import itertools
import json
import sqlite3
import statistics
import subprocess
import sysconfig
import time
from pathlib import Path

from harness import agents
from harness.environment import compute_sha256
from harness.model import make_call_response, make_text_response
from harness.plans import WORKTREE_ISOLATION, make_worker, write_plan_file
from harness.tmux import Tmux

from .measure import create_editor, create_environment, measure_seconds

STDLIB_FILES = sorted(Path(sysconfig.get_paths()["stdlib"]).glob("*.py"))
EDITED_LINE = "first = 1\n"
CALLS_PER_REPLY = 50


def generate_source(size):
    """Returns about `size` bytes of Python source, ending with a complete line."""
    text = "".join(path.read_text("utf-8") for path in STDLIB_FILES)
    return (text * (size // len(text) + 1))[:size].rpartition("\n")[0] + "\n"


def print_table(unit, sizes, measure, rounds=5):
    """Prints the median duration of each operation at each size. `measure` yields (operation name, seconds)."""
    rows = collections.defaultdict(lambda: collections.defaultdict(list))
    for size in sizes:
        with create_environment("codex-new") as environment, create_editor(environment) as editor:
            environment.model.requests = collections.deque(maxlen=1)
            for name, elapsed in measure(environment, editor, size, range(rounds)):
                rows[name][size].append(elapsed)
    print(f"| Milliseconds for {unit} | {' | '.join(f'{size:,}' for size in sizes)} |")
    for name, samples in rows.items():
        print(f"| {name} | {' | '.join(f'{statistics.median(samples[size]) * 1000:,.1f}' for size in sizes)} |")


def time_command(environment, *command, **options):
    options = {"cwd": environment.project, "env": environment.variables, "stdout": subprocess.DEVNULL, **options}
    # `chat PROMPT` would wait for an input that is inherited and stays open.
    options.setdefault("input", b"")
    return measure_seconds(lambda: subprocess.run(command, check=True, **options))


def time_tool_call(environment, name, **arguments):
    """Times one tool call, including process start-up, as the baseline measurement does."""
    line = json.dumps({"tool": name, "arguments": arguments}).encode()
    with open(environment.directory / "answer", "wb") as answer:
        elapsed = time_command(
            environment, *environment.build_command("tool", "--approve", "all"), input=line, stdout=answer
        )
    assert json.loads((environment.directory / "answer").read_bytes())["ok"]
    return elapsed


def time_until(editor, action, condition):
    """Returns the seconds from calling `action` until `condition()` is true."""
    started = time.perf_counter()
    action()
    editor.wait_until(condition)
    return time.perf_counter() - started


def time_quick_panel(editor, caption):
    """Returns the seconds from running the palette command `caption` until its quick panel opens."""
    started = time.perf_counter()
    editor.run_palette_command(caption)
    editor.wait_for_choices()
    return time.perf_counter() - started


def make_tail_condition(editor, text):
    """Searching the whole transcript would distort the measured time."""
    return lambda: text in editor.transcript[-300:]


def make_write_arguments(path, text):
    return {
        "path": path,
        "expectedSha256": compute_sha256(text),
        "replacements": [{"old": EDITED_LINE, "new": "first = 2\n"}],
    }


def measure_file_size(environment, editor, size, rounds):
    text = generate_source(size) + EDITED_LINE
    patch = f"*** Begin Patch\n*** Update File: a.py\n@@\n-{EDITED_LINE}+first = 2\n*** End Patch"
    editor.start_chat()
    for number in rounds:
        environment.write_file("a.py", text)
        yield "`tool`: `read`", time_tool_call(environment, "read", path="a.py")
        yield (
            "Peer: `sha256sum` and `head`",
            time_command(environment, "sh", "-c", "sha256sum a.py; head -c 44000 a.py"),
        )
        yield "`tool`: `write`", time_tool_call(environment, "write", **make_write_arguments("a.py", text))
        environment.write_file("a.py", text)
        codex = agents.find_bundled_program("codex-new", "codex")
        yield "Peer: Codex's `apply_patch`", time_command(environment, codex, "--codex-run-as-apply-patch", patch)
        yield "`tool`: `create`", time_tool_call(environment, "create", path="b.py", content=text)
        yield "`tool`: `move`", time_tool_call(environment, "move", path="b.py", to="c.py")
        yield (
            "`tool`: `delete`",
            time_tool_call(environment, "delete", path="c.py", expectedSha256=compute_sha256(text)),
        )
        for state in ("a closed", "an open"):
            path = environment.write_file(f"{state} {number}.py", text)
            if state == "an open":
                view = editor.open_file(path)
            environment.model.queue_replies(
                make_call_response("write", **make_write_arguments(path.name, text)), make_text_response("Edited.")
            )
            editor.send_message("edit")
            editor.wait_for_dialog()
            elapsed = time_until(
                editor, editor.approve_dialog, lambda: not editor.transcript.splitlines()[-1].startswith("○")
            )
            yield f"Plugin: from approval to {state} file saved", elapsed
            editor.wait_for_turn_end("Changed 1 file", 2 * number + (state == "an open"))
        view.close()


def measure_changed_files(environment, editor, count, rounds):
    originals = zip(range(count), itertools.cycle(STDLIB_FILES))
    texts = {f"d{number % 20}/f{number}.py": EDITED_LINE + path.read_text("utf-8") for number, path in originals}
    for name, text in texts.items():
        environment.write_file(name, text)
    for command in ("init", "add .", "commit -m start"):
        environment.run_git(*command.split())
    calls = [make_call_response("write", **make_write_arguments(name, text)) for name, text in texts.items()]
    replies = [calls[start : start + CALLS_PER_REPLY] for start in range(0, count, CALLS_PER_REPLY)]
    environment.set_setting("local_tools", {"auto_approve": ["write"], "always_confirm": []})
    environment.model.queue_replies(*replies, make_text_response("Edited."))
    editor.start_chat()
    yield (
        "Plugin: a turn that edits them all",
        measure_seconds(lambda: editor.run_turn("edit", f"Changed {count} files")),
    )

    def time_review_key(key, remaining_count):
        return time_until(
            editor,
            lambda: editor.press_keys(key),
            lambda: f"of {remaining_count} " in editor.get_phantom_text(editor.window.active_view()),
        )

    def time_history_command(name, expected_text):
        previous_count = editor.transcript.count(expected_text)
        return time_until(
            editor,
            lambda: editor.run_palette_command(name),
            lambda: editor.transcript.count(expected_text) > previous_count,
        )

    for _ in rounds:
        yield "Plugin: undo", time_history_command("Undo Turn", "Undid")
        yield "Plugin: redo", time_history_command("Redo Turn", "Redid")
    elapsed = time_until(
        editor,
        lambda: editor.run_palette_command("Review Changes"),
        lambda: "changes" in editor.window.active_view().name(),
    )
    yield "Plugin: open the review", elapsed
    for remaining_count in range(count - 1, count - 1 - 2 * min(len(rounds), 2), -2):
        yield "Plugin: keep a hunk", time_review_key("k", remaining_count)
        yield "Plugin: revert a hunk", time_review_key("r", remaining_count - 1)
    yield "Peer: `git diff`", time_command(environment, "git", "diff")
    editor.quit()
    environment.run_git("checkout", ".")
    environment.model.worker_replies["a"] += [*replies, make_text_response("Done.")]
    time_command(
        environment,
        *environment.build_command(
            "dots run", write_plan_file(environment, make_worker("a", **WORKTREE_ISOLATION)), "--yes"
        ),
    )
    yield "`dots diff`", time_command(environment, *environment.build_command("dots diff"))
    yield "`dots apply`", time_command(environment, *environment.build_command("dots apply"))
    editor.host.load_plugin()


def measure_command_output(environment, editor, size, rounds):
    environment.write_file("log", generate_source(size))
    editor.start_chat()
    for number in rounds:
        yield "`tool`: `run`", time_tool_call(environment, "run", command="cat log")
        yield "Peer: a login shell into `tail`", time_command(environment, "sh", "-lc", "cat log | tail -c 44000")
        environment.model.queue_replies(
            make_call_response("run", command="cat log"), make_text_response(f"Ran {number}.")
        )
        editor.send_message("run")
        editor.wait_for_dialog()
        yield (
            "Plugin: from approval to the next answer",
            time_until(editor, editor.approve_dialog, make_tail_condition(editor, f"Ran {number}.")),
        )
        editor.wait_for_turn_end(f"Ran {number}.")


def measure_references(environment, editor, count, rounds):
    message = " ".join(f"look at @{environment.write_file(f'src/f{number}.py', '')}#L1 and" for number in range(count))
    environment.model.fallback_reply = make_text_response("Seen.")
    editor.start_chat()
    editor.run_turn("warm up", "Seen.")
    for _ in rounds:
        yield "Plugin: a whole turn", measure_seconds(lambda: editor.run_turn(message, "Seen."))
        yield (
            "`chat`: a whole turn, in a new chat",
            time_command(environment, *environment.build_command("chat", message)),
        )


def measure_sessions(environment, editor, count, rounds):
    environment.model.queue_replies(make_text_response("Hello."))
    time_command(environment, *environment.build_command("chat", "hi"))
    with sqlite3.connect(environment.state_directory / "state.sqlite") as state:
        copy = "INSERT INTO sessions SELECT ?, workspace, title, archived, updated, state, NULL FROM sessions LIMIT 1"
        state.executemany(copy, ([f"{number:012}"] for number in range(1, count)))
    for _ in rounds:
        yield "`sessions`", time_command(environment, *environment.build_command("sessions"))
        yield "Plugin: list them", time_quick_panel(editor, "Resume Session")
        editor.select_item(None)


def measure_history(environment, editor, turns, rounds):
    environment.model.fallback_reply = make_text_response(generate_source(600))
    time_command(
        environment,
        *environment.build_command("chat"),
        input=b"".join(b"question %d\n" % number for number in range(turns)),
    )
    editor.run_palette_command("Resume Session")
    editor.select_item("question")
    editor.wait_until(lambda: editor.prompt and "ready" in editor.status)
    for _ in rounds:
        elapsed = time_until(
            editor,
            lambda: editor.run_palette_command("Export as Markdown"),
            lambda: editor.window.active_view_in_group(0).name(),
        )
        yield "Plugin: export", elapsed
        editor.window.active_view_in_group(0).close()
        yield (
            "Plugin: list the prompts to rewind to",
            time_quick_panel(editor, "Rewind"),
        )
        editor.select_item(None)


def measure_pane(environment, _editor, size, rounds):
    tmux = Tmux(environment)
    text = generate_source(size).encode()
    tmux_command = ["tmux", "-S", tmux.socket]
    tmux.create_recorder("in")
    environment.write_file("log", text)
    tmux.create_session("out", "cat log; echo 'ready>'; cat")
    reader = f"stty raw -echo; echo 'ready>'; head -c {len(text)} >/dev/null"
    dispatch = tmux.build_command(
        "dispatch", "--scheduler-target", "in", "--task-stdin", "--risk", "allow", "--cmd", reader
    )
    for number in rounds:
        yield (
            "`tmux send`",
            time_command(environment, *tmux.build_command("send", "--session", "in", "--text", "-"), input=text),
        )
        yield (
            "Peer: tmux's own paste",
            time_command(environment, *tmux_command, "load-buffer", "-", ";", "paste-buffer", "-t", "in", input=text),
        )
        yield "`tmux capture`", time_command(environment, *tmux.build_command("capture", "--session", "out"))
        yield (
            "Peer: tmux's own capture",
            time_command(environment, *tmux_command, "capture-pane", "-p", "-J", "-S", "-200", "-t", "out"),
        )
        yield (
            "`tmux new`",
            time_command(
                environment, *tmux.build_command("new", "--session", f"a{number}", "--dir", ".", "--cmd", "cat")
            ),
        )
        yield (
            "Peer: tmux's own new session",
            time_command(environment, *tmux_command, "new-session", "-d", "-s", f"b{number}", "cat"),
        )
        yield "`tmux dispatch`, until its report is delivered", time_command(environment, *dispatch, input=text)
    tmux.close()


BENCHMARKS = {
    "file": lambda: print_table("a file of this many bytes", [10_000, 1_000_000, 10_000_000], measure_file_size),
    "changes": lambda: print_table("this many changed files", [5, 50, 500], measure_changed_files),
    "output": lambda: print_table(
        "this many bytes of output", [1_000, 10_000_000, 100_000_000], measure_command_output
    ),
    "references": lambda: print_table("this many references", [1, 100, 1000], measure_references),
    "sessions": lambda: print_table("this many chats", [10, 1000, 10_000], measure_sessions),
    "history": lambda: print_table("this many turns", [10, 100, 1000], measure_history),
    "pane": lambda: print_table("this many bytes", [100, 10_000, 100_000], measure_pane),
}
