"""Marks on the lines that one chat has changed in the user's files. The sidecar's review is the source of truth."""

from __future__ import annotations

from functools import partial
from typing import Callable

import sublime

from .protocol import FileMarks, KeepAction, Mark, MarksAction, RevertAction
from .request import RequestSender
from .widgets import Link, show_annotations, show_diff_popup

OUTLINE_FLAGS = sublime.RegionFlags.DRAW_NO_FILL | sublime.RegionFlags.DRAW_EMPTY | sublime.RegionFlags.NO_UNDO


class ChangeMarks:
    def __init__(
        self, window: sublime.Window, key: str, send_request: RequestSender, add_comment: Callable[[str], None]
    ) -> None:
        """`add_comment` receives the reference to a hunk."""
        self._window = window
        self._line_key = f"{key}_lines"
        self._hunk_key = f"{key}_hunks"
        self._send_request = send_request
        self._add_comment = add_comment
        self._marks: dict[sublime.View, list[Mark]] = {}

    def refresh_marks(self, on_done: Callable[[], None]) -> None:
        """Only the files on screen are refreshed. Another one is when it is activated."""
        front_views = map(self._window.active_view_in_group, range(self._window.num_groups()))
        files = [(view, path) for view in front_views if view and (path := view.file_name()) and not view.is_loading()]
        if not files:
            on_done()
            return
        versions = [view.change_count() for view, _ in files]

        def show_marks(marks_of_files: list[FileMarks]) -> None:
            for (view, _), version, file_marks in zip(files, versions, marks_of_files):
                # The offsets would be wrong for a newer text. Its modification has scheduled another refresh.
                if view.is_valid() and view.change_count() == version:
                    self._draw_marks(view, file_marks["marks"])
            on_done()

        self._send_request(MarksAction(paths=[path for _, path in files]), show_marks, lambda _: on_done())

    def erase_marks(self) -> None:
        for view in list(self._marks):
            self._draw_marks(view, [])

    def has_marks(self, view: sublime.View) -> bool:
        return view in self._marks

    def list_regions(self, view: sublime.View) -> list[sublime.Region]:
        """Returns where each hunk is now."""
        return view.get_regions(self._hunk_key) if view in self._marks else []

    def find_mark(self, view: sublime.View, point: int) -> Mark | None:
        """Returns the hunk that has the line at `point`."""
        regions = self.list_regions(view)
        # Sublime joins regions that an edit makes overlap.
        if not regions or len(regions) != len(self._marks[view]):
            return None
        line = view.line(point)
        for region, mark in zip(regions, self._marks[view]):
            if region.begin() <= line.end() and line.begin() < max(region.end(), region.begin() + 1):
                return mark
        return None

    def run_step(self, step: str, mark: Mark) -> None:
        if step == "comment":
            self._add_comment(mark["reference"])
        else:
            self._send_request((KeepAction if step == "keep" else RevertAction)(scope="chat", hunks=[mark["id"]]))

    def show_removed_lines(self, view: sublime.View, point: int) -> None:
        mark = self.find_mark(view, point)
        if mark and mark["removed_lines"]:
            show_diff_popup(view, point, [f"-{line}" for line in mark["removed_lines"]])

    def _draw_marks(self, view: sublime.View, marks: list[Mark]) -> None:
        if not marks:
            if self._marks.pop(view, None) and view.is_valid():
                view.erase_regions(self._line_key)
                view.erase_regions(self._hunk_key)
            return
        self._marks[view] = marks
        lines = [sublime.Region(start, end) for mark in marks for start, end in mark["spans"]]
        view.add_regions(self._line_key, lines, "region.greenish", "dot", OUTLINE_FLAGS)
        hunks = [sublime.Region(mark["spans"][0][0], mark["spans"][-1][1]) for mark in marks]
        show_annotations(view, self._hunk_key, hunks, [self._build_row(mark) for mark in marks])

    def _build_row(self, mark: Mark) -> list[str | Link]:
        links = [Link(step.capitalize(), partial(self.run_step, step, mark)) for step in ("keep", "revert", "comment")]
        return [mark["label"], *links]
