"""The plugin's state: the one sidecar, and the chats of all windows. Only the main thread touches it."""

from __future__ import annotations

from typing import Callable

import sublime

from . import buffers
from .chat import Chat
from .debounce import Debouncer
from .focus import focus_history
from .pane import Pane, PanelPane
from .preview import PREVIEW_KEY
from .protocol import ChatUpdate, FileSavedRequest
from .sidecar import Sidecar

SELECTION_DELAY_MS = 200
STATUS_KEY = "echo_activity"


class ChatManager:
    def __init__(self) -> None:
        # The most recently used chat comes last.
        self.chats: list[Chat] = []
        self.on_runs_changed: Callable[[], None] = lambda: None
        self.selection_debouncer = Debouncer(SELECTION_DELAY_MS, self._refresh_selection_rows)
        self._sidecar: Sidecar | None = None
        self._status_view: sublime.View | None = None

    def get_sidecar(self) -> Sidecar:
        """Starts the sidecar on first use. On macOS, Sublime gets the login environment only after plugins load."""
        if self._sidecar is None:
            self._sidecar = Sidecar(buffers, self, self._on_sidecar_exit)
        return self._sidecar

    def report_saved_file(self, path: str) -> None:
        """A save alone does not start the sidecar."""
        if self._sidecar:
            self._sidecar.send_request(FileSavedRequest(path=path))

    def create_chat(self, window: sublime.Window, provider: str | None = None, session: str | None = None) -> Chat:
        focus_history.record_view(window.active_view())
        pane = Pane.create(window)
        pane.session = session
        chat = Chat(pane, self.get_sidecar, provider)
        self.chats.append(chat)
        chat.attach_to_sidecar()
        return chat

    def open_selection_chat(self, window: sublime.Window) -> Chat:
        """Returns the window's chat for `echo: Edit Selection`, which has no column."""
        chat = next((chat for chat in self.list_chats(window) if not chat.pane.has_column), None)
        if chat is None:
            chat = Chat(PanelPane(window), self.get_sidecar)
            self.chats.append(chat)
        self.mark_most_recent(chat)
        return chat

    def adopt_restored_chats(self) -> None:
        for window in sublime.windows():
            # A clone of a chat's view has the same settings, so the buffer id is used to detect it.
            known_buffer_ids = {chat.pane.transcript.buffer_id() for chat in self.chats}
            self.chats[:0] = [
                Chat(pane, self.get_sidecar) for pane in Pane.list_restored_panes(window, known_buffer_ids)
            ]
            for view in window.views():
                is_preview = view.settings().has(PREVIEW_KEY) and view.is_scratch() and not view.file_name()
                if is_preview and not any(chat.panel.is_preview_tab(view) for chat in self.chats):
                    view.close()

    def list_chats(self, window: sublime.Window) -> list[Chat]:
        return [chat for chat in self.chats if chat.pane.window == window]

    def find_current_chat(self, window: sublime.Window) -> Chat | None:
        """A chat whose tab was dragged here counts while it has the focus. It keeps the folders of its own window."""
        return self.find_chat_by_view(window.active_view()) or next(reversed(self.list_chats(window)), None)

    def find_column_chat(self, window: sublime.Window) -> Chat | None:
        """Like `find_current_chat`, for a chat that has a prompt."""
        chats = (chat for chat in reversed(self.list_chats(window)) if chat.pane.has_column)
        return self.find_chat_by_view(window.active_view()) or next(chats, None)

    def find_chat_by_view(self, view: sublime.View | None) -> Chat | None:
        return next((chat for chat in self.chats if view in chat.pane.views), None)

    def mark_most_recent(self, chat: Chat) -> None:
        self.chats.sort(key=lambda other: other is chat)

    def release_chat(self, chat: Chat, is_closing: bool = True) -> None:
        self.chats.remove(chat)
        chat.release_chat(is_closing and chat.pane.has_column)
        if not chat.pane.has_column:
            chat.pane.close_views()
        self.update_activity_status()

    def update_activity_status(self) -> None:
        """Says in the active view's status bar whether an agent is waiting, working or done."""
        if self._status_view and self._status_view.is_valid():
            self._status_view.erase_status(STATUS_KEY)
        view = self._status_view = sublime.active_window().active_view()
        other_chats = [chat for chat in self.chats if view not in chat.pane.views]
        if not view:
            return
        if any(chat.panel.dialog for chat in self.chats):
            view.set_status(STATUS_KEY, "● echo is waiting for you (echo: Show Pending Request)")
        elif any(chat.status and chat.status["is_busy"] for chat in other_chats):
            view.set_status(STATUS_KEY, "echo is working…")
        elif any(chat.is_unread for chat in other_chats):
            view.set_status(STATUS_KEY, "• echo is done")

    def shut_down(self) -> None:
        for chat in list(self.chats):
            self.release_chat(chat, is_closing=False)
        if self._sidecar:
            self._sidecar.close_connection("The plugin was unloaded.")
        self._sidecar = None

    def update_chat(self, *, chat: int, update: ChatUpdate) -> None:
        updated_chat = next((candidate for candidate in self.chats if candidate.id == chat), None)
        if updated_chat:
            updated_chat.on_update(update)
        if "dialog" in update or "status" in update:
            self.update_activity_status()

    def refresh_boards(self) -> None:
        self.on_runs_changed()

    def _refresh_selection_rows(self) -> None:
        for chat in self.list_chats(sublime.active_window()):
            chat.refresh_decorations()

    def _on_sidecar_exit(self, reason: str) -> None:
        self._sidecar = None
        for chat in self.chats:
            chat.detach_from_sidecar(reason)
        self.update_activity_status()


chat_manager = ChatManager()
