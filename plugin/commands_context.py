"""Commands that attach files and selections to a chat, and open links from its transcript."""

from __future__ import annotations

import os
import webbrowser

import sublime
import sublime_plugin

from .chat import Chat
from .chat_manager import chat_manager
from .commands_chat import EchoChatCommand, open_chat
from .editing import get_text
from .focus import focus_history, get_line_range
from .folders import add_folder
from .protocol import (
    AttachBuildOutputAction,
    AttachImageAction,
    AttachSelectionAction,
    CodeBlockRequest,
    LinkTarget,
    LocateAction,
    Location,
    MentionAction,
)
from .request import Request
from .widgets import show_picker


def send_action(window: sublime.Window, action: Request[None]) -> None:
    chat = open_chat(window)
    chat.send_request(action)
    chat.pane.focus_views()


class EchoAskAboutSelectionCommand(sublime_plugin.TextCommand):
    def is_visible(self) -> bool:
        return chat_manager.find_chat_by_view(self.view) is None and self.view.element() is None

    def run(self, edit: sublime.Edit) -> None:
        view = self.view
        window = self.view.window() or sublime.active_window()
        for region in [region or view.line(region) for region in view.sel()]:
            first_line, last_line = get_line_range(view, region)
            action = AttachSelectionAction(
                path=view.file_name(), first_line=first_line, last_line=last_line, text=view.substr(region)
            )
            send_action(window, action)


class EchoAddPathCommand(sublime_plugin.WindowCommand):
    """From the side bar with `paths`, from a tab with `group` and `index`, or for the active file."""

    def run(self, paths: list[str] | None = None, group: int = -1, index: int = -1) -> None:
        # An image has a sheet but no view.
        sheet = self.window.sheets_in_group(group)[index] if group >= 0 else self.window.active_sheet()
        name = sheet.file_name() if sheet else None
        if not name and group < 0 and (view := focus_history.find_active_file(self.window)):
            name = view.file_name()
        if selected_paths := paths or ([name] if name else []):
            send_action(self.window, MentionAction(paths=selected_paths))
        else:
            self.window.status_message("echo: save the file first, or use Ask About Selection")


class EchoAttachBuildOutputCommand(sublime_plugin.WindowCommand):
    def run(self) -> None:
        panel = self.window.find_output_panel("exec")
        send_action(self.window, AttachBuildOutputAction(text=get_text(panel) if panel else ""))


class EchoAttachFileCommand(sublime_plugin.WindowCommand):
    def run(self) -> None:
        def on_chosen(path: str | list[str] | None) -> None:
            if isinstance(path, str):
                send_action(self.window, MentionAction(paths=[path]))

        sublime.open_dialog(on_chosen)


class EchoAttachImageCommand(sublime_plugin.WindowCommand):
    def run(self) -> None:
        def on_chosen(path: str | list[str] | None) -> None:
            if isinstance(path, str):
                send_action(self.window, AttachImageAction(path=path))

        sublime.open_dialog(on_chosen, [("Images", ["png", "jpg", "jpeg", "gif", "webp"])])


class EchoShareFolderCommand(EchoChatCommand):
    def run(self) -> None:
        view = focus_history.find_active_file(self.window)
        name = view.file_name() if view else None
        if name:
            add_folder(self.window, os.path.dirname(name))
            sublime.set_timeout(self.chat.sync_folders)
        else:
            self.window.run_command("prompt_add_folder")


class EchoOpenLinkCommand(EchoChatCommand):
    def run(self, or_first: bool = True) -> None:
        chat = self.chat
        view = chat.pane.transcript
        point = _get_caret(chat)
        line = view.line(point)

        def on_location(location: Location) -> None:
            open_location(self.window, location["path"], location["line"])

        def open_target(target: LinkTarget) -> None:
            if target["url"]:
                webbrowser.open(target["url"])
            elif len(target["locations"]) > 1:
                show_picker(
                    self.window, "Which file?", target["locations"], lambda item: (item["label"], ""), on_location
                )
            elif target["locations"]:
                on_location(target["locations"][0])

        action = LocateAction(line=view.substr(line), column=point - line.begin(), or_first=or_first)
        chat.send_request(action, open_target)


class EchoCopyCodeBlockCommand(EchoChatCommand):
    def run(self) -> None:
        chat = self.chat
        view = chat.pane.transcript

        def copy_code(code: str | None) -> None:
            if code is not None:
                sublime.set_clipboard(code)
            self.window.status_message("echo: no code block here" if code is None else "echo: copied the code block")

        from_end = view.size() - _get_caret(chat) if self.window.active_view() == view else 0
        chat.send_request(CodeBlockRequest(from_end=from_end), copy_code)


def open_location(window: sublime.Window, path: str, line: int) -> None:
    """Opens the file among the user's own tabs, not over the chat."""
    window.open_file(f"{path}:{line}", sublime.NewFileFlags.ENCODED_POSITION, focus_history.find_editor_group(window))


def _get_caret(chat: Chat) -> int:
    view = chat.pane.transcript
    return view.sel()[0].begin() if len(view.sel()) else view.size()
