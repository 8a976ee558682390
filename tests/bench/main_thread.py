"""How long the plugin occupies Sublime's main thread."""

import collections
import contextlib
import gc
import itertools
import statistics

from harness.model import make_call_response, make_text_response

from .measure import create_editor, create_environment, print_comparison
from .sizes import EDITED_LINE, STDLIB_FILES, generate_source

TARGET_MS = 8
ROUND_COUNT = 3
REPLACEMENT = {"old": EDITED_LINE, "new": "first = 2\n", "all": True}


def measure_main_thread():
    # The stand-in and the scripted model share this process, so a collection would mostly scan their objects.
    gc.disable()
    source = generate_source(1_000_000)
    lines = source.splitlines(keepends=True)
    chunks = ["".join(lines[start : start + len(lines) // 300]) for start in range(0, len(lines), len(lines) // 300)]
    originals = zip(range(500), itertools.cycle(STDLIB_FILES))
    projects = {
        "500 changed files": {f"f{number:03}.py": EDITED_LINE + path.read_text("utf-8") for number, path in originals},
        "a 1 MB file with 1 hunk": {"a.py": EDITED_LINE + source},
        "a 1 MB file with 300 hunks": {"a.py": "".join(EDITED_LINE + chunk for chunk in chunks[:300])},
    }
    keystroke_seconds = {}
    for title, files in projects.items():
        print(f"| The slowest handler with {title} | Plugin, ms | Stand-in, ms | API calls |")
        rounds = [record_handlers(files) for _ in range(ROUND_COUNT)]
        for name in rounds[0]:
            slowest = [max(handlers[name], key=lambda handler: handler["plugin"]) for handlers in rounds]
            handler = sorted(slowest, key=lambda handler: handler["plugin"])[ROUND_COUNT // 2]
            verdict = "" if handler["plugin"] * 1000 <= TARGET_MS else " MISSED"
            plugin_ms, editor_ms = handler["plugin"] * 1000, handler["editor"] * 1000
            print(f"| {name} | {plugin_ms:.2f}{verdict} | {editor_ms:.2f} | {handler['calls']} |", flush=True)
        typing_handlers = [handler for handlers in rounds for handler in handlers["Typing"]]
        keystroke_seconds[title] = statistics.median(handler["plugin"] for handler in typing_handlers)
    print_comparison(
        "a keystroke's handler with 300 marks / with 1",
        keystroke_seconds["a 1 MB file with 300 hunks"] * 1e6,
        keystroke_seconds["a 1 MB file with 1 hunk"] * 1e6,
        1.2,
        unit="µs",
    )


def record_handlers(files):
    """Changes all `files` in one call, reviews and undoes that, and returns the handlers that ran in each phase."""
    phases = collections.defaultdict(list)
    with create_environment("codex-new") as environment, create_editor(environment) as editor:

        @contextlib.contextmanager
        def record_phase(name):
            editor.app.stopwatch.handlers.clear()
            yield
            editor.drain_event_queue()
            phases[name] += editor.app.stopwatch.handlers

        def count_marks():
            return len(editor.get_annotations(view))

        paths = [environment.write_file(name, text) for name, text in files.items()]
        view = editor.open_file(paths[0])
        environment.model.queue_replies(
            make_call_response("search", query=EDITED_LINE.strip(), maxResults=500),
            make_call_response("write", changes=[{"glob": "*.py", "replacements": [REPLACEMENT]}]),
            make_text_response("Edited."),
        )
        editor.start_chat()
        with record_phase("Showing the approval"):
            editor.send_message("edit")
            editor.wait_until(lambda: editor.preview)
        with record_phase("Applying and marking"):
            editor.run_palette_command("Approve")
            editor.wait_for_turn_end("Changed ")
            mark_count = editor.wait_until(count_marks)
        editor.window.focus_view(view)
        editor.drain_event_queue()
        with record_phase("Typing"):
            for _ in range(100):
                editor.type_text("x", view)
        with record_phase("Keeping a marked hunk"):
            editor.click_link(view, "Keep")
            editor.wait_until(lambda: count_marks() < mark_count)
        with record_phase("The review"):
            editor.run_palette_command("Review Changes")
            editor.wait_until(lambda: "changes" in editor.window.active_view().name())
            for key in "nnNp":
                editor.press_keys(key)
        with record_phase("Undo"):
            editor.window.focus_view(view)
            editor.run_palette_command("Undo Turn")
            editor.wait_until(lambda: "Undid" in editor.transcript[-50_000:] and not count_marks())
    gc.collect()
    return phases
