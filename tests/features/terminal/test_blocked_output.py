"""A reader that stops reading the sidecar's stdout neither stalls the agent nor takes control from the user."""

import contextlib
import json
import os
import select
import signal
import sqlite3
import subprocess

import pytest
from harness.environment import PROTOCOL_VERSION, wait_until
from harness.model import DEFAULT_TIMEOUT_SECONDS, make_call_response, make_text_response
from harness.processes import list_sleep_processes

# Several times the capacity of a pipe.
LONG_TEXT = "word " * 100_000


def list_serve_requests(project):
    return [
        {"id": 1, "method": "hello", "params": {"protocol": PROTOCOL_VERSION}},
        {"id": 2, "method": "open", "params": {"chat": 1, "folders": [{"path": str(project)}]}},
        {"id": 3, "method": "act", "params": {"chat": 1, "action": {"action": "send", "text": "go", "queue": False}}},
    ]


def has_stored_change_request(environment):
    """A chat stores its turn's first request for a change just before it opens that request's dialog."""
    with contextlib.closing(sqlite3.connect(environment.state_directory / "state.sqlite")) as database:
        return any('"journal_turns":{"' in str(row) for row in database.execute("SELECT * FROM sessions"))


@pytest.mark.parametrize("command", [["chat", "go"], ["serve"]])
def test_tool_calls_are_answered_while_stdout_is_full(latest_codex_env, command):
    model = latest_codex_env.model
    model.queue_replies(
        [make_text_response(LONG_TEXT), make_call_response("pwd")],
        *[make_call_response("pwd") for _ in range(5)],
        make_text_response("Done."),
    )
    sidecar = latest_codex_env.spawn_sidecar(*command)
    try:
        if command == ["serve"]:
            for request in list_serve_requests(latest_codex_env.project):
                sidecar.stdin.write(json.dumps(request).encode() + b"\n")
            sidecar.stdin.flush()
        wait_until(lambda: len(model.requests) == 7)
    finally:
        output, _ = sidecar.communicate()
    assert output.count(b"word") == 100_000


@pytest.mark.unix
def test_an_interrupt_stops_the_turn_while_stdout_is_full(latest_codex_env):
    latest_codex_env.model.queue_replies(make_call_response("run", command="seq 100000; sleep 600"))
    read_descriptor, write_descriptor = os.pipe()
    arguments = latest_codex_env.build_command("chat", "--approve", "all", "--json", "go")
    sidecar = subprocess.Popen(
        arguments, cwd=latest_codex_env.project, env=latest_codex_env.variables, stdout=write_descriptor
    )
    try:
        wait_until(lambda: list_sleep_processes(latest_codex_env.project))
        wait_until(lambda: not select.select([], [write_descriptor], [], 0)[1])
        sidecar.send_signal(signal.SIGINT)
        wait_until(lambda: not list_sleep_processes(latest_codex_env.project))
    finally:
        os.close(write_descriptor)
        with open(read_descriptor, "rb") as output:
            sidecar.terminate()
            output.read()
        sidecar.wait()


@pytest.mark.unix
def test_a_line_typed_before_a_delayed_dialog_is_visible_does_not_approve_it(latest_codex_env):
    model = latest_codex_env.model
    barrier = model.create_barrier()
    model.queue_replies(
        [
            make_text_response("first " * 30_000, barrier, "second " * 60_000),
            make_call_response("run", command="touch ran"),
        ]
    )
    model.fallback_reply = make_text_response("Done.")
    terminal, sidecar_terminal = os.openpty()
    sidecar = subprocess.Popen(
        latest_codex_env.build_command("chat", "--approve", "ask", "go"),
        cwd=latest_codex_env.project,
        env=latest_codex_env.variables,
        stdin=sidecar_terminal,
        stdout=sidecar_terminal,
    )
    output = bytearray()

    def read_until(text):
        while text not in output[-8192:]:
            assert select.select([terminal], [], [], DEFAULT_TIMEOUT_SECONDS)[0], bytes(output[-300:])
            output.extend(os.read(terminal, 4096))

    try:
        # The first chunk fills the terminal, so the second chunk and the dialog queue up behind it.
        read_until(b"first")
        barrier.open()
        wait_until(lambda: has_stored_change_request(latest_codex_env))
        read_until(b"second")
        os.write(terminal, b"y\n")
        read_until(b"You began that line before the question")
        assert not (latest_codex_env.project / "ran").exists()
    finally:
        sidecar.kill()
        sidecar.wait()
        os.close(terminal)
        os.close(sidecar_terminal)


@pytest.mark.unix
@pytest.mark.parametrize("command", [["chat", "go"], ["serve"]])
def test_a_terminated_sidecar_exits_while_stdout_is_full(latest_codex_env, command):
    model = latest_codex_env.model
    model.queue_replies([make_text_response(LONG_TEXT), make_call_response("pwd")], make_text_response("Done."))
    with latest_codex_env.spawn_sidecar(*command) as sidecar:
        try:
            for request in list_serve_requests(latest_codex_env.project):
                sidecar.stdin.write(json.dumps(request).encode() + b"\n")
            (sidecar.stdin.flush if command == ["serve"] else sidecar.stdin.close)()
            wait_until(lambda: len(model.requests) == 2)
            sidecar.terminate()
            wait_until(lambda: sidecar.poll() is not None)
        finally:
            sidecar.kill()
