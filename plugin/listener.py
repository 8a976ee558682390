"""Editor events."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import sublime
import sublime_plugin

from . import layout
from .chat import Chat
from .chat_manager import chat_manager
from .focus import focus_history
from .pane import PAIR_ID_KEY
from .preview import PREVIEW_KEY
from .protocol import CommandUsage, CompleteAction, Completion, SlashCommandsRequest
from .review import find_review, has_vim_keys, reviews
from .widgets import is_in_front

if TYPE_CHECKING:
    from sublime_types import CommandArgs, Value

Flags = sublime.AutoCompleteFlags
# The reference that ends at the caret. Only a quoted one can have spaces.
REFERENCE_PATTERN = re.compile(r'@("[^"]*|@?[^\s#@]*(?:(?<=/)@[^\s#@]*)*)$')
SLASH_COMMAND_PATTERN = re.compile("/[a-z]*")
MAX_REFERENCE_LENGTH = 1024


class EchoListener(sublime_plugin.EventListener):
    def on_query_context(
        self, view: sublime.View, key: str, operator: sublime.QueryOperator, operand: Value, match_all: bool
    ) -> bool | None:
        """Uses the plugin's own state rather than view settings, which a project file can set."""
        if key != "echo":
            return None
        chat = chat_manager.find_chat_by_view(view)
        window = view.window()
        window_chats = chat_manager.list_chats(window) if window else []
        is_review = find_review(view) is not None
        is_preview = any(other.panel.is_preview_tab(view) for other in window_chats)
        is_match = {
            "chat": chat is not None,
            "prompt": chat is not None and view == chat.pane.prompt,
            "transcript": chat is not None and view == chat.pane.transcript,
            "review": is_review,
            "review_with_vim": is_review and has_vim_keys(),
            "review_without_vim": is_review and not has_vim_keys(),
            "preview": is_preview,
            "own_view": chat is not None or is_review or is_preview,
            "busy": any(other.status and other.status["is_busy"] for other in window_chats),
            "dialog": any(other.panel.is_showing() for other in window_chats),
        }.get(str(operand), False)
        return not is_match if operator == sublime.QueryOperator.NOT_EQUAL else is_match

    def on_query_completions(
        self, view: sublime.View, prefix: str, locations: list[int]
    ) -> sublime.CompletionList | None:
        chat = chat_manager.find_chat_by_view(view)
        if not chat or view != chat.pane.prompt:
            return None
        start = max(view.line(locations[0]).begin(), locations[0] - MAX_REFERENCE_LENGTH)
        typed_text = view.substr(sublime.Region(start, locations[0]))
        if start == 0 and SLASH_COMMAND_PATTERN.fullmatch(typed_text):
            return _complete_slash_command(typed_text, prefix)
        reference = REFERENCE_PATTERN.search(typed_text)
        if not reference:
            # Words of the prompt would otherwise be offered while the user writes prose.
            return sublime.CompletionList([], Flags.INHIBIT_WORD_COMPLETIONS | Flags.INHIBIT_EXPLICIT_COMPLETIONS)
        # Sublime replaces `prefix`, which may start before the `@` or after a space within the quotes.
        leading_text = prefix[: max(len(prefix) - len(reference[0]), 0)]
        kept_text = reference[0][: max(len(reference[0]) - len(prefix), 0)]
        completions = sublime.CompletionList()

        def set_completions(matches: list[Completion]) -> None:
            items = [
                sublime.CompletionItem(
                    f"{leading_text}@{item['label']}", item["note"], leading_text + item["text"][len(kept_text) :]
                )
                for item in matches
                if item["text"].startswith(kept_text)
            ]
            completions.set_completions(
                items, Flags.INHIBIT_WORD_COMPLETIONS | Flags.INHIBIT_REORDER | Flags.DYNAMIC_COMPLETIONS
            )

        open_files = [name for name in (other.file_name() for other in chat.pane.window.views()) if name]
        chat.send_request(
            CompleteAction(query=reference[1], open=open_files), set_completions, lambda _: set_completions([])
        )
        return completions

    def on_modified(self, view: sublime.View) -> None:
        for chat in chat_manager.chats:
            if view == chat.pane.prompt:
                chat.on_prompt_modified()
            elif view.file_name():
                chat.schedule_review_refresh()

    def on_selection_modified(self, view: sublime.View) -> None:
        if chat_manager.chats and view.file_name():
            chat_manager.selection_debouncer.schedule_call()

    def on_load(self, view: sublime.View) -> None:
        _refresh_reviews()

    def on_reload(self, view: sublime.View) -> None:
        _refresh_reviews()

    def on_revert(self, view: sublime.View) -> None:
        _refresh_reviews()

    def on_hover(self, view: sublime.View, point: int, hover_zone: sublime.HoverZone) -> None:
        # LSP and Default show their own popups over the text.
        for chat in chat_manager.chats if hover_zone == sublime.HoverZone.GUTTER else []:
            chat.marks.show_removed_lines(view, point)

    def on_post_save(self, view: sublime.View) -> None:
        if path := view.file_name():
            chat_manager.report_saved_file(path)

    def on_activated(self, view: sublime.View) -> None:
        focus_history.focused_view = view
        focus_history.record_view(view)
        chat = chat_manager.find_chat_by_view(view)
        if not chat and (view.settings().has(PAIR_ID_KEY) or view.settings().has(PREVIEW_KEY)):
            # Opening a project restores its chats long after the plugin has loaded.
            sublime.set_timeout(chat_manager.adopt_restored_chats)
        self._sync_folders(view.window())
        if chat:
            chat.mark_as_read()
            chat_manager.mark_most_recent(chat)
            sublime.set_timeout(lambda: _show_paired_view(chat, view))
        elif chat_manager.chats and (window := view.window()):
            _refresh_reviews()
            sublime.set_timeout(lambda: _move_files_out_of_chat_groups(window))
        chat_manager.update_activity_status()

    def on_post_window_command(self, window: sublime.Window, command_name: str, args: CommandArgs) -> None:
        self._sync_folders(window)
        # An image has no view, so no other event says that it has opened.
        if chat_manager.chats:
            sublime.set_timeout(lambda: _move_files_out_of_chat_groups(window))

    def on_post_text_command(self, view: sublime.View, command_name: str, args: CommandArgs) -> None:
        chat = (
            chat_manager.find_chat_by_view(view)
            if command_name == "drag_select" and args and args.get("by") == "words"
            else None
        )
        if chat and view == chat.pane.transcript:
            (view.window() or chat.pane.window).run_command("echo_open_link", {"or_first": False})

    def on_pre_close(self, view: sublime.View) -> None:
        reviews.pop(view.id(), None)
        chat = chat_manager.find_chat_by_view(view)
        if chat:
            chat_manager.release_chat(chat)
            sublime.set_timeout(chat.pane.close_views)

    def on_pre_close_window(self, window: sublime.Window) -> None:
        for chat in chat_manager.list_chats(window):
            chat_manager.release_chat(chat)

    def on_pre_close_project(self, window: sublime.Window) -> None:
        self.on_pre_close_window(window)

    def _sync_folders(self, window: sublime.Window | None) -> None:
        for chat in chat_manager.list_chats(window) if window else []:
            chat.sync_folders()


