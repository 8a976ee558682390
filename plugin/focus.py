"""Where the user is working: the file that had the focus last, and its selection."""

from __future__ import annotations

from typing import Iterator

import sublime

from . import layout
from .protocol import Focus

MAX_RECENT_VIEWS = 30


class FocusHistory:
    def __init__(self) -> None:
        # This may be a panel or the input of an overlay, which `Window.active_view` never returns.
        self.focused_view: sublime.View | None = None
        self._recent_views: list[sublime.View] = []

    def record_view(self, view: sublime.View | None) -> None:
        if view and view.element() is None:
            self._recent_views = [view, *(other for other in self._recent_views[:MAX_RECENT_VIEWS] if other != view)]

    def find_active_file(self, window: sublime.Window) -> sublime.View | None:
        """Returns the file view of `window` that had the focus most recently."""
        return next(self._list_recent_files(window), None)

    def find_editor_group(self, window: sublime.Window) -> int:
        """Returns the group in which the user's files open. It is never one of the chat's."""
        chat_groups = layout.list_chat_groups(window)
        groups = (window.get_view_index(view)[0] for view in self._list_recent_files(window))
        return next((group for group in groups if group not in chat_groups), 0)

    def _list_recent_files(self, window: sublime.Window) -> Iterator[sublime.View]:
        self.record_view(window.active_view())
        # The placeholder of an empty group is not among these: https://github.com/sublimehq/sublime_text/issues/2720
        tabs = set(window.views(include_transient=True))
        return (view for view in self._recent_views if view in tabs and not view.is_scratch())


focus_history = FocusHistory()


def get_line_range(view: sublime.View, region: sublime.Region) -> list[int]:
    """Returns the first and the last line of `region`, from 1."""
    # A selection of whole lines ends at the start of the next one.
    last_point = max(region.begin(), region.end() - 1)
    return [view.rowcol(region.begin())[0] + 1, view.rowcol(last_point)[0] + 1]


def describe_focus(view: sublime.View | None) -> Focus | None:
    """Returns `None` unless `view` shows a file that has been saved."""
    if not view or view.is_loading() or not (path := view.file_name()) or not len(view.sel()):
        return None
    region = view.sel()[0]
    selection = get_line_range(view, region) if len(region) else None
    return {"path": path, "line": view.rowcol(region.b)[0] + 1, "selection": selection}
