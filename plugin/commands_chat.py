"""Commands that start a chat, send messages and answer dialogs."""

from __future__ import annotations

from typing import Literal

import sublime
import sublime_plugin

from .chat import Chat
from .chat_manager import chat_manager
from .dialog import DialogPanel
from .protocol import ApprovalDecision, Direction, RetryAction, SetPlanningAction, StepHistoryAction, StopAction
from .request import ActionRequest


class EchoChatCommand(sublime_plugin.WindowCommand):
    """A command for the window's most recently used chat."""

    def is_enabled(self) -> bool:
        return chat_manager.find_current_chat(self.window) is not None

    @property
    def chat(self) -> Chat:
        return chat_manager.find_current_chat(self.window) or open_chat(self.window)


def open_chat(window: sublime.Window) -> Chat:
    return chat_manager.find_column_chat(window) or chat_manager.create_chat(window)


class EchoStartChatCommand(sublime_plugin.WindowCommand):
    def run(self, new: bool = False, text: str = "") -> None:
        """`text` is added to the prompt."""
        chat = chat_manager.create_chat(self.window) if new else open_chat(self.window)
        chat.attach_to_sidecar()
        chat.pane.restore_column()
        chat.pane.focus_views()
        if text:
            chat.pane.add_to_prompt(text)


class EchoSendCommand(EchoChatCommand):
    def run(self, queue: bool = False) -> None:
        open_chat(self.window).send_prompt(queue)


class EchoRetryCommand(EchoChatCommand):
    def run(self) -> None:
        chat = self.chat

        def remove_from_prompt(resent_texts: list[str]) -> None:
            if chat.pane.get_prompt_text() in resent_texts:
                chat.pane.clear_prompt()

        chat.send_request(RetryAction(), remove_from_prompt)


class EchoActionCommand(EchoChatCommand):
    """Sends an action that has no fields, or `step_history`. The sidecar validates the name that a keymap gives."""

    def run(self, action: str, direction: Direction | None = None) -> None:
        if action == "step_history" and direction:
            self.chat.send_request(StepHistoryAction(direction=direction))
        elif action == "stop" and not chat_manager.find_chat_by_view(self.window.active_view()):
            # From a file, it is not clear which chat is meant.
            for chat in chat_manager.list_chats(self.window):
                if chat is self.chat or (chat.status and chat.status["is_busy"]):
                    chat.send_request(StopAction())
        else:
            self.chat.send_request(ActionRequest[object](action))


class EchoPlanModeCommand(sublime_plugin.WindowCommand):
    def run(self) -> None:
        open_chat(self.window).send_request(SetPlanningAction(on=not self.is_checked()))

    def is_checked(self) -> bool:
        chat = chat_manager.find_column_chat(self.window)
        return bool(chat and chat.status and chat.status["is_planning"])


class EchoDialogCommand(sublime_plugin.WindowCommand):
    """A command for the dialog on screen, or else for that of the most recently used chat."""

    def is_enabled(self) -> bool:
        return any(chat.panel.dialog for chat in chat_manager.list_chats(self.window))

    @property
    def panel(self) -> DialogPanel:
        panels = [chat.panel for chat in reversed(chat_manager.list_chats(self.window)) if chat.panel.dialog]
        return max(panels, key=lambda panel: panel.is_showing())


class EchoDecideCommand(EchoDialogCommand):
    def run(self, verdict: ApprovalDecision, with_note: bool = False, steps: bool = False) -> None:
        self.panel.handle_decision(verdict, with_note, steps)


class EchoProposedFileCommand(EchoDialogCommand):
    def run(self, step: Literal["next", "previous", "reject"]) -> None:
        if step == "reject":
            self.panel.toggle_rejection()
        else:
            self.panel.step_page(1 if step == "next" else -1)


class EchoShowDialogCommand(sublime_plugin.WindowCommand):
    def is_enabled(self) -> bool:
        return any(chat.panel.dialog for chat in chat_manager.chats)

    def run(self) -> None:
        waiting_chats = [chat for chat in reversed(chat_manager.chats) if chat.panel.dialog]
        chat = max(waiting_chats, key=lambda chat: chat.pane.window == self.window)
        chat.pane.window.bring_to_front()
        chat.pane.focus_views()
        chat.panel.show_dialog()