def _complete_slash_command(typed_text: str, prefix: str) -> sublime.CompletionList:
    completions = sublime.CompletionList()

    def set_completions(commands: list[CommandUsage]) -> None:
        # Sublime replaces only `prefix`.
        kept_length = len(typed_text) - len(prefix)
        items = [
            sublime.CompletionItem(command["name"], command["description"], command["name"][kept_length:])
            for command in commands
        ]
        completions.set_completions(items, Flags.INHIBIT_WORD_COMPLETIONS)

    chat_manager.get_sidecar().send_request(SlashCommandsRequest(), set_completions, lambda _: set_completions([]))
    return completions


def _show_paired_view(chat: Chat, view: sublime.View) -> None:
    """With several chats in a window, the prompt on screen must belong to the transcript on screen."""
    pane = chat.pane
    if chat in chat_manager.chats and pane.window.active_view() == view:
        groups = {pane.window.get_view_index(member)[0] for member in pane.views}
        if len(groups - {-1}) == len(pane.views) and not all(map(is_in_front, pane.views)):
            pane.focus_views(view)


def _refresh_reviews() -> None:
    for chat in chat_manager.chats:
        chat.schedule_review_refresh()


def _move_files_out_of_chat_groups(window: sublime.Window) -> None:
    """Sublime opens a file in the focused group: https://github.com/sublimehq/sublime_text/issues/4663"""
    if not window.is_valid() or not any(chat.pane.has_column for chat in chat_manager.list_chats(window)):
        return
    for group in layout.list_chat_groups(window):
        for sheet in window.sheets_in_group(group):
            view = sheet.view()
            # Moving the preview of Goto Anything would close that overlay.
            if not sheet.is_transient() and not (view and view.settings().has(PAIR_ID_KEY)):
                editor_group = focus_history.find_editor_group(window)
                window.set_sheet_index(sheet, editor_group, len(window.sheets_in_group(editor_group)))
                window.focus_sheet(sheet)
