"""Sends malformed lines to the sidecar's stdin. ECHO_FUZZ_LINES sets the line count."""

import json
import os
import random
import threading

from harness.environment import PROTOCOL_VERSION
from harness.model import DEFAULT_TIMEOUT_SECONDS

LINE_COUNT = int(os.environ.get("ECHO_FUZZ_LINES", 3000))
EDGE_CASE_VALUES = [None, True, -1, 2**64, 1e308, "", "\0", "\ud800", "界" * 300, [], [[]], {}, {"action": 1}]
REQUESTS = [
    {"method": "hello", "params": {"protocol": PROTOCOL_VERSION}},
    {"method": "providers", "params": {}},
    {"method": "sessions", "params": {"folders": []}},
    {"method": "code_block", "params": {"chat": 1, "from_end": 0}},
    {"method": "act", "params": {"chat": 1, "action": {"action": "set_draft", "text": "a"}}},
    {"method": "act", "params": {"chat": 1, "action": {"action": "decide", "ids": [1], "decision": "approve"}}},
    {"method": "act", "params": {"chat": 1, "action": {"action": "complete", "query": "a", "open": ["a"]}}},
    {"method": "act", "params": {"chat": 1, "action": {"action": "locate", "line": "a.py:1", "column": 1}}},
    {"result": {"text": "", "version": 1, "dirty": False}},
    {"error": {"message": "no"}},
]


def replace_random_value(rng, value):
    if not isinstance(value, dict) or not value or rng.random() < 0.1:
        return rng.choice(EDGE_CASE_VALUES)
    key = rng.choice(list(value))
    return {**value, key: replace_random_value(rng, value[key])}


def generate_malformed_line(rng):
    message = {"id": 1, **rng.choice(REQUESTS)}
    if rng.random() < 0.5:
        return json.dumps(replace_random_value(rng, message)).encode()
    line = bytearray(json.dumps(message).encode())
    start = rng.randrange(1, len(line))
    line[start : start + rng.randrange(4)] = (rng.randrange(256) for _ in range(rng.randrange(4)))
    return line.replace(b"\n", b"\r")


def test_every_line_gets_exactly_one_reply_without_a_crash(environment):
    rng = random.Random(LINE_COUNT)
    environment.write_file("a.py", "")
    lines = [
        json.dumps({"id": 1, **REQUESTS[0]}).encode(),
        json.dumps({"id": 1, "method": "open", "params": {"chat": 1, "folders": [{"path": "."}]}}).encode(),
        *(generate_malformed_line(rng) for _ in range(LINE_COUNT)),
    ]
    with environment.spawn_sidecar("serve") as process:
        watchdog = threading.Timer(DEFAULT_TIMEOUT_SECONDS, process.kill)
        watchdog.start()
        replies = (message for message in map(json.loads, process.stdout) if "method" not in message)
        outcomes = set()
        for line in lines:
            process.stdin.write(line + b"\n")
            process.stdin.flush()
            reply = next(replies, None)
            assert reply, (line, process.stderr.read())
            outcomes.add(tuple(sorted(reply)))
        process.stdin.close()
        assert list(replies) == []
        assert process.wait() == 0
        assert b"panicked" not in process.stderr.read()
        watchdog.cancel()
    assert outcomes == {("id", "result"), ("error", "id")}
