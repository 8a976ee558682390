"""Approvals and questions. None takes the focus unasked, so a keystroke meant for the text cannot answer one."""

from __future__ import annotations

from functools import partial
from typing import Callable

import sublime

from .editing import move_caret, show_text
from .preview import InlinePreview, PreviewTab
from .protocol import ApprovalDecision, DecideAction, Dialog, Preview, PreviewAction
from .questions import Questionnaire
from .request import RequestSender
from .widgets import Link, Rows, format_shortcut, show_bar, style_view

SHORTCUTS = {"approve": "Shift+Y", "reject": "Shift+X"}
GRANTS = ("allow_for_turn", "allow_for_chat")


class DialogPanel:
    """A panel with the whole request, and a preview of one **page** of it: a section, or one file of a section."""

    def __init__(self, window: sublime.Window, name: str, send_request: RequestSender) -> None:
        self._window = window
        self._name = name
        self._send_request = send_request
        self.dialog: Dialog | None = None
        # The view and the key of the region that `echo: Edit Selection` is changing.
        self.inline_target: tuple[sublime.View, str] | None = None
        # Each is a section's id and a file's index.
        self._pages: list[tuple[int, int]] = []
        self._seen_pages: set[tuple[int, int]] = set()
        self._rejected_pages: set[tuple[int, int]] = set()
        self._shown: tuple[tuple[int, int], Preview, PreviewTab | InlinePreview] | None = None

    def is_showing(self) -> bool:
        return self._is_panel_open() or self._is_preview_on_screen()

    def is_preview_tab(self, view: sublime.View) -> bool:
        return self._shown is not None and isinstance(self._shown[2], PreviewTab) and self._shown[2].view == view

    def set_dialog(self, dialog: Dialog | None, can_open_tab: Callable[[], bool] = lambda: False) -> None:
        """`can_open_tab` says whether a tab would neither cover nor interrupt what the user is typing."""
        was_panel_open = self._is_panel_open()
        self.dialog = dialog
        sections = dialog["sections"] if dialog else []
        self._pages = [(section["id"], index) for section in sections for index in range(len(section["files"]) or 1)]
        self._seen_pages.intersection_update(self._pages)
        self._rejected_pages.intersection_update(self._pages)
        if self._shown and self._shown[0] not in self._pages:
            self._close_preview()
        if dialog is None:
            # Destroying it would lose its height and raise the window:
            # https://github.com/sublimehq/sublime_text/issues/3541
            if was_panel_open:
                self._window.run_command("hide_panel", {"panel": f"output.{self._name}"})
            return
        texts = [section["text"] for section in sections]
        view = self._window.find_output_panel(self._name) or self._window.create_output_panel(self._name, unlisted=True)
        style_view(view, "Echo Diff")
        show_text(view, "\n".join(texts if len(texts) == 1 else [f"◆ {dialog['title']}\n", *texts]))
        move_caret(view, 0)
        self._show_buttons()
        # Any other panel may hold something that the user is typing or about to approve.
        if self._window.active_panel() in (None, "output.exec"):
            self._show_panel()
        if dialog["needs_tab"] and not self._shown:
            self._request_page(self._pages[0], lambda: self._is_panel_open() and can_open_tab())

    def destroy_panel(self) -> None:
        self.dialog = None
        self._pages = []
        # A view must not be closed from within another view's `on_pre_close`.
        sublime.set_timeout(self._close_preview)
        if self._window.find_output_panel(self._name):
            self._window.destroy_output_panel(self._name)

    def show_dialog(self) -> None:
        self._show_panel()
        if self.dialog and self.dialog["needs_tab"] and not self._is_preview_on_screen():
            self._request_page(self._shown[0] if self._shown else self._pages[0])

    def handle_decision(self, decision: ApprovalDecision, with_note: bool, steps: bool = False) -> None:
        """Handles a key or a palette command. What is not on screen is shown instead of being approved.

        With `steps`, so is each page that has not been on screen.
        """
        dialog = self.dialog
        if dialog is None or not self.is_showing():
            self.show_dialog()
        elif dialog["questions"]:
            questionnaire = self._create_questionnaire(dialog)
            (questionnaire.dismiss_questions if decision == "reject" else questionnaire.ask_questions)()
        elif with_note:
            self._reject_with_note(dialog)
        elif decision != "reject" and (page := self._find_page_to_show(dialog, decision, steps)):
            self._request_page(page)
        else:
            self._send_decision(dialog, decision, "")

    def step_page(self, offset: int) -> None:
        if self._pages:
            index = self._pages.index(self._shown[0]) + offset if self._shown else 0
            self._request_page(self._pages[index % len(self._pages)])

    def toggle_rejection(self) -> None:
        """Leaves the file on screen out of the approval, or puts it back."""
        if not self._shown or not self._is_preview_on_screen() or not self.dialog:
            self.show_dialog()
        elif self.dialog["sections"][0]["files"]:
            self._rejected_pages ^= {self._shown[0]}
            self._show_buttons()
        else:
            self._send_decision(self.dialog, "reject", "", [self._shown[0][0]])

    def _find_page_to_show(self, dialog: Dialog, decision: ApprovalDecision, steps: bool) -> tuple[int, int] | None:
        """Returns `None` if `decision` may be sent."""
        panel = self._window.find_output_panel(self._name)
        if panel and self._is_panel_open() and len(panel.visible_region()) == panel.size():
            return None
        if not self._is_preview_on_screen():
            return self._shown[0] if self._shown else self._pages[0]
        # A grant is meant to cover edits that the user does not see.
        is_granted = decision in GRANTS and all(section["is_routine"] for section in dialog["sections"])
        return next((page for page in self._pages if page not in self._seen_pages and steps and not is_granted), None)

    def _request_page(self, page: tuple[int, int], can_open_tab: Callable[[], bool] | None = None) -> None:
        """`can_open_tab` is given unless the user has asked for the page."""

        def show_page(preview: Preview | None) -> None:
            if preview is None or page not in self._pages or (can_open_tab and self._shown):
                return
            target = self.inline_target
            # A tab replaces an inline preview that has been scrolled away.
            if can_open_tab and target and len(self._pages) == 1 and InlinePreview.can_show(target[0], preview):
                self._shown = (page, preview, InlinePreview(*target, preview))
            elif not can_open_tab or can_open_tab():
                self._close_preview()
                self._shown = (page, preview, PreviewTab(self._window, preview))
            else:
                return
            self._seen_pages.add(page)
            self._show_buttons()

        self._send_request(PreviewAction(id=page[0], index=page[1]), show_page)

    def _close_preview(self) -> None:
        shown = self._shown
        self._shown = None
        if shown:
            shown[2].close_preview()

    def _is_panel_open(self) -> bool:
        return self.dialog is not None and self._window.active_panel() == f"output.{self._name}"

    def _is_preview_on_screen(self) -> bool:
        return self._shown is not None and self._shown[2].is_on_screen()

    def _show_panel(self) -> None:
        if self.dialog:
            self._window.run_command("show_panel", {"panel": f"output.{self._name}"})

    def _show_buttons(self) -> None:
        panel = self._window.find_output_panel(self._name)
        if not self.dialog or not panel:
            return
        links = self._build_links(self.dialog)
        tab_links = [Link("Show in a tab", partial(self.step_page, 0))] if self.dialog["needs_tab"] else []
        show_bar(panel, 0, [[*links, *tab_links]])
        if self._shown:
            page, preview, presentation = self._shown
            presentation.show_buttons([*self._describe_page(page, preview), links])

    def _describe_page(self, page: tuple[int, int], preview: Preview) -> Rows:
        row: list[str | Link] = [preview["title"]]
        if preview["comparison"] and preview["comparison"]["hunk_count"] > 1:
            row.append(f"({preview['comparison']['hunk_count']} hunks)")
        if len(self._pages) > 1:
            row += [
                f"· {self._pages.index(page) + 1} of {len(self._pages)}",
                Link("Previous", partial(self.step_page, -1)),
                Link("Next", partial(self.step_page, 1)),
                Link(
                    "Rejected: include it" if page in self._rejected_pages else "Reject this file",
                    self.toggle_rejection,
                ),
            ]
        return [*([f"⚠ {warning}"] for warning in preview["warnings"]), row]

    def _build_links(self, dialog: Dialog) -> list[Link]:
        def format_label(text: str, decision: ApprovalDecision) -> str:
            if decision == "approve" and self._rejected_pages:
                text = f"Approve all but {len(self._rejected_pages)}"
            return f"{text} ({format_shortcut(SHORTCUTS[decision])})" if decision in SHORTCUTS else text

        if dialog["questions"]:
            questionnaire = self._create_questionnaire(dialog)
            return [
                Link(format_label("Answer", "approve"), questionnaire.ask_questions),
                Link(format_label("Skip", "reject"), questionnaire.dismiss_questions),
            ]
        links = [
            Link(
                format_label(button["label"], button["verdict"]),
                partial(self._send_decision, dialog, button["verdict"], ""),
            )
            for button in dialog["buttons"]
        ]
        return [*links, Link("Reject with a note", partial(self._reject_with_note, dialog))]

    def _send_decision(
        self, dialog: Dialog, decision: ApprovalDecision, note: str, section_ids: list[int] | None = None
    ) -> None:
        ids = section_ids or [section["id"] for section in dialog["sections"]]
        rejected_files = sorted(index for section_id, index in self._rejected_pages if section_id in ids)
        self._send_request(DecideAction(ids=ids, decision=decision, note=note, rejected_files=rejected_files))

    def _reject_with_note(self, dialog: Dialog) -> None:
        self._request_text("Note for the agent:", partial(self._send_decision, dialog, "reject"))

    def _create_questionnaire(self, dialog: Dialog) -> Questionnaire:
        return Questionnaire(self._window, dialog, self._send_request, self._request_text)

    def _request_text(self, caption: str, on_done: Callable[[str], None]) -> None:
        # The input panel replaces the dialog's panel, so cancelling has to show the dialog again.
        self._window.show_input_panel(caption, "", on_done, None, lambda: sublime.set_timeout(self._show_panel))
