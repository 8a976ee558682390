"""Helpers that several tests in this directory use."""

import json
import shlex
import shutil
import sys

import pytest
from harness.model import make_call_response, make_text_response

SECRET = "hunter2"
UNSHARE = shutil.which("unshare")
# This user has no capability, and owns the files of the user who runs the tests.
UNPRIVILEGED_LAUNCHER = [UNSHARE, "--map-user=4242", "--map-group=4242"]
# The limit applies only within the new namespace.
NO_NAMESPACE_LAUNCHER = [UNSHARE, "-r", "sh", "-c", 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"', "sh"]

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux namespaces")
needs_sandbox = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no sandbox")


class ToolSession:
    """One `echo-sidecar tool` process, which counts as one chat."""

    def __init__(self, environment, *arguments):
        self.process = environment.spawn_sidecar("tool", *(arguments or ("--approve", "all")))

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.process.communicate()

    def send_call(self, tool, **arguments):
        self.process.stdin.write(json.dumps({"tool": tool, "arguments": arguments}).encode() + b"\n")
        self.process.stdin.flush()

    def receive_answer(self):
        return json.loads(self.process.stdout.readline())

    def call_tool(self, tool, **arguments):
        self.send_call(tool, **arguments)
        return self.receive_answer()

    def start_job(self, command, pattern, **arguments):
        """Returns the job's id once it has printed `pattern`."""
        job_id = self.call_tool("run", command=command, background=True, **arguments)["result"]["jobId"]
        answer = self.call_tool("job", jobId=job_id, action="wait", pattern=pattern)
        assert ", matched" in answer["text"], answer
        return job_id


def run_sandboxed(environment, command, **arguments):
    """Runs `command` in a project that allows sandboxed commands, and rejects every dialog. Returns the answer."""
    environment.run_sidecar("permissions", "allow-sandboxed").check_returncode()
    (answer,) = environment.call_tools(("run", {"command": command, **arguments}), arguments=("--approve", "none"))
    assert answer["ok"] and answer["result"]["sandboxed"], answer
    return answer


def get_output(environment, command):
    return run_sandboxed(environment, command)["result"]["output"]


def add_python(environment):
    """Puts this interpreter on the PATH as `python`."""
    (environment.bin_directory / "python").symlink_to(sys.executable)


def format_python_command(code):
    return f"python -c {shlex.quote(code)}"


def queue_commands(environment, *commands, **arguments):
    calls = [make_call_response("run", command=command, **arguments) for command in commands]
    environment.model.queue_replies(*calls, make_text_response("Done."))
