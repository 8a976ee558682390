"""Commands that start, watch and end workers in tmux."""

from __future__ import annotations

from functools import partial

import sublime
import sublime_plugin

from .chat import Chat
from .commands_chat import open_chat
from .editing import show_text
from .focus import focus_history
from .protocol import CaptureTmuxTask, DispatchTmuxTask, EndTmuxTask, MessageTmuxTask, TmuxWorker, WorkersTmuxTask
from .widgets import Link, show_link_picker, show_picker

WATCH_INTERVAL_MS = 1000


class EchoDispatchToTmuxCommand(sublime_plugin.WindowCommand):
    def run(self) -> None:
        view = focus_history.find_active_file(self.window)
        selection = "\n".join(view.substr(region) for region in view.sel() if region) if view else ""
        path = view.file_name() if view else None

        def dispatch_task(text: str) -> None:
            open_chat(self.window).send_request(DispatchTmuxTask(text=text, path=path, selection=selection))

        self.window.show_input_panel("Task for a tmux worker:", "", dispatch_task, None, None)


class EchoTmuxWorkersCommand(sublime_plugin.WindowCommand):
    def run(self) -> None:
        chat = open_chat(self.window)

        def describe_worker(worker: TmuxWorker) -> tuple[str, str]:
            return f"{worker['worker']}: {worker['title']}", worker["state"]

        chat.send_request(
            WorkersTmuxTask(),
            lambda workers: show_picker(
                self.window, "tmux workers", workers, describe_worker, partial(_show_worker_menu, chat)
            ),
        )


def _show_worker_menu(chat: Chat, worker: TmuxWorker) -> None:
    window = chat.pane.window
    job = worker["job"]

    def send_message(text: str) -> None:
        chat.send_request(MessageTmuxTask(job=job, text=text))

    links = [
        Link(
            "Watch", lambda: _watch_screen(chat, job, chat.create_side_view(f"echo: {worker['worker']}", "Echo Prompt"))
        ),
        Link("Message", lambda: window.show_input_panel("Message:", "", send_message, None, None)),
        Link("End", lambda: chat.send_request(EndTmuxTask(job=job))),
    ]
    show_link_picker(window, worker["worker"], links)


def _watch_screen(chat: Chat, job: str, view: sublime.View) -> None:
    """Shows the worker's screen until the worker, the view or the chat is closed."""

    def show_screen(screen: str) -> None:
        if view.is_valid():
            show_text(view, screen)
        sublime.set_timeout(partial(_watch_screen, chat, job, view), WATCH_INTERVAL_MS)

    if view.is_valid():
        chat.send_request(CaptureTmuxTask(job=job), show_screen)
