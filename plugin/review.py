"""Keeping and reverting hunks: in the review tab, and from the palette in the user's file."""

from __future__ import annotations

import bisect
import sys
from functools import partial

import sublime
import sublime_plugin

from .chat import Chat
from .chat_manager import chat_manager
from .commands_chat import EchoChatCommand
from .commands_context import open_location
from .editing import move_caret, show_text
from .protocol import KeepAction, RevertAction, Review, ReviewAction, ReviewHunk, ReviewScope, UndoRevertAction
from .request import Request
from .widgets import Link, show_bar

STEP_LABELS = {
    "keep": "Keep (y)",
    "revert": "Revert (r)",
    "comment": "Comment (c)",
    "next": "Next (n)",
    "previous": "Previous (p)",
    "open": "Open (Enter)",
}
BULK_STEP_LABELS = {
    "keep_file": "Keep File (Y)",
    "revert_file": "Revert File (R)",
    "next_file": "Next File (N)",
    "keep_all": "Keep All",
    "revert_all": "Revert All",
    "undo_revert": "Undo Revert (u)",
}
FILE_STEPS = ("keep", "revert", "comment", "next", "previous", "keep_file", "revert_file")
VIM_MODULES = ("Vintage.vintage", "NeoVintageous.plugin")

reviews: dict[int, ReviewView] = {}


class ReviewView:
    def __init__(self, chat: Chat, scope: ReviewScope, review: Review) -> None:
        self.chat = chat
        self.scope = scope
        self._hunks: list[ReviewHunk] = []
        self._text = ""
        self._is_waiting = False
        self.view = chat.create_side_view(f"echo: changes of the {scope}", "Echo Diff")
        reviews[self.view.id()] = self
        chat.review_listeners.append(self.refresh_review)
        self._show_review(0, review)

    def refresh_review(self) -> None:
        """Follows changes that were made elsewhere. The caret stays unless the hunks have changed."""

        def show_if_changed(review: Review) -> None:
            if (
                self.view.is_valid()
                and not self._is_waiting
                and (review["hunks"] != self._hunks or review["text"] != self._text)
            ):
                self._show_review(self._find_caret_index(), review)

        if self.view.is_valid():
            self.chat.send_request(ReviewAction(scope=self.scope), show_if_changed)

    def run_step(self, step: str, index: int | None = None) -> None:
        """Applies `step` to the hunk at `index`, or to the one with the caret."""
        if index is None:
            index = self._find_caret_index()
        if step == "undo_revert":
            self._send_request(UndoRevertAction(scope=self.scope), index)
            return
        if not self._hunks:
            return
        hunk = self._hunks[index]
        verb, _, extent = step.partition("_")
        if step in ("next", "previous"):
            self._select_hunk((index + (1 if step == "next" else -1)) % len(self._hunks))
        elif step in ("next_file", "previous_file"):
            starts = [
                start
                for start, other in enumerate(self._hunks)
                if start == 0 or other["file"] != self._hunks[start - 1]["file"]
            ]
            file_index = bisect.bisect_right(starts, index) - 1
            self._select_hunk(starts[(file_index + (1 if verb == "next" else -1)) % len(starts)])
        elif step == "comment":
            self.chat.add_comment(hunk["reference"])
        elif verb in ("keep", "revert"):
            action_class = KeepAction if verb == "keep" else RevertAction
            hunks = self._list_hunks(hunk, extent)
            request = action_class(scope=self.scope, hunks=[selected["id"] for selected in hunks])
            self._send_request(request, self._hunks.index(hunks[0]))
        elif step == "open" and hunk["path"]:
            open_location(self.chat.pane.window, hunk["path"], hunk["line"])

    def _find_caret_index(self) -> int:
        row = self.view.rowcol(self.view.sel()[0].b)[0] if len(self.view.sel()) else 0
        return max((index for index, hunk in enumerate(self._hunks) if hunk["row"] <= row), default=0)

    def _list_hunks(self, hunk: ReviewHunk, extent: str) -> list[ReviewHunk]:
        """Returns `hunk`, or for the `extent` "file" or "all" the hunks of its file or all hunks."""
        if extent == "file":
            return [other for other in self._hunks if other["file"] == hunk["file"]]
        return self._hunks if extent == "all" else [hunk]

    def _send_request(self, request: Request[Review], index: int) -> None:
        """Does nothing while an earlier request is unanswered, because the hunks on screen are then out of date."""
        if self._is_waiting:
            return
        self._is_waiting = True
        show_review = partial(self._show_review, index)

        def reload_review(_error: str) -> None:
            self._is_waiting = False
            self.chat.send_request(ReviewAction(scope=self.scope), show_review)

        self.chat.send_request(request, show_review, reload_review)

    def _show_review(self, index: int, review: Review) -> None:
        self._is_waiting = False
        if not self.view.is_valid():
            return
        self._hunks = review["hunks"]
        self._text = review["text"]
        show_text(self.view, self._text)
        if self._hunks:
            self._select_hunk(min(index, len(self._hunks) - 1))
        else:
            show_bar(self.view, 0, [])

    def _select_hunk(self, index: int) -> None:
        point = self.view.text_point(self._hunks[index]["row"], 0)
        links = [Link(label, partial(self.run_step, step, index)) for step, label in STEP_LABELS.items()]
        bulk_links = [Link(label, partial(self.run_step, step, index)) for step, label in BULK_STEP_LABELS.items()]
        show_bar(self.view, point, [[f"{index + 1} of {len(self._hunks)}", *links], bulk_links])
        move_caret(self.view, point)
        self.view.show_at_center(point, animate=False)


