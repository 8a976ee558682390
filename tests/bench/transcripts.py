"""Storing and searching transcripts."""

import collections
import contextlib
import json
import random
import sqlite3
import subprocess

from harness import agents
from harness.model import make_text_response

from .measure import SidecarProcess, create_environment, measure_medians, measure_seconds, print_comparison
from .sizes import generate_source, time_command

CHAT_COUNT = 10_000
TURNS_PER_CHAT = 3
QUERIES = ["getaddrinfo", "no such phrase here", "return", "Raise an exception", "zq"]


def open_state(environment):
    return contextlib.closing(sqlite3.connect(environment.state_directory / "state.sqlite", isolation_level=None))


def measure_storage():
    """The baseline is the same build, with a trigger that discards each entry before it is written or indexed."""
    for size in (4_000, 200_000):
        with create_environment("codex-new") as stored, create_environment("codex-new") as discarded:
            discarded.run_sidecar("sessions").check_returncode()
            with open_state(discarded) as state:
                state.execute("CREATE TRIGGER discard BEFORE INSERT ON entries BEGIN SELECT RAISE(IGNORE); END")
            text = generate_source(size)
            timers = [create_turn_timer(environment, text) for environment in (stored, discarded)]
            label = f"a streamed turn of {size:,} bytes, stored / not stored"
            print_comparison(label, *measure_medians(*timers, rounds=15), 1.05)


def create_turn_timer(environment, text):
    environment.model.requests = collections.deque(maxlen=1)

    def run_turn(chat, reply):
        environment.model.queue_replies(reply)
        chat.send_line("go")
        while chat.receive_line()["type"] != "turn_ended":
            pass

    def time_turn():
        reply = make_text_response(*(text[start : start + 20] for start in range(0, len(text), 20)))
        with SidecarProcess(environment, "chat", "--json") as chat:
            run_turn(chat, make_text_response("Warm."))
            return measure_seconds(lambda: run_turn(chat, reply))

    return time_turn


def measure_chat_search():
    with create_environment("codex-new") as environment:
        environment.model.queue_replies(make_text_response("Hello."))
        environment.run_sidecar("chat", "hi").check_returncode()
        export_directory = environment.directory / "exports"
        export_directory.mkdir()
        with open_state(environment) as state:
            add_chats(state, export_directory)
        ripgrep = agents.find_bundled_program("codex-new", "rg")
        for query in QUERIES:
            search_command = environment.build_command("sessions", "--search", query)
            # ripgrep exits with 1 if it finds nothing.
            ripgrep_command = ["sh", "-c", '"$@"; test $? -le 1', "sh", ripgrep, "-liF", query, export_directory]
            durations = measure_medians(
                lambda command=search_command: time_command(environment, *command, stderr=subprocess.DEVNULL),
                lambda command=ripgrep_command: time_command(environment, *command),
            )
            print_comparison(f"{query!r} in {CHAT_COUNT:,} chats / ripgrep over their exports", *durations, 0.5)


def add_chats(state, export_directory):
    source = generate_source(4_000_000)
    generator = random.Random(0)
    copy = "INSERT INTO sessions SELECT ?, workspace, ?, archived, updated + ?, state, identity FROM sessions LIMIT 1"
    state.execute("BEGIN")
    for number in range(CHAT_COUNT):
        session_id = f"{number:012}"
        markdown = f"# Chat {number}\n"
        state.execute(copy, [session_id, f"Chat {number}", number])
        for position in range(2 * TURNS_PER_CHAT):
            kind, heading, size = ("answer", "Agent", 700) if position % 2 else ("prompt", "You", 100)
            start = generator.randrange(len(source) - size)
            record = {"kind": kind, "text": source[start : start + size], "is_interrupted": False}
            state.execute(
                "INSERT INTO entries VALUES (NULL, ?, ?, NULL, ?)", [session_id, position, json.dumps(record)]
            )
            markdown += f"\n## {heading}\n\n{record['text']}\n"
        (export_directory / f"{session_id}.md").write_text(markdown, "utf-8")
    state.execute("COMMIT")
