"""Changing a view's text."""

from __future__ import annotations

import contextlib
from typing import Callable, Iterator

import sublime
import sublime_plugin

Change = Callable[[sublime.Edit], object]

TRANSLATE_TABS = "translate_tabs_to_spaces"

_pending_changes: dict[int, Change] = {}


class EchoEditCommand(sublime_plugin.TextCommand):
    """Takes no arguments, so a link or a macro can do nothing with it."""

    def run(self, edit: sublime.Edit) -> None:
        change = _pending_changes.pop(self.view.id(), None)
        if change:
            change(edit)


def edit_view(view: sublime.View, change: Change) -> None:
    """Applies `change` as one undo step, without converting tabs to spaces."""
    _pending_changes[view.id()] = change
    try:
        with _disable_tab_translation(view.settings()):
            view.run_command("echo_edit")
    finally:
        _pending_changes.pop(view.id(), None)


def edit_read_only(view: sublime.View, change: Change) -> None:
    """For echo's own views, which keep no undo history."""
    view.set_read_only(False)
    try:
        edit_view(view, change)
    finally:
        view.set_read_only(True)
    view.clear_undo_stack()


def show_text(view: sublime.View, text: str) -> None:
    """Sets the content of one of echo's own views. If it is unchanged, the selection is preserved."""
    if text != get_text(view):
        edit_read_only(view, lambda edit: replace_range(view, edit, 0, view.size(), text))
    view.set_read_only(True)


def replace_range(view: sublime.View, edit: sublime.Edit, start: int, end: int, text: str) -> None:
    """`View.replace` can turn a caret into a selection of the new text, which the next key would delete."""
    if end > start:
        view.erase(edit, sublime.Region(start, end))
    if text:
        view.insert(edit, start, text)


def get_text(view: sublime.View) -> str:
    return view.substr(sublime.Region(0, view.size()))


def move_caret(view: sublime.View, point: int) -> None:
    def set_selection(_: sublime.Edit) -> None:
        view.sel().clear()
        view.sel().add(point)

    # Outside a TextCommand the caret is not redrawn: https://github.com/sublimehq/sublime_text/issues/6667
    edit_view(view, set_selection)
    view.show(point, animate=False)


@contextlib.contextmanager
def _disable_tab_translation(settings: sublime.Settings) -> Iterator[None]:
    """`View.insert` turns tabs into spaces: https://github.com/sublimehq/sublime_text/issues/1349"""
    if not settings.get(TRANSLATE_TABS):
        yield
        return
    settings.set(TRANSLATE_TABS, False)
    try:
        yield
    finally:
        # Erasing it first avoids a view-level override of a value that was inherited.
        settings.erase(TRANSLATE_TABS)
        if not settings.get(TRANSLATE_TABS):
            settings.set(TRANSLATE_TABS, True)