class EchoReviewChangesCommand(EchoChatCommand):
    def run(self, scope: ReviewScope = "turn") -> None:
        open_review(self.chat, scope)


class EchoReviewHunkCommand(sublime_plugin.WindowCommand):
    def is_enabled(self, step: str = "") -> bool:
        view = self.window.active_view()
        if find_review(view):
            return True
        if step == "keep_all":
            return chat_manager.find_current_chat(self.window) is not None
        return step in FILE_STEPS and _find_marking_chat(self.window) is not None

    def run(self, step: str) -> None:
        view = self.window.active_view()
        chat = _find_marking_chat(self.window) or chat_manager.find_current_chat(self.window)
        if review := find_review(view):
            review.run_step(step)
        elif view and chat:
            _run_file_step(chat, view, step)


def _find_marking_chat(window: sublime.Window) -> Chat | None:
    view = window.active_view()
    return next((chat for chat in reversed(chat_manager.chats) if view and chat.marks.has_marks(view)), None)


def _run_file_step(chat: Chat, view: sublime.View, step: str) -> None:
    """Applies `step` to the marks in the user's file."""
    verb, _, extent = step.partition("_")
    caret = view.sel()[0].b if len(view.sel()) else 0
    path = view.file_name()

    def apply_to_hunks(review: Review) -> None:
        if ids := [hunk["id"] for hunk in review["hunks"] if extent == "all" or hunk["path"] == path]:
            chat.send_request((KeepAction if verb == "keep" else RevertAction)(scope="chat", hunks=ids))

    if extent:
        chat.send_request(ReviewAction(scope="chat"), apply_to_hunks)
    elif verb == "next" and (starts := [region.begin() for region in chat.marks.list_regions(view)]):
        move_caret(view, starts[bisect.bisect_right(starts, caret) % len(starts)])
    elif verb == "previous" and (starts := [region.begin() for region in chat.marks.list_regions(view)]):
        move_caret(view, starts[bisect.bisect_left(starts, caret) - 1])
    elif mark := chat.marks.find_mark(view, caret):
        chat.marks.run_step(step, mark)
    else:
        chat.pane.window.status_message("echo: put the caret on a marked line first")


def open_review(chat: Chat, scope: ReviewScope) -> None:
    def show_review(review: Review) -> None:
        open_view = next((other for other in reviews.values() if other.chat is chat and other.scope == scope), None)
        if open_view:
            open_view.refresh_review()
            (open_view.view.window() or chat.pane.window).focus_view(open_view.view)
        else:
            ReviewView(chat, scope, review)

    chat.send_request(ReviewAction(scope=scope), show_review)


def has_vim_keys() -> bool:
    """Such a user presses `k` to move up, so it must not keep a hunk."""
    return any(name in sys.modules for name in VIM_MODULES)


def find_review(view: sublime.View | None) -> ReviewView | None:
    return reviews.get(view.id()) if view else None
