"""A chat's two views. They are separate buffers, because read-only covers a whole buffer."""

from __future__ import annotations

import uuid
from typing import Any

import sublime

from . import layout
from .editing import edit_read_only, edit_view, get_text, move_caret, replace_range
from .protocol import Patch
from .widgets import is_in_front, style_view

# View settings survive a hot exit. A project can set them too, so they are hints and never decide anything.
ROLE_KEY = "echo_role"
PAIR_ID_KEY = "echo_pair"
SESSION_ID_KEY = "echo_session"
PROMPT_SETTINGS: dict[str, Any] = {
    # A completion replaces the word before the caret, so a whole `@path` has to be one word.
    "word_separators": "",
    "auto_complete_selector": "text.echo.prompt",
    "auto_complete_triggers": [{"selector": "text.echo.prompt", "characters": '@/:"()[]'}],
    # A completed path brings its own closing quote and brackets.
    "auto_match_enabled": False,
}


class Pane:
    has_column = True

    def __init__(self, window: sublime.Window, transcript: sublime.View, prompt: sublime.View) -> None:
        self.window = window
        self.transcript = transcript
        self.prompt = prompt
        transcript.set_read_only(True)
        style_view(transcript, "Echo Chat")
        transcript.settings().set("gutter", True)
        style_view(prompt, "Echo Prompt", is_read_only=False)
        prompt.settings().update(PROMPT_SETTINGS)
        # The viewport offset after the last automatic scroll, or None if the user has scrolled away from the end.
        self._auto_scroll_offset: float | None = None

    @classmethod
    def create(cls, window: sublime.Window) -> Pane:
        pair = uuid.uuid4().hex
        transcript = _create_view(window, "transcript", pair)
        return cls(window, transcript, _create_view(window, "prompt", pair))

    @classmethod
    def list_restored_panes(cls, window: sublime.Window, known_buffer_ids: set[int]) -> list[Pane]:
        """Lists the panes from an earlier run of the editor or the plugin, but for those with a known transcript."""
        pairs: dict[str, dict[str, sublime.View]] = {}
        for view in window.views():
            if view.settings().has(PAIR_ID_KEY) and view.is_scratch() and not view.file_name():
                pairs.setdefault(str(view.settings().get(PAIR_ID_KEY)), {})[str(view.settings().get(ROLE_KEY))] = view
        panes = []
        for pair, views in pairs.items():
            transcript = views.get("transcript")
            if transcript and transcript.buffer_id() not in known_buffer_ids:
                # A hot exit may drop a scratch tab that is empty.
                panes.append(cls(window, transcript, views.get("prompt") or _create_view(window, "prompt", pair)))
        return panes

    @property
    def views(self) -> tuple[sublime.View, sublime.View]:
        return self.transcript, self.prompt

    @property
    def session(self) -> str | None:
        session = self.transcript.settings().get(SESSION_ID_KEY)
        return session if isinstance(session, str) else None

    @session.setter
    def session(self, session: str | None) -> None:
        self.transcript.settings().set(SESSION_ID_KEY, session)

    def apply_patch(self, patch: Patch) -> None:
        view = self.transcript
        # Opening a panel can hide the end of the transcript although the user has not scrolled.
        has_not_scrolled_up = (
            self._auto_scroll_offset is not None and view.viewport_position()[1] >= self._auto_scroll_offset
        )
        is_following = has_not_scrolled_up or view.visible_region().end() >= view.size()
        self._auto_scroll_offset = None

        def apply_splices(edit: sublime.Edit) -> None:
            for splice in patch["splices"]:
                end = view.size() - splice["from_end"]
                replace_range(view, edit, end - splice["remove"], end, splice["text"])
            replace_range(view, edit, 0, 0 if patch["keep"] is None else view.size() - patch["keep"], patch["prepend"])

        edit_read_only(view, apply_splices)
        size = view.size()
        if patch["folds"]:
            view.fold([sublime.Region(size - start, size - start + length) for start, length in patch["folds"]])
        if is_following or patch["keep"] is not None:
            self.scroll_to_end()

    def add_notice(self, text: str) -> None:
        """Appends an error to the transcript while the chat has no sidecar."""
        notice = ("\n\n" if self.transcript.size() else "") + "⚠ " + text.replace("\n", "\n  ") + "\n\n"
        self.apply_patch(
            {"splices": [{"from_end": 0, "remove": 0, "text": notice}], "keep": None, "prepend": "", "folds": []}
        )

    def scroll_to_end(self) -> None:
        self.transcript.show(self.transcript.size(), show_surrounds=False, animate=False)
        self._auto_scroll_offset = self.transcript.viewport_position()[1]

    def get_prompt_text(self) -> str:
        return get_text(self.prompt)

    def clear_prompt(self) -> None:
        edit_view(self.prompt, lambda edit: replace_range(self.prompt, edit, 0, self.prompt.size(), ""))

    def add_to_prompt(self, text: str) -> None:
        prompt_text = self.get_prompt_text()
        if f"\n{text}\n" in f"\n{prompt_text}\n":
            return
        separator = "\n" if prompt_text and not prompt_text[-1].isspace() else ""
        edit_view(self.prompt, lambda edit: self.prompt.insert(edit, len(prompt_text), separator + text))
        move_caret(self.prompt, self.prompt.size())

    def focus_views(self, view: sublime.View | None = None) -> None:
        """Brings both views to the front, and focuses `view` or the prompt."""
        for member in [*(hidden for hidden in self.views if not is_in_front(hidden)), view or self.prompt]:
            (member.window() or self.window).focus_view(member)

    def restore_column(self) -> None:
        """A change of the window's layout can put both views in one group, where one hides the other."""
        transcript_group, prompt_group = (self.window.get_view_index(view)[0] for view in self.views)
        if transcript_group == prompt_group >= 0:
            for view, group in zip(self.views, layout.add_column(self.window)):
                self.window.set_view_index(view, group, 0)

    def close_views(self) -> None:
        for view in self.views:
            if view.is_valid():
                view.close()
        if self.window.is_valid():
            layout.remove_column_if_empty(self.window)


class PanelPane(Pane):
    """The pane of `echo: Edit Selection`. Its views are output panels, so it takes no room until it is shown."""

    has_column = False

    def __init__(self, window: sublime.Window) -> None:
        name = f"echo_{uuid.uuid4().hex}"
        self._panel_names = (name, f"{name}_prompt")
        super().__init__(window, *(window.create_output_panel(name, unlisted=True) for name in self._panel_names))

    def focus_views(self, view: sublime.View | None = None) -> None:
        self.window.run_command("show_panel", {"panel": f"output.{self._panel_names[0]}"})

    def close_views(self) -> None:
        for name in self._panel_names if self.window.is_valid() else ():
            self.window.destroy_output_panel(name)


def _create_view(window: sublime.Window, role: str, pair: str) -> sublime.View:
    transcript_group, prompt_group = layout.add_column(window)
    window.focus_group(transcript_group if role == "transcript" else prompt_group)
    view = window.new_file()
    view.set_scratch(True)
    view.settings().update({ROLE_KEY: role, PAIR_ID_KEY: pair})
    return view
