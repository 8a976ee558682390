"""One chat: its pane, and its counterpart in the sidecar."""

from __future__ import annotations

import itertools
import os
from functools import partial
from typing import Any, Callable

import sublime

from . import decorations
from .debounce import Debouncer
from .dialog import DialogPanel
from .focus import describe_focus, focus_history
from .folders import list_folders
from .marks import ChangeMarks
from .pane import Pane
from .protocol import (
    ChatUpdate,
    CloseRequest,
    EditSelectionAction,
    Focus,
    Folder,
    OpenRequest,
    SetDraftAction,
    SetFoldersAction,
    Status,
    StopAction,
    Submission,
    SubmitRequest,
    ViewCommand,
)
from .request import Reply, Request
from .sidecar import OnError, Sidecar
from .widgets import Link, create_tab, show_annotations, style_view

DRAFT_DELAY_MS = 500
REVIEW_DELAY_MS = 200
EDIT_REGION_KEY = "echo_edit_selection"
# The window command that stands for a slash command, with its arguments.
WINDOW_COMMANDS: dict[ViewCommand, tuple[str, dict[str, Any]]] = {
    "list_models": ("echo_model", {}),
    "list_prompts": ("echo_rewind", {}),
    "list_sessions": ("echo_resume_session", {}),
    "show_diff": ("echo_review_changes", {"scope": "chat"}),
    "new_chat": ("echo_start_chat", {"new": True}),
    "clear_chat": ("echo_start_chat", {"new": True}),
}

_chat_ids = itertools.count(1)


