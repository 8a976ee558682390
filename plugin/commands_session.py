"""Commands that resume, search, fork, rewind, rename, archive, delete and export chats."""

from __future__ import annotations

from functools import partial

import sublime
import sublime_plugin

from .chat_manager import chat_manager
from .commands_chat import EchoChatCommand
from .folders import list_folders
from .protocol import (
    ArchiveAction,
    DeleteSessionRequest,
    ExportAction,
    ForkAction,
    PastPrompt,
    PastPromptsAction,
    RenameAction,
    RewindAction,
    SessionsRequest,
    SessionSummary,
)
from .widgets import show_document, show_picker


class EchoResumeSessionCommand(sublime_plugin.WindowCommand):
    def run(self, archived: bool = False, session: str | None = None) -> None:
        def show_choices(sessions: list[SessionSummary]) -> None:
            title = "Archived chats" if archived else "Chats of these folders"
            _pick_session(self.window, title, [summary for summary in sessions if summary["archived"] == archived])

        if session:
            _resume_session(self.window, session)
        else:
            request = SessionsRequest(folders=list_folders(self.window), search=None)
            chat_manager.get_sidecar().send_request(request, show_choices, self.window.status_message)


class EchoSearchChatsCommand(sublime_plugin.WindowCommand):
    def run(self) -> None:
        self.window.show_input_panel("Search chats for:", "", self._search_chats, None, None)

    def _search_chats(self, text: str) -> None:
        request = SessionsRequest(folders=list_folders(self.window), search=text)
        show_choices = partial(_pick_session, self.window, "Chats with that text")
        chat_manager.get_sidecar().send_request(request, show_choices, self.window.status_message)


def _pick_session(window: sublime.Window, title: str, sessions: list[SessionSummary]) -> None:
    def describe_session(session: SessionSummary) -> tuple[str, str]:
        excerpt = f": {session['excerpt']}" if "excerpt" in session else ""
        return session["title"], f"{session['provider']}, {session['age']}{excerpt}"

    show_picker(window, title, sessions, describe_session, lambda session: _resume_session(window, session["id"]))


def _resume_session(window: sublime.Window, session_id: str) -> None:
    chat = next((chat for chat in chat_manager.chats if chat.pane.session == session_id), None)
    chat = chat or chat_manager.create_chat(window, session=session_id)
    chat.attach_to_sidecar()
    chat.pane.window.bring_to_front()
    chat.pane.focus_views()


class EchoForkChatCommand(EchoChatCommand):
    def run(self) -> None:
        self.chat.send_request(ForkAction(), partial(_resume_session, self.window))


class EchoDeleteChatCommand(EchoChatCommand):
    def run(self) -> None:
        chat = self.chat

        def delete_chat(is_confirmed: bool) -> None:
            if not is_confirmed:
                return
            session_id = chat.pane.session
            folders = list_folders(chat.pane.window)
            chat_manager.release_chat(chat, is_closing=False)
            chat.pane.close_views()
            if session_id:
                request = DeleteSessionRequest(folders=folders, session=session_id)
                chat_manager.get_sidecar().send_request(request, self.window.status_message, self.window.status_message)

        show_picker(
            self.window,
            "Delete this chat for good?",
            [False, True],
            lambda is_confirmed: ("Delete it, with its undo history" if is_confirmed else "Keep it", ""),
            delete_chat,
        )


class EchoRewindCommand(EchoChatCommand):
    def run(self) -> None:
        chat = self.chat

        def choose_files(prompt: PastPrompt) -> None:
            show_picker(
                self.window,
                "And the files?",
                [False, True],
                lambda undo: ("Undo the file changes too" if undo else "Keep the files as they are", ""),
                lambda undo: chat.send_request(RewindAction(turn=prompt["turn"], undo_files=undo), report_fork),
            )

        def report_fork(_: None) -> None:
            self.window.status_message('echo: the removed turns are kept as another chat, "Before rewind"')

        def choose_prompt(prompts: list[PastPrompt]) -> None:
            show_picker(self.window, "Go back to before", prompts, lambda prompt: (prompt["text"], ""), choose_files)

        chat.send_request(PastPromptsAction(), choose_prompt)


class EchoRenameSessionCommand(EchoChatCommand):
    def run(self) -> None:
        chat = self.chat
        title = chat.status["title"] if chat.status else ""
        self.window.show_input_panel(
            "Title:", title, lambda title: chat.send_request(RenameAction(title=title)), None, None
        )


class EchoArchiveSessionCommand(EchoChatCommand):
    def run(self) -> None:
        chat = self.chat
        chat.send_request(ArchiveAction(), lambda _: chat.pane.close_views())


class EchoExportSessionCommand(EchoChatCommand):
    def run(self) -> None:
        self.chat.send_request(ExportAction(), partial(show_document, self.window, "chat.md"))
