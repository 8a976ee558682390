"""Running a callback once a burst of events has ended."""

from __future__ import annotations

from functools import partial
from typing import Callable

import sublime


class Debouncer:
    def __init__(self, delay_ms: int, callback: Callable[[], object]) -> None:
        self._delay_ms = delay_ms
        self._callback = callback
        self._event_count = 0
        self._is_paused = False
        self._is_call_pending = False

    def schedule_call(self) -> None:
        self._event_count += 1
        sublime.set_timeout(partial(self._call_if_last, self._event_count), self._delay_ms)

    def pause_calls(self) -> None:
        """Holds back the next call until `resume_calls`, so that slow work does not pile up."""
        self._is_paused = True

    def resume_calls(self) -> None:
        self._is_paused = False
        if self._is_call_pending:
            self.schedule_call()

    def _call_if_last(self, event_count: int) -> None:
        if event_count == self._event_count:
            self._is_call_pending = self._is_paused
            if not self._is_paused:
                self._callback()
