"""Commands that start a turn from the user's file."""

from __future__ import annotations

from typing import TYPE_CHECKING

import sublime_plugin

from .chat_manager import chat_manager
from .commands_chat import open_chat
from .editing import get_text
from .focus import describe_focus, get_line_range
from .protocol import FixProblemsAction

if TYPE_CHECKING:
    from sublime_types import Value


class InstructionInputHandler(sublime_plugin.TextInputHandler):
    def placeholder(self) -> str:
        return "What should change in these lines?"

    def validate(self, text: str, event: object = None) -> bool:
        return bool(text.strip())


class EchoEditSelectionCommand(sublime_plugin.WindowCommand):
    def is_enabled(self) -> bool:
        return describe_focus(self.window.active_view()) is not None

    def input(self, args: dict[str, Value]) -> InstructionInputHandler | None:
        return None if "instruction" in args else InstructionInputHandler()

    def run(self, instruction: str) -> None:
        view = self.window.active_view()
        focus = describe_focus(view)
        if not view or not focus:
            return
        chat = chat_manager.open_selection_chat(self.window)
        if chat.panel.inline_target:
            self.window.status_message("echo: another selection is being edited. Answer or stop that edit first")
            return
        region = view.sel()[0] or view.line(view.sel()[0])
        chat.edit_selection(view, region, instruction, {**focus, "selection": get_line_range(view, region)})


class EchoFixProblemsCommand(sublime_plugin.WindowCommand):
    def run(self) -> None:
        panel = self.window.find_output_panel("exec")
        chat = open_chat(self.window)
        chat.send_request(FixProblemsAction(build_output=get_text(panel) if panel else "", focus=chat.get_focus()))
        chat.pane.focus_views()
