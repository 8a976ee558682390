"""Runs 1,000 turns with random connection faults. Each appends one line, to detect a lost or duplicated write."""

import collections
import os
import random

from harness.environment import compute_sha256
from harness.model import make_call_response, make_text_response
from harness.proxy import Proxy

from .measure import SidecarProcess, create_environment, get_rss_megabytes

TURN_COUNT = 1000
FAULT_RATE = 0.02
SEED = 5


def run_soak_test():
    rng = random.Random(SEED)
    faults = collections.Counter()

    def choose_fault(_sender, _message):
        if rng.random() >= FAULT_RATE:
            return None
        (kind,) = rng.choices(["cut", "cut after", "half-close", "stall"], [10, 10, 5, 1])
        faults[kind] += 1
        return kind

    with create_environment("codex-new") as environment:
        proxy = Proxy(environment.server.port)
        environment.set_server(
            url=proxy.url, ping_interval_seconds=0.5, reconnect_base_delay_seconds=0.02, reconnect_max_attempts=20
        )
        environment.model.requests = collections.deque(maxlen=1)
        proxy.fault_hook = choose_fault
        proxy.messages = collections.deque(maxlen=1)
        expected = "end\n"
        environment.write_file("log.txt", expected)
        with SidecarProcess(environment, "chat", "--json", "--approve", "edits") as chat:
            for number in range(1, TURN_COUNT + 1):
                change = [{"old": "end", "new": f"{number}\nend"}]
                environment.model.queue_replies(
                    make_call_response(
                        "write", path="log.txt", expectedSha256=compute_sha256(expected), replacements=change
                    ),
                    make_text_response("Wrote ", f"{number}."),
                )
                expected = expected.replace("end", f"{number}\nend")
                chat.send_line(number)
                updates = [chat.receive_line()]
                while updates[-1]["type"] != "turn_ended":
                    updates.append(chat.receive_line())
                streamed_text = "".join(update["delta"] for update in updates if update["type"] == "text")
                writes = [update["state"] for update in updates if update["type"] == "tool"]
                assert updates[-1]["ending"] == "completed", updates
                assert streamed_text == f"Wrote {number}.", updates
                assert writes == ["running", "done"], updates
                assert environment.read_file("log.txt") == expected
                assert not environment.model.replies
                assert not environment.model.unscripted_request_count
                if number in (100, 500, TURN_COUNT):
                    pid = chat.process.pid
                    handle_count = len(os.listdir(f"/proc/{pid}/fd"))
                    print(
                        f"turn {number}: {get_rss_megabytes(pid):.1f} MB, {handle_count} file handles",
                        flush=True,
                    )
        assert environment.model.last_request.prompts == [str(number) for number in range(1, TURN_COUNT + 1)]
        print(f"no write or prompt lost or doubled through {dict(faults)}")
        proxy.close()
