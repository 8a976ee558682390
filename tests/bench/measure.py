"""Timing and set-up code that the benchmarks share."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

from harness.environment import IsolatedEnvironment
from headless import Editor


def measure_seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure_medians(*measurements, rounds=9):
    """Returns the median result of each of `measurements`. They are interleaved, so that drift affects all equally."""
    samples = [[measure() for measure in measurements] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples)]


def print_comparison(label, echo_value, baseline_value, target=None, unit="ms"):
    """Prints both values and their ratio. `target` is the largest acceptable `echo_value / baseline_value`."""
    scale = 1000 if unit == "ms" else 1
    ratio = echo_value / baseline_value
    line = f"{label}: {echo_value * scale:.2f} against {baseline_value * scale:.2f} {unit}, ratio {ratio:.3f}"
    if target is not None:
        line += f" (target {target:.2f}: {'met' if ratio <= target else 'MISSED'})"
    print(line, flush=True)


def get_rss_megabytes(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def get_cpu_ticks(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))


@contextlib.contextmanager
def create_environment(agent=None):
    with tempfile.TemporaryDirectory() as directory:
        environment = IsolatedEnvironment(Path(directory))
        try:
            yield environment.use_agent(agent) if agent else environment
        finally:
            environment.close()


@contextlib.contextmanager
def create_editor(environment):
    environment.run_sidecar("install").check_returncode()
    with mock.patch.dict(os.environ, environment.variables, clear=True):
        editor = Editor(environment.data_directory, [environment.project])
        try:
            yield editor
        finally:
            editor.quit()


class SidecarProcess:
    """A sidecar process that exchanges JSON lines over stdin and stdout."""

    def __init__(self, environment, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(
            environment.build_command(*arguments), cwd=environment.project, env=environment.variables, **pipes
        )

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.process.communicate()

    def send_line(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def receive_line(self):
        return json.loads(self.process.stdout.readline())

    def call_tool(self, tool, **arguments):
        self.send_line({"tool": tool, "arguments": arguments})
        answer = self.receive_line()
        assert answer["ok"], answer
        return answer

    def send_request(self, method, **params):
        self.send_line({"id": "bench", "method": method, "params": params})
        while (message := self.receive_line()).get("id") != "bench":
            pass
        return message["result"]
