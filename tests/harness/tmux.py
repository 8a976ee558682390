"""A real tmux server on a private socket."""

import shutil
import subprocess
import tempfile

from . import agents
from .environment import SIDECAR, wait_until
from .model import DEFAULT_TIMEOUT_SECONDS

BASH = "PS1='ready> ' bash --norc"


class Tmux:
    def __init__(self, environment):
        # The test's own directory would exceed the length limit of a Unix socket path.
        self.environment = environment
        self.socket_directory = tempfile.mkdtemp(prefix="echo-", dir="/tmp")
        self.socket = f"{self.socket_directory}/socket"
        self.terminal_socket = f"{self.socket_directory}/terminals"
        (environment.bin_directory / "tmux").symlink_to(shutil.which("tmux"))
        environment.variables.update(CODEX_TMUX_ECHO_SOCKET=self.socket, TMUX_TMPDIR=self.socket_directory)

    def build_command(self, *arguments):
        return [str(SIDECAR), "tmux", "--socket", self.socket, *map(str, arguments)]

    def run_subcommand(self, *arguments, input="", **variables):
        return self.run_program(self.build_command(*arguments), input, **variables)

    def run_program(self, command, input="", **variables):
        options = {
            "cwd": self.environment.project,
            "env": {**self.environment.variables, **variables},
            "timeout": DEFAULT_TIMEOUT_SECONDS,
        }
        return subprocess.run(command, input=input, capture_output=True, encoding="utf-8", **options)

    def run_checked(self, *arguments, **options):
        result = self.run_subcommand(*arguments, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def run_tmux(self, *arguments):
        return self.run_program(["tmux", "-u", "-S", self.socket, *arguments]).stdout.rstrip("\n")

    def create_session(self, name, script=BASH, ready_pattern="ready>", *arguments):
        self.run_checked("new", "--session", name, "--dir", self.environment.project, "--cmd", script, *arguments)
        self.wait_for_pattern(name, ready_pattern)

    def create_recorder(self, name):
        """Creates a session that writes all its input to a file. Returns a function that reads the file."""
        self.create_session(name, f"stty raw -echo; : > {name}.in; echo 'ready>'; exec cat >> {name}.in")
        return lambda: self.environment.read_file(f"{name}.in")

    def attach_client(self, name, *options, flags=""):
        """Attaches a client to the session `name`. A pane of a second tmux server provides the client's terminal."""
        previous_client_count = self.run_tmux("list-clients").count(": ")
        client = ["env", "-u", "TMUX", "tmux", *options, "-S", self.socket, "attach", "-t", f"={name}", "-f", flags]
        self.run_program(["tmux", "-S", self.terminal_socket, "new-session", "-d", "-x", "200", "-y", "50", *client])
        wait_until(lambda: self.run_tmux("list-clients").count(": ") > previous_client_count)

    def capture_screen(self, name):
        return self.run_checked("capture", "--session", name)

    def wait_for_pattern(self, name, pattern):
        self.run_checked("wait", "--session", name, "--pattern", pattern, "--timeout", int(DEFAULT_TIMEOUT_SECONDS))

    def send_line(self, name, text):
        self.run_checked("send", "--session", name, "--text", text, "--keys", "Enter")

    def dispatch_task(self, task, *arguments, controller="controller"):
        return self.run_subcommand("dispatch", "--scheduler-target", controller, "--task-stdin", *arguments, input=task)

    def use_codex(self, is_trusted=True, top_level_toml=""):
        trust = f'projects."{self.environment.project}".trust_level = "trusted"' if is_trusted else ""
        agents.configure_codex(
            self.environment.codex_home,
            self.environment.model.url,
            model="m1",
            top_level_toml=f"{trust}\n{top_level_toml}",
        )
        self.environment.install_agent("codex-new")

    def start_codex(self, name):
        self.run_checked("scheduler", "--session", name)
        self.wait_for_pattern(name, r"m1 .*·")
        wait_until(lambda: self.run_tmux("display", "-p", "-t", f"={name}:", "#{pane_title}") == "app")

    def close(self):
        self.run_tmux("kill-server")
        self.run_program(["tmux", "-S", self.terminal_socket, "kill-server"])
        shutil.rmtree(self.socket_directory)
