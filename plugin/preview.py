"""One page of an approval, in a tab or under the user's selection."""

from __future__ import annotations

import os

import sublime

from .editing import move_caret, show_text
from .focus import focus_history
from .protocol import Comparison, Preview
from .widgets import READ_ONLY_VIEW_SETTINGS, Rows, create_tab, is_in_front, show_bar, style_view

# A hot exit restores the tab without its approval, so this setting marks it to be closed.
PREVIEW_KEY = "echo_preview"
MAX_INLINE_LINES = 30


class PreviewTab:
    """The file's new text, which Sublime compares with the old one. It is never saved."""

    def __init__(self, window: sublime.Window, preview: Preview) -> None:
        self._window = window
        focused_view = window.active_view()
        group = focus_history.find_editor_group(window)
        keeps_focus = window.active_group() != group
        self._covered_sheet = window.active_sheet_in_group(group)
        name = os.path.basename(preview["path"] or "")
        self.view = create_tab(window, f"{name} (proposed)" if name else "echo: request")
        self._point = 0
        if preview["path"] and preview["comparison"]:
            self._show_comparison(preview["path"], preview["comparison"])
        else:
            style_view(self.view, "Echo Diff")
            show_text(self.view, preview["diff"])
            move_caret(self.view, 0)
        self.view.settings().set(PREVIEW_KEY, True)
        if keeps_focus and focused_view:
            window.focus_view(focused_view)

    def is_on_screen(self) -> bool:
        return self.view.is_valid() and is_in_front(self.view)

    def show_buttons(self, rows: Rows) -> None:
        if self.view.is_valid():
            # Above the first change, so that the buttons do not separate it from the old text.
            show_bar(self.view, max(self._point - 1, 0), rows)

    def close_preview(self) -> None:
        """Uncovers the user's tab, and leaves the focus where it is."""
        if not self.view.is_valid():
            return
        focused_view = self._window.active_view()
        was_on_screen = self.is_on_screen()
        self.view.close()
        sheet = self._covered_sheet
        if was_on_screen and sheet and sheet.window() == self._window:
            group = self._window.get_sheet_index(sheet)[0]
            if self._window.active_sheet_in_group(group) != sheet:
                self._window.focus_sheet(sheet)
                if focused_view and focused_view.is_valid():
                    self._window.focus_view(focused_view)

    def _show_comparison(self, path: str, comparison: Comparison) -> None:
        view = self.view
        file_view = self._window.find_open_file(path)
        first_line = comparison["new"][:200].partition("\n")[0]
        if syntax := (file_view and file_view.syntax()) or sublime.find_syntax_for_file(path, first_line):
            view.assign_syntax(syntax)
        view.settings().update({**READ_ONLY_VIEW_SETTINGS, "mini_diff": True, "gutter": True, "word_wrap": True})
        show_text(view, comparison["new"])
        view.set_reference_document(comparison["old"])
        self._point = view.text_point(comparison["row"], 0)
        self._show_first_change()
        # Sublime compares the texts after this callback.
        sublime.set_timeout(self._open_inline_diffs)

    def _open_inline_diffs(self) -> None:
        if self.view.is_valid():
            self.view.run_command("select_all")
            self.view.run_command("toggle_inline_diff")
            self._show_first_change()

    def _show_first_change(self) -> None:
        move_caret(self.view, self._point)
        self.view.show_at_center(self._point, animate=False)


class InlinePreview:
    """The diff, under the lines that `echo: Edit Selection` changes. The text stays as it is until it is approved."""

    def __init__(self, view: sublime.View, region_key: str, preview: Preview) -> None:
        self.view = view
        self._region_key = region_key
        self._diff_lines = [line for line in preview["diff"].split("\n")[1:-1] if not line.startswith("@@")]

    @staticmethod
    def can_show(view: sublime.View, preview: Preview) -> bool:
        is_short = preview["diff"].count("\n") <= MAX_INLINE_LINES
        return view.is_valid() and preview["path"] == view.file_name() and bool(preview["comparison"]) and is_short

    def is_on_screen(self) -> bool:
        if not self.view.is_valid() or not is_in_front(self.view):
            return False
        # The phantom is below its line, so the text after it has to be visible too.
        point = self._get_point()
        visible_region = self.view.visible_region()
        next_line_start = min(self.view.line(point).end() + 1, self.view.size())
        return visible_region.begin() <= point and next_line_start <= visible_region.end()

    def show_buttons(self, rows: Rows) -> None:
        if self.view.is_valid():
            show_bar(self.view, self._get_point(), rows, self._diff_lines)

    def close_preview(self) -> None:
        if self.view.is_valid():
            show_bar(self.view, 0, [])

    def _get_point(self) -> int:
        regions = self.view.get_regions(self._region_key)
        return max(regions[0].begin(), regions[0].end() - 1) if regions else 0