class Chat:
    def __init__(self, pane: Pane, get_sidecar: Callable[[], Sidecar], provider: str | None = None) -> None:
        self.id = next(_chat_ids)
        self.pane = pane
        self.panel = DialogPanel(pane.window, f"echo_dialog_{self.id}", self.send_request)
        self.marks = ChangeMarks(pane.window, f"echo_marks_{self.id}", self.send_request, self.add_comment)
        # Each is called when an open review may be out of date.
        self.review_listeners: list[Callable[[], None]] = []
        self.status: Status | None = None
        # Whether the transcript has output that arrived while the user was elsewhere.
        self.is_unread = False
        self._get_sidecar = get_sidecar
        self._provider = provider
        self._sidecar: Sidecar | None = None
        self._session_id: str | None = None
        self._folders: list[Folder] = []
        self._has_been_open = pane.transcript.size() > 0 or pane.prompt.size() > 0
        self._side_views: list[sublime.View] = []
        self._is_released = False
        self._has_sent = False
        self._shows_welcome = False
        self._prompt_row = -1
        self._has_changes = False
        self._removed_selection: Focus | None = None
        self._draft_debouncer = Debouncer(DRAFT_DELAY_MS, self._on_prompt_idle)
        self._review_debouncer = Debouncer(REVIEW_DELAY_MS, self._refresh_reviews)
        self.refresh_decorations()

    def attach_to_sidecar(self) -> None:
        """Opens the chat in the sidecar. Requests are handled in order, so actions need not wait for the reply."""
        if self._sidecar or self._is_released:
            return
        self._sidecar = self._get_sidecar()
        self._folders = list_folders(self.pane.window)
        request = OpenRequest(
            folders=self._folders, resume=self.pane.session, provider=self._provider, reattach=self._has_been_open
        )
        self._send_if_attached(request, self._on_opened, self.detach_from_sidecar)

    def detach_from_sidecar(self, reason: str) -> None:
        """Records that the sidecar no longer has this chat. The next action opens it again."""
        if self._sidecar:
            self._sidecar = self.status = None
            self.panel.set_dialog(None)
            self.marks.erase_marks()
            self.pane.add_notice(reason)
            self._finish_selection_edit()
            self.refresh_decorations()

    def release_chat(self, is_closing: bool) -> None:
        """Ends the chat in the sidecar. If its views are closing, only the sidecar can keep its draft."""
        if is_closing and self.pane.get_prompt_text():
            self.attach_to_sidecar()
        self._save_draft()
        self.panel.destroy_panel()
        self.marks.erase_marks()
        self._erase_edit_region()
        self._send_if_attached(CloseRequest())
        self._sidecar = None
        self._is_released = True
        sublime.set_timeout(self._close_side_views)

    def create_side_view(self, name: str, syntax: str) -> sublime.View:
        """Creates a tab that closes with the chat, because its buttons send requests to the chat."""
        view = create_tab(self.pane.window, name)
        style_view(view, syntax)
        self._side_views.append(view)
        return view

    def send_request(
        self,
        request: Request[Reply],
        on_result: Callable[[Reply], object] | None = None,
        on_error: OnError | None = None,
    ) -> None:
        """Opens the chat in the sidecar first, if necessary."""
        self.attach_to_sidecar()
        self.sync_folders()
        self._send_if_attached(request, on_result, on_error)

    def send_prompt(self, queue: bool) -> None:
        text = self.pane.get_prompt_text()
        if not text.strip():
            return

        def on_rejected(_: str) -> None:
            if self.pane.prompt.is_valid():
                self.pane.add_to_prompt(text)

        self.pane.clear_prompt()
        self.pane.scroll_to_end()
        request = SubmitRequest(text=text, queue=queue, focus=self.get_focus())
        self.send_request(request, self._on_submitted, on_rejected)

    def _on_submitted(self, submission: Submission) -> None:
        command = submission["view_command"]
        if submission["has_started_turn"]:
            self._has_sent = True
            self.pane.session = self._session_id
        if submission["session"]:
            self.pane.window.run_command("echo_resume_session", {"session": submission["session"]})
        if command and command in WINDOW_COMMANDS:
            self.pane.window.run_command(*WINDOW_COMMANDS[command])
        if command in ("clear_chat", "exit"):
            self.pane.close_views()

    def get_focus(self) -> Focus | None:
        """Returns where the user last was in a file, without a selection that they have removed from the message."""
        focus = describe_focus(focus_history.find_active_file(self.pane.window))
        return {**focus, "selection": None} if focus and focus == self._removed_selection else focus

    def edit_selection(self, view: sublime.View, region: sublime.Region, instruction: str, focus: Focus) -> None:
        stop = Link("Stop", partial(self.send_request, StopAction()))
        show_annotations(view, EDIT_REGION_KEY, [region], [["echo is editing…", stop]])
        self.panel.inline_target = (view, EDIT_REGION_KEY)
        action = EditSelectionAction(instruction=instruction, focus=focus)
        self.send_request(action, None, lambda _: self._finish_selection_edit())

    def add_comment(self, reference: str) -> None:
        """Asks for a comment on the lines of `reference`, and puts both in the prompt of a chat that has one."""

        def on_done(comment: str) -> None:
            self.pane.window.run_command("echo_start_chat", {"text": f"{reference} {comment}\n"})

        self.pane.window.show_input_panel(f"Comment on {reference}:", "", on_done, None, None)

    def schedule_review_refresh(self) -> None:
        """Takes constant time, because each keystroke calls it."""
        if self._has_changes:
            self._review_debouncer.schedule_call()

    def mark_as_read(self) -> None:
        self.is_unread = False
        self.refresh_decorations()

    def has_focus(self) -> bool:
        return focus_history.focused_view in self.pane.views and sublime.active_window() == self.pane.window

    def sync_folders(self) -> None:
        if self._sidecar and (folders := list_folders(self.pane.window)) != self._folders:
            self._folders = folders
            self._send_if_attached(SetFoldersAction(folders=folders))
            self.refresh_decorations()

    def on_update(self, update: ChatUpdate) -> None:
        was_unread = self.is_unread
        if "patch" in update:
            self.pane.apply_patch(update["patch"])
            self.is_unread |= self.pane.has_column and not self.has_focus()
        for text in update.get("returned", []):
            self.pane.add_to_prompt(text)
        if "dialog" in update:
            self.panel.set_dialog(update["dialog"], self.has_focus)
        if "is_review_stale" in update:
            self._has_changes = True
            self.schedule_review_refresh()
        if "status" in update:
            self.status = update["status"]
            self.pane.session = self.status["session"] if self.status["is_stored"] or self._has_sent else None
        if "has_turn_ended" in update:
            self._finish_selection_edit()
        if "status" in update or self._shows_welcome or self.is_unread != was_unread:
            self.refresh_decorations()

    def on_prompt_modified(self) -> None:
        prompt = self.pane.prompt
        # Deleting the text around a phantom removes it: https://github.com/sublimehq/sublime_text/issues/5410
        if prompt.rowcol(prompt.size())[0] != self._prompt_row or prompt.size() <= 1:
            self.refresh_decorations()
        self._draft_debouncer.schedule_call()

    def _on_prompt_idle(self) -> None:
        if not self._is_released:
            self.refresh_decorations()
            self._save_draft()

    def _refresh_reviews(self) -> None:
        if self._sidecar:
            self._review_debouncer.pause_calls()
            self.marks.refresh_marks(self._review_debouncer.resume_calls)
            for listener in self.review_listeners:
                listener()

    def _finish_selection_edit(self) -> None:
        """If nothing was changed, the transcript has the reason."""
        has_changes = bool(self.status and self.status["has_turn_changes"])
        if self._erase_edit_region() and not has_changes and self.pane.window.active_panel() is None:
            self.pane.focus_views()

    def _erase_edit_region(self) -> bool:
        """Returns whether a selection was being edited."""
        target = self.panel.inline_target
        self.panel.inline_target = None
        if target and target[0].is_valid():
            target[0].erase_regions(EDIT_REGION_KEY)
        return target is not None

    def _build_selection_row(self) -> list[str | Link]:
        focus = self.get_focus()
        if not focus or not focus["selection"]:
            return []
        if not any(focus["path"].startswith(os.path.join(folder, "")) for folder in self.pane.window.folders()):
            return []

        def remove_selection() -> None:
            self._removed_selection = focus
            self.refresh_decorations()

        first_line, last_line = focus["selection"]
        lines = f"line {first_line}" if first_line == last_line else f"lines {first_line}-{last_line}"
        return [f"Selected: {os.path.basename(focus['path'])}, {lines}", Link("Leave out", remove_selection)]

    def _save_draft(self) -> None:
        self._send_if_attached(SetDraftAction(text=self.pane.get_prompt_text()))

    def _on_opened(self, session: str) -> None:
        self._session_id = session
        self._has_been_open = True

    def _send_if_attached(
        self,
        request: Request[Reply],
        on_result: Callable[[Reply], object] | None = None,
        on_error: OnError | None = None,
    ) -> None:
        def on_result_unless_released(result: Reply) -> None:
            if on_result and not self._is_released:
                on_result(result)

        if self._sidecar:
            self._sidecar.send_request(request, on_result_unless_released, on_error, self.id)

    def _close_side_views(self) -> None:
        for view in self._side_views:
            if view.is_valid():
                view.close()

    def refresh_decorations(self) -> None:
        self._shows_welcome = self.pane.transcript.size() == 0
        self._prompt_row = self.pane.prompt.rowcol(self.pane.prompt.size())[0]
        decorations.show_decorations(
            self.pane, self.status, self.send_request, self.is_unread, self._build_selection_row()
        )
