"""An isolated environment for one test: a home directory, a project, settings, an agent and the scripted model."""

import contextlib
import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

from . import agents
from .agents import EXE, IS_WINDOWS
from .model import DEFAULT_TIMEOUT_SECONDS, Model

PROTOCOL_VERSION = 6
SIDECAR = Path(os.environ.get("ECHO_SIDECAR", agents.REPOSITORY / "target" / "debug" / f"echo-sidecar{EXE}"))
# Ask Node for its executable: `node` on the PATH may be a version manager's shim, which needs the real HOME.
NODE = subprocess.run(["node", "-p", "process.execPath"], capture_output=True, text=True, check=True).stdout.strip()
WORKSPACE_TOOL_NAMES = [
    "pwd",
    "list",
    "stat",
    "read",
    "search",
    "write",
    "create",
    "move",
    "delete",
    "run",
    "job",
    "git",
    "diagnostics",
]
SERVER_SECRET = "a secret on the server's disk"


def compute_sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def wait_until(condition, timeout=DEFAULT_TIMEOUT_SECONDS):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} seconds"
        time.sleep(0.005)
    return value


class IsolatedEnvironment:
    def __init__(self, directory):
        directory = directory.resolve()
        self.directory = directory
        self.home = directory / "home"
        self.data_directory = directory / "sublime"
        self.state_directory = directory / "state"
        self.project = self.home / "app"
        self.bin_directory = directory / "bin"
        self.server_directory = directory / "server"
        for path in (
            self.project,
            self.bin_directory,
            self.server_directory,
            self.data_directory / "Packages" / "User",
        ):
            path.mkdir(parents=True)
        (self.server_directory / "secret.txt").write_text(SERVER_SECRET)
        self.settings_file = self.data_directory / "Packages" / "User" / "echo.sublime-settings"
        self.settings = {}
        self.model = Model()
        self.server = None
        # The words of a command that starts each sidecar, such as `unshare`.
        self.launcher = []
        self.codex_home = directory / "codex"
        self.pi_home = directory / "pi"
        self.variables = {
            "HOME": str(self.home),
            "PATH": f"{self.bin_directory}:/usr/bin:/bin",
            "SHELL": "/bin/sh",
            "LANG": "C.UTF-8",
            "ECHO_STATE_DIR": str(self.state_directory),
            "CODEX_HOME": str(self.codex_home),
            "PI_CODING_AGENT_DIR": str(self.pi_home),
            "PI_TELEMETRY": "0",
        }
        if IS_WINDOWS:
            system = {name: os.environ[name] for name in ("COMSPEC", "PATHEXT", "SYSTEMROOT", "TEMP")}
            path = f"{self.bin_directory};{Path(system['COMSPEC']).parent}"
            self.variables.update(system, PATH=path, USERPROFILE=str(self.home))
        # Point echo at a closed port, so that it cannot start a `codex` installed on this machine before the test
        # selects an agent.
        self.set_server(url="ws://127.0.0.1:1", reconnect_base_delay_seconds=0.05)

    def set_setting(self, key, value):
        *section_names, setting_name = key.split(".")
        section = self.settings
        for name in section_names:
            section = section.setdefault(name, {})
        section[setting_name] = value
        # Replace the file atomically, because the sidecar may be reading it.
        temporary_file = self.settings_file.with_suffix(".new")
        temporary_file.write_text(json.dumps(self.settings, indent=4))
        temporary_file.replace(self.settings_file)

    def set_server(self, **values):
        for key, value in values.items():
            self.set_setting(f"providers.codex.app_server.{key}", value)

    def install_agent(self, package, directory=None):
        """Installs the launcher of `package`, as npm does, and Node in `directory` (default: `bin_directory`)."""
        directory = directory or self.bin_directory
        directory.mkdir(parents=True, exist_ok=True)
        name = package.split("-")[0]
        node = directory / f"node{EXE}"
        if IS_WINDOWS:
            (directory / f"{name}.cmd").write_text(f'@node "{agents.get_launcher_path(package)}" %*\n')
        else:
            (directory / name).symlink_to(agents.get_launcher_path(package))
        if not node.exists():
            if IS_WINDOWS:
                shutil.copy(NODE, node)
            else:
                node.symlink_to(NODE)

    def use_agent(self, package, arguments=(), **config):
        self.agent_package = package
        if package in agents.PI_PACKAGES:
            agents.configure_pi(self.pi_home, self.model.url)
            self.install_agent(package)
            self.set_setting("provider", "pi")
        else:
            agents.configure_codex(self.codex_home, self.model.url, **config)
            self.server = agents.CodexServer(package, self.server_directory, dict(self.variables), arguments)
            self.set_server(url=self.server.url)
        return self

    def use_private_server(self, package="codex-new", **config):
        """Installs Codex and removes echo's settings, as for a new user. `model=None` selects Codex's default model."""
        self.agent_package = package
        agents.configure_codex(self.codex_home, self.model.url, **config)
        self.install_agent(package)
        self.settings.clear()
        self.settings_file.unlink()
        return self

    def write_file(self, name, content):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read_file(self, name):
        return (self.project / name).read_bytes().decode()

    def read_project_files(self):
        return {
            path.relative_to(self.project).as_posix(): path.read_bytes()
            for path in self.project.rglob("*")
            if path.is_file()
        }

    def build_command(self, name, *arguments):
        return [
            *self.launcher,
            str(SIDECAR),
            *name.split(),
            "--data-dir",
            str(self.data_directory),
            *map(str, arguments),
        ]

    def run_sidecar(self, name, *arguments, input="", **options):
        options = {"cwd": self.project, "env": self.variables, "timeout": DEFAULT_TIMEOUT_SECONDS, **options}
        return subprocess.run(
            self.build_command(name, *arguments), input=input, capture_output=True, encoding="utf-8", **options
        )

    def expect_chat_error(self):
        """Runs a turn that must fail with exactly one error message, and returns its stderr."""
        result = self.run_sidecar("chat", "hi")
        assert result.returncode == 1, result.stderr
        assert result.stderr.count("⚠") == 1, result.stderr
        return result.stderr

    def spawn_sidecar(self, name, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(self.build_command(name, *arguments), cwd=self.project, env=self.variables, **pipes)

    def call_tools(self, *calls, arguments=("--approve", "all"), **options):
        lines = "".join(json.dumps({"tool": tool, "arguments": values}) + "\n" for tool, values in calls)
        result = self.run_sidecar("tool", *arguments, input=lines, **options)
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.split("\n")[:-1]]

    def call_tool(self, tool, **arguments):
        return self.call_tools((tool, arguments))[0]

    def drop_transcripts(self):
        """Leaves the history of every chat with its agent alone, as it is for a chat of an earlier release."""
        with contextlib.closing(sqlite3.connect(self.state_directory / "state.sqlite")) as database, database:
            database.execute("DELETE FROM entries")
            database.execute("UPDATE sessions SET state = json_remove(state, '$.has_transcript')")

    def run_git(self, *arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments]
        return subprocess.run(
            command, cwd=self.project, env=self.variables, check=True, capture_output=True, text=True
        ).stdout

    def close(self):
        if self.server:
            self.server.kill()
        self.model.close()
