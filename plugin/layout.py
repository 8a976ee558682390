"""The window layout for chats: a column on the right, with the transcript above the prompt."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import sublime

if TYPE_CHECKING:
    from sublime_types import ValueLike, WindowLayout

EDITOR_WIDTH_RATIO = 0.6
TRANSCRIPT_HEIGHT_RATIO = 0.78
# A window setting, because Sublime restores those after a hot exit.
ORIGINAL_LAYOUT_KEY = "echo_original_layout"


def add_column(window: sublime.Window) -> tuple[int, int]:
    """Returns the groups for transcripts and for prompts."""
    original = window.layout()
    if not _has_column(window):
        window.settings().set(ORIGINAL_LAYOUT_KEY, cast("ValueLike", original))
        window.set_layout(_build_chat_layout(original))
    return window.num_groups() - 2, window.num_groups() - 1


def list_chat_groups(window: sublime.Window) -> list[int]:
    return [window.num_groups() - 2, window.num_groups() - 1] if _has_column(window) else []


def remove_column_if_empty(window: sublime.Window) -> None:
    last_group = window.num_groups() - 1
    if _has_column(window) and not window.sheets_in_group(last_group) and not window.sheets_in_group(last_group - 1):
        window.set_layout(cast("WindowLayout", window.settings().get(ORIGINAL_LAYOUT_KEY)))
        window.settings().erase(ORIGINAL_LAYOUT_KEY)


def _has_column(window: sublime.Window) -> bool:
    original = window.settings().get(ORIGINAL_LAYOUT_KEY)
    if not isinstance(original, dict):
        return False
    return _build_chat_layout(cast("WindowLayout", original))["cells"] == window.layout()["cells"]


def _build_chat_layout(layout: WindowLayout) -> WindowLayout:
    rows = sorted({*layout["rows"], TRANSCRIPT_HEIGHT_RATIO})
    new_row_indexes = [rows.index(row) for row in layout["rows"]]
    last_column = len(layout["cols"]) - 1
    split_row = rows.index(TRANSCRIPT_HEIGHT_RATIO)
    cells = [
        [left, new_row_indexes[top], right, new_row_indexes[bottom]] for left, top, right, bottom in layout["cells"]
    ]
    return {
        "cols": [column * EDITOR_WIDTH_RATIO for column in layout["cols"]] + [1.0],
        "rows": rows,
        "cells": [
            *cells,
            [last_column, 0, last_column + 1, split_row],
            [last_column, split_row, last_column + 1, len(rows) - 1],
        ],
    }
