"""The board of background runs, and the browser of the server's threads."""

from __future__ import annotations

from functools import partial

import sublime_plugin

from .chat import Chat
from .chat_manager import chat_manager
from .commands_chat import open_chat
from .editing import show_text
from .protocol import (
    ApplyDotsTask,
    Board,
    BoardAction,
    BoardDotsTask,
    BoardRun,
    ControlDotsTask,
    HandOverDotsTask,
    ReadThreadDotsTask,
    ThreadPage,
    ThreadsDotsTask,
    ThreadSummary,
    ThreadView,
    TranscriptDotsTask,
)
from .review import open_review
from .widgets import Link, add_bar, show_bar, show_document, show_link_picker

_boards: list[BoardView] = []


class BoardView:
    def __init__(self, chat: Chat) -> None:
        self.chat = chat
        self.view = chat.create_side_view("echo: workers", "Echo Chat")

    def refresh_board(self) -> None:
        self.chat.send_request(BoardDotsTask(), self._show_board)

    def _show_board(self, board: Board) -> None:
        if self.view.is_valid():
            show_text(self.view, board["text"])
            show_bar(self.view, 0, [])
            for run in board["runs"]:
                add_bar(self.view, self.view.text_point(run["row"], 0), [_build_links(self.chat, run)])


def _refresh_boards() -> None:
    _boards[:] = [board for board in _boards if board.view.is_valid()]
    for board in _boards:
        board.refresh_board()


def _build_links(chat: Chat, run: BoardRun) -> list[Link]:
    window = chat.pane.window

    def run_action(action: BoardAction) -> None:
        if action == "apply":
            chat.send_request(ApplyDotsTask(run=run["id"]), lambda _: open_review(chat, "turn"))
        else:
            chat.send_request(ControlDotsTask(run=run["id"], control=action))

    def read_transcript(worker: str) -> None:
        task = TranscriptDotsTask(run=run["id"], worker=worker)
        chat.send_request(task, partial(show_document, window, f"{worker}.md"))

    actions = [Link(action.capitalize(), partial(run_action, action)) for action in run["actions"]]
    return actions + [Link(f"Transcript of {worker}", partial(read_transcript, worker)) for worker in run["workers"]]


class EchoWorkersCommand(sublime_plugin.WindowCommand):
    """Opens the board, or with `control` lists its buttons in a quick panel."""

    def run(self, control: bool = False) -> None:
        chat = open_chat(self.window)
        if control:
            chat.send_request(BoardDotsTask(), partial(self._show_run_menu, chat))
            return
        chat_manager.on_runs_changed = _refresh_boards
        _boards.append(BoardView(chat))
        _refresh_boards()

    def _show_run_menu(self, chat: Chat, board: Board) -> None:
        links = [link._replace(note=run["id"]) for run in board["runs"] for link in _build_links(chat, run)]
        show_link_picker(self.window, "Runs", links)


class EchoCodexThreadsCommand(sublime_plugin.WindowCommand):
    def run(self) -> None:
        self._list_threads(None, None)

    def _list_threads(self, search: str | None, cursor: str | None) -> None:
        def ask_for_search() -> None:
            self.window.show_input_panel(
                "Title has:", search or "", lambda text: self._list_threads(text, None), None, None
            )

        def show_threads(page: ThreadPage) -> None:
            links = [
                Link(thread["title"], partial(self._show_thread_menu, thread), _describe_location(thread))
                for thread in page["threads"]
            ]
            if page["next"]:
                links.append(Link("More…", partial(self._list_threads, search, page["next"])))
            show_link_picker(self.window, "Codex threads", [*links, Link("Search all threads…", ask_for_search)])

        open_chat(self.window).send_request(ThreadsDotsTask(search=search, cursor=cursor), show_threads)

    def _show_thread_menu(self, thread: ThreadSummary) -> None:
        chat = open_chat(self.window)

        def read_thread(view: ThreadView, name: str) -> None:
            task = ReadThreadDotsTask(thread=thread["id"], view=view)
            chat.send_request(task, partial(show_document, self.window, name))

        def hand_over_thread(goal: str) -> None:
            chat.send_request(HandOverDotsTask(thread=thread["id"], goal=goal))

        links = [
            Link("Read", partial(read_thread, "rendered", "thread.md")),
            Link("Read raw", partial(read_thread, "raw", "thread.json")),
            Link(
                "Hand to the planner", lambda: self.window.show_input_panel("Goal:", "", hand_over_thread, None, None)
            ),
        ]
        show_link_picker(self.window, thread["title"], links)


def _describe_location(thread: ThreadSummary) -> str:
    return "an echo chat" if thread["workspace"] else thread["folder"]
