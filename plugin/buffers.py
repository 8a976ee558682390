"""The sidecar's requests about the user's open files."""

from __future__ import annotations

import sublime

from . import diagnostics
from .editing import edit_view, get_text, replace_range
from .protocol import BufferEdit, BufferText, DiagnosticReport, OpenFile
from .sidecar import RequestRejectedError


def list_open_files() -> list[OpenFile]:
    return [
        {"buffer": buffer, "path": path, "dirty": view.is_dirty(), "version": view.change_count(), "size": view.size()}
        for buffer, view in {view.buffer_id(): view for view in _list_all_views()}.items()
        if (path := view.file_name()) and not view.is_loading()
    ]


def read_buffer(buffer: int) -> BufferText:
    view = _get_loaded_view(buffer)
    return {"text": get_text(view), "version": view.change_count(), "dirty": view.is_dirty()}


def edit_buffer(buffer: int, version: int, edits: list[BufferEdit], save: bool) -> BufferText:
    view = _get_loaded_view(buffer)
    if view.is_read_only():
        raise RequestRejectedError("The file is read-only in the editor, so it was not edited.")
    is_applied = False

    def apply_edits(edit: sublime.Edit) -> None:
        nonlocal is_applied
        # The version is checked inside the TextCommand, where no keystroke can come between the check and the edit.
        if view.change_count() == version:
            for replacement in reversed(edits):
                replace_range(view, edit, replacement["start"], replacement["end"], replacement["text"])
            is_applied = True

    edit_view(view, apply_edits)
    if not is_applied:
        raise RequestRejectedError("The user has just changed the file, so it was not edited. Read it again.")
    if save:
        view.run_command("save")
    return read_buffer(buffer)


def retarget_buffer(buffer: int, path: str) -> None:
    _list_buffer_views(buffer)[0].retarget(path)


def close_buffer(buffer: int, version: int) -> None:
    for view in _list_buffer_views(buffer):
        if view.change_count() == version:
            # With its file gone, the view would ask to be saved.
            view.set_scratch(True)
            view.close()


def reload_buffer(buffer: int) -> None:
    view = _list_buffer_views(buffer)[0]
    if not view.is_dirty():
        view.run_command("revert")


def read_diagnostics(paths: list[str]) -> DiagnosticReport:
    return diagnostics.read_diagnostics(paths)


def _list_all_views() -> list[sublime.View]:
    return [view for window in sublime.windows() for view in window.views(include_transient=True)]


def _list_buffer_views(buffer: int) -> list[sublime.View]:
    views = [view for view in _list_all_views() if view.buffer_id() == buffer]
    if not views:
        raise RequestRejectedError("The user has just closed the file. Try again.")
    return views


def _get_loaded_view(buffer: int) -> sublime.View:
    view = _list_buffer_views(buffer)[0]
    if view.is_loading():
        raise RequestRejectedError("The editor is still loading the file. Try again.")
    return view
