"""Commands that manage the agent's shell commands: what is allowed, and what is running."""

from __future__ import annotations

import sublime_plugin

from .chat_manager import chat_manager
from .commands_chat import EchoChatCommand
from .folders import list_folders
from .protocol import PermissionsRequest, StopJobAction
from .widgets import show_picker

RESET_CHOICE = "Reset all"


class EchoPermissionsCommand(sublime_plugin.WindowCommand):
    def run(self) -> None:
        self._request_permissions(reset=False)

    def _request_permissions(self, reset: bool) -> None:
        request = PermissionsRequest(folders=list_folders(self.window), reset=reset)
        chat_manager.get_sidecar().send_request(request, self._show_permissions, self.window.status_message)

    def _show_permissions(self, lines: list[str]) -> None:
        if not lines:
            self.window.status_message("echo: nothing is remembered for these folders, so each command asks")
            return
        show_picker(
            self.window, "These run without approval", [*lines, RESET_CHOICE], lambda line: (line, ""), self._on_pick
        )

    def _on_pick(self, line: str) -> None:
        if line == RESET_CHOICE:
            self._request_permissions(reset=True)


class EchoStopJobCommand(EchoChatCommand):
    def run(self) -> None:
        chat = self.chat
        show_picker(
            self.window,
            "Stop a background job",
            chat.status["jobs"] if chat.status else [],
            lambda job: (job["command"], job["id"]),
            lambda job: chat.send_request(StopJobAction(job=job["id"])),
        )
