"""Asking an agent's questions, one after another."""

from __future__ import annotations

from typing import Callable, Sequence

import sublime

from .protocol import AnswerAction, Choice, Dialog
from .request import RequestSender
from .widgets import show_picker


class Questionnaire:
    def __init__(
        self,
        window: sublime.Window,
        dialog: Dialog,
        send_request: RequestSender,
        request_text: Callable[[str, Callable[[str], None]], None],
    ) -> None:
        self._window = window
        self._questions = dialog["questions"]
        self._section_id = dialog["sections"][0]["id"]
        self._send_request = send_request
        self._request_text = request_text

    def dismiss_questions(self) -> None:
        self._send_request(AnswerAction(id=self._section_id, answers=None))

    def ask_questions(self, answers: Sequence[str] = ()) -> None:
        """Asks the first question that has none of `answers`."""
        if len(answers) == len(self._questions):
            self._send_request(AnswerAction(id=self._section_id, answers=list(answers)))
            return
        question = self._questions[len(answers)]
        free_text_choice: Choice = {"label": "Type an answer…", "description": ""}

        def on_answer(answer: str) -> None:
            sublime.set_timeout(lambda: self.ask_questions([*answers, answer]))

        def on_pick(choice: Choice) -> None:
            if choice is free_text_choice:
                self._request_text(question["text"][:80], on_answer)
            else:
                on_answer(choice["label"])

        if question["options"]:
            choices = [*question["options"], free_text_choice] if question["takes_text"] else question["options"]
            show_picker(
                self._window,
                question["text"],
                choices,
                lambda choice: (choice["label"], choice["description"]),
                on_pick,
            )
        else:
            on_pick(free_text_choice)
