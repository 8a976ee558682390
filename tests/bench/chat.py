"""Start-up, turns, streaming and resuming."""

import collections
import json
import shutil
import statistics
import subprocess
import sys
import time

from harness import agents
from harness.bare import BareCodex, BarePi, start_bare_private_codex
from harness.environment import PROTOCOL_VERSION
from harness.model import make_call_response, make_edit_response, make_text_response
from harness.processes import get_child_processes, is_running
from harness.proxy import Proxy

from .measure import (
    SidecarProcess,
    create_editor,
    create_environment,
    get_cpu_ticks,
    get_rss_megabytes,
    measure_medians,
    measure_seconds,
    print_comparison,
)

CALL_COUNT = 20
SOURCE = "def function(argument):\n    return argument\n" * 40


def measure_startup():
    with create_environment() as environment:

        def time_handshake():
            started = time.perf_counter()
            with SidecarProcess(environment, "serve") as sidecar:
                sidecar.send_request("hello", protocol=PROTOCOL_VERSION)
                return time.perf_counter() - started

        def time_python_startup():
            return measure_seconds(lambda: subprocess.run([sys.executable, "-c", "pass"], env=environment.variables))

        print_comparison(
            "start to handshake / python3 -c pass",
            *measure_medians(time_handshake, time_python_startup, rounds=51),
            0.5,
        )
    with create_environment("codex-new") as environment, create_editor(environment) as editor:
        editor.start_chat()
        (pid,) = editor.get_sidecar_pids()
        for previous_count, size in enumerate((2_000, 10_000_000)):
            name = f"{size}.py"
            environment.write_file(name, SOURCE * (size // len(SOURCE)) + "old\n")
            environment.model.queue_replies(
                make_call_response("search", query="def"),
                make_call_response("read", path=name),
                make_edit_response(name, "old", "new"),
                make_text_response(name),
            )
            editor.send_message("edit")
            editor.wait_for_dialog()
            editor.approve_dialog()
            editor.wait_for_turn_end("Changed 1 file", previous_count)
            initial_ticks = get_cpu_ticks(pid)
            time.sleep(5)
            ticks = get_cpu_ticks(pid) - initial_ticks
            print(f"idle after editing {size:,} bytes: {get_rss_megabytes(pid):.1f} MB, {ticks} CPU ticks in 5 s")


def measure_private_startup():
    """Compares Start Chat with a bare client. Both start the same npm launcher with the same home directory."""
    with create_environment() as environment, create_editor(environment.use_private_server(model=None)) as editor:

        def time_start_chat():
            elapsed = measure_seconds(lambda: editor.start_chat("New Chat"))
            assert "ready" in editor.status
            (server,) = get_child_processes(*editor.get_sidecar_pids())
            editor.prompt.close()
            editor.wait_until(lambda: not is_running(server))
            return elapsed

        def time_first_start_chat():
            editor.quit()
            editor.host.load_plugin()
            return time_start_chat()

        def time_bare_client():
            started = time.perf_counter()
            with start_bare_private_codex(
                environment.bin_directory / "codex", environment.server_directory, environment.variables
            ):
                return time.perf_counter() - started

        time_bare_client()
        cold_seconds, warm_seconds, bare_seconds = measure_medians(
            time_first_start_chat, time_start_chat, time_bare_client, rounds=31
        )
        print_comparison(
            "Start Chat to ready, with the sidecar's start / a bare client's start", cold_seconds, bare_seconds, 1.15
        )
        print_comparison(
            "Start Chat to ready, with a running sidecar / a bare client's start", warm_seconds, bare_seconds, 1.15
        )


def time_turn(environment, run_turn):
    environment.model.queue_replies(
        *(make_call_response("read", path="a.py") for _ in range(CALL_COUNT)), make_text_response("Done.")
    )
    return measure_seconds(run_turn)


def time_editor_turn(environment, editor):
    editor.start_chat("New Chat")
    environment.model.queue_replies(make_text_response("Warm."))
    editor.run_turn("warm up", "Warm.")
    elapsed = time_turn(environment, lambda: editor.run_turn("go", "Done."))
    editor.prompt.close()
    editor.drain_event_queue()
    return elapsed


def time_terminal_turn(environment):
    with SidecarProcess(environment, "chat", "--json") as chat:

        def run_turn():
            chat.send_line("go")
            while chat.receive_line()["type"] != "turn_ended":
                pass

        environment.model.queue_replies(make_text_response("Warm."))
        run_turn()
        return time_turn(environment, run_turn)


def compare_turns(environment, time_bare_turn, name):
    with create_editor(environment) as editor:
        plugin_seconds, terminal_seconds, bare_seconds = measure_medians(
            lambda: time_editor_turn(environment, editor), lambda: time_terminal_turn(environment), time_bare_turn
        )
    print_comparison(f"{CALL_COUNT} calls through the plugin / {name}", plugin_seconds, bare_seconds, 1.15)
    print_comparison(f"{CALL_COUNT} calls through the terminal / {name}", terminal_seconds, bare_seconds, 1.15)


def measure_codex_turn():
    for package in agents.CODEX_PACKAGES:
        with create_environment(package) as environment:
            compare_turns(environment, create_bare_codex_timer(environment), f"bare client, {package}")


def create_bare_codex_timer(environment):
    """Returns a function that times one turn of a bare client.

    The client uses echo's recorded `thread/start` parameters, and answers each tool call with a precomputed result.
    """
    environment.write_file("a.py", SOURCE)
    proxy = Proxy(environment.server.port)
    response_text = environment.call_tool("read", path="a.py")["text"]
    environment.model.queue_replies(make_text_response("Recorded."))
    environment.run_sidecar("chat", "--url", proxy.url, "record")
    params = proxy.get_sent_messages("thread/start")[-1]["params"]
    proxy.close()

    def time_bare_turn():
        with BareCodex(environment.server.url) as client:
            thread = client.send_request("thread/start", params)["thread"]["id"]
            environment.model.queue_replies(make_text_response("Warm."))
            client.run_turn(thread, "warm up", response_text)
            return time_turn(environment, lambda: client.run_turn(thread, "go", response_text))

    return time_bare_turn


def measure_pi_turn():
    with create_environment("pi-new") as environment:
        environment.write_file("a.py", SOURCE)
        response_text = environment.call_tool("read", path="a.py")["text"]
        # The bare client uses the files and flags of a Pi that echo has launched.
        with SidecarProcess(environment, "serve") as sidecar:
            sidecar.send_request("hello", protocol=PROTOCOL_VERSION)
            sidecar.send_request("open", chat=1, folders=[])
            sidecar.send_request("act", chat=1, action={"action": "models"})
            launch_directory = shutil.copytree(
                next(environment.state_directory.glob("pi/launch-*")), environment.directory / "launch"
            )
        tools = ",".join(tool["name"] for tool in json.loads((launch_directory / "tools.json").read_text()))
        command = [
            environment.bin_directory / "pi",
            "--mode",
            "rpc",
            "--offline",
            "--no-extensions",
            "--no-skills",
            "--no-context-files",
        ]
        command += ["--tools", tools, "-e", launch_directory / "bridge.mjs"]

        def time_bare_turn():
            with BarePi(
                command,
                environment.server_directory,
                {**environment.variables, "ECHO_BRIDGE_DIR": str(launch_directory)},
            ) as client:
                environment.model.queue_replies(make_text_response("Warm."))
                client.run_turn("warm up", response_text)
                return time_turn(environment, lambda: client.run_turn("go", response_text))

        compare_turns(environment, time_bare_turn, "bare RPC client")


class StreamProbe:
    """Feeds one delta at a time into a real turn, and measures it from the socket to the editor's buffer."""

    def __init__(self, environment, proxy, editor):
        self._proxy = proxy
        self._editor = editor
        self._barrier = environment.model.create_barrier()
        environment.model.queue_replies(make_text_response("Go: ", self._barrier, "Over."))
        self._finished_turn_count = editor.transcript.count("Over.")
        editor.send_message("stream")
        editor.wait_until(lambda: editor.transcript.endswith("Go: "))
        self._delta = next(
            message for _, message in reversed(proxy.messages) if message.get("method") == "item/agentMessage/delta"
        )

    def inject_delta(self, text):
        buffer = self._editor.transcript_view._buffer
        expected_length = len(buffer.text) + len(text)
        self._proxy.inject_messages({**self._delta, "params": {**self._delta["params"], "delta": text}})
        self._editor.wait_until(lambda: len(buffer.text) >= expected_length)

    def measure_update(self):
        """Returns the median duration and the median API call count of one update."""
        samples = []
        for _ in range(100):
            # Wait out the batching interval, so that the next update is sent immediately.
            time.sleep(0.04)
            self._editor.drain_event_queue()
            self._editor.app.calls.clear()
            samples.append(
                (measure_seconds(lambda: self.inject_delta("some more words\n")), sum(self._editor.app.calls.values()))
            )
        return [statistics.median(column) for column in zip(*samples)]

    def finish_turn(self):
        self._barrier.open()
        self._editor.wait_for_turn_end("Over.", self._finished_turn_count)


def measure_streaming():
    with create_environment("codex-new") as environment, create_editor(environment) as editor:
        proxy = Proxy(environment.server.port)
        environment.set_server(url=proxy.url)
        editor.start_chat()
        probe = StreamProbe(environment, proxy, editor)
        initial_seconds, initial_calls = probe.measure_update()
        for _ in range(10):
            probe.inject_delta("A line of a very long answer, with `code` in it.\n" * 2100)
        results = {"the end of a 1 MB answer / its start": probe.measure_update()}
        probe.finish_turn()
        environment.model.requests = collections.deque(maxlen=1)
        buffer = editor.transcript_view._buffer
        for number in range(998):
            response_text = f"Answer {number}."
            environment.model.queue_replies(make_text_response(response_text))
            editor.send_message("again")
            editor.wait_until(
                lambda: buffer.text.endswith(response_text) and "sends" in editor.prompt.name()  # noqa: B023
            )
            proxy.messages.clear()
        results["turn 1,000 / turn 1"] = StreamProbe(environment, proxy, editor).measure_update()
        for label, (elapsed, calls) in results.items():
            print_comparison(f"one update at {label}", elapsed, initial_seconds, 1.2)
            print_comparison(f"one update at {label}", calls, initial_calls, 1.2, "API calls")
        proxy.close()


def measure_resume():
    with create_environment("codex-new") as environment, create_editor(environment) as editor:
        environment.model.fallback_reply = make_text_response("An answer of the usual length. " * 20)
        environment.model.requests = collections.deque(maxlen=1)
        for turns in (10, 1000):
            environment.run_sidecar(
                "chat", input="".join(f"{turns} turns, question {number}\n" for number in range(turns)), timeout=None
            ).check_returncode()

        def time_resume(turns):
            editor.run_palette_command("Resume Session")
            editor.wait_for_choices()
            started = time.perf_counter()
            editor.select_item(f"{turns} turns")
            editor.wait_until(lambda: f"question {turns - 1}\n" in editor.transcript)
            elapsed = time.perf_counter() - started
            editor.prompt.close()
            editor.drain_event_queue()
            return elapsed

        print_comparison(
            "showing the end of 1,000 turns / of 10",
            *measure_medians(lambda: time_resume(1000), lambda: time_resume(10), rounds=15),
            1.5,
        )
