"""The headless editor's state, to which the API's View and Window handles refer."""

import codecs
import collections
import contextlib
import heapq
import itertools
import queue
import threading
import time
from pathlib import Path

app = None
ids = itertools.count(1)

# Sublime's name for each encoding, with its BOM and its codec.
ENCODINGS = {
    "UTF-8 with BOM": (codecs.BOM_UTF8, "utf-8"),
    "UTF-16 LE with BOM": (codecs.BOM_UTF16_LE, "utf-16-le"),
    "UTF-8": (b"", "utf-8"),
}


class MisuseError(AssertionError):
    """An API call that Sublime would silently ignore or handle incorrectly."""


def require(condition, message):
    if not condition:
        app.errors.append(MisuseError(message))
        raise app.errors[-1]


def check_usage(condition, message):
    """Records a MisuseError if `condition` is false, and returns `condition`.

    Unlike `require`, it does not raise, so the caller can go on to behave as Sublime does. The recorded error fails the
    test, unless that is a contract test marked with `misuses_the_api`.
    """
    if not condition:
        app.errors.append(MisuseError(message))
    return condition


def as_json(value):
    """Returns a copy of `value` as it would come back from Sublime, whose API accepts only JSON values."""
    if isinstance(value, dict):
        require(all(isinstance(key, str) for key in value), f"a key is not a string: {value!r}")
        return {key: as_json(element) for key, element in value.items()}
    if isinstance(value, (list, tuple)):
        return [as_json(element) for element in value]
    require(value is None or isinstance(value, (str, int, float)), f"not a JSON value: {value!r}")
    return value


class Stopwatch:
    """Splits the main thread's time in each handler between the plugin's code and the headless editor's."""

    def __init__(self):
        # For each outermost handler, its seconds by owner and its number of API calls.
        self.handlers = []
        self._owners = []
        self._start_time = 0

    @contextlib.contextmanager
    def measure(self, owner):
        if threading.current_thread() is not app.thread or (owner == "editor" and not self._owners):
            yield
            return
        if not self._owners:
            self.handlers.append(collections.Counter())
        self._record_time()
        self._owners.append(owner)
        self.handlers[-1]["calls"] += owner == "editor"
        try:
            yield
        finally:
            self._record_time()
            self._owners.pop()

    def _record_time(self):
        now = time.perf_counter()
        if self._owners:
            self.handlers[-1][self._owners[-1]] += now - self._start_time
        self._start_time = now


class App:
    def __init__(self, data_directory):
        self.data_directory = data_directory
        self.windows = {}
        self.views = {}
        self.active_window = None
        self.preferences = {}
        self.errors = []
        self.calls = collections.Counter()
        self.clipboard = ""
        self.file_dialog = None
        self.host = None
        self.build = 4200
        self.thread = threading.current_thread()
        self.async_thread = threading.Thread(target=self._run_async_callbacks, daemon=True)
        self.stopwatch = Stopwatch()
        self._async_callbacks = queue.SimpleQueue()
        self._timers = []
        self._timers_changed = threading.Condition()

    def schedule_callback(self, callback, delay):
        with self._timers_changed:
            heapq.heappush(self._timers, (time.monotonic() + delay / 1000, next(ids), callback))
            self._timers_changed.notify()

    def schedule_async_callback(self, callback):
        """As in Sublime, all packages share one thread for these."""
        if not self.async_thread.is_alive():
            self.async_thread.start()
        self._async_callbacks.put(callback)

    def _run_async_callbacks(self):
        for callback in iter(self._async_callbacks.get, None):
            self.call_guarded(callback)

    def run_next_callback(self, timeout):
        """Runs the next callback that is due within `timeout` seconds. Returns whether one ran."""
        with self._timers_changed:
            if not self._is_due():
                self._timers_changed.wait(
                    min(timeout, self._timers[0][0] - time.monotonic()) if self._timers else timeout
                )
            if not self._is_due():
                return False
            callback = heapq.heappop(self._timers)[2]
        self.call_guarded(callback)
        return True

    def _is_due(self):
        return self._timers and self._timers[0][0] <= time.monotonic()

    def call_guarded(self, callback, *arguments, **keywords):
        """Calls `callback` and suppresses any exception, as Sublime does, but records it in `errors`."""
        try:
            with self.stopwatch.measure("plugin"):
                return callback(*arguments, **keywords)
        except Exception as error:
            self.errors.append(error)
            return None


class BufferState:
    def __init__(self, path=None):
        self.id = next(ids)
        self.path = path
        self.text = ""
        self.version = 0
        self.saved_text = ""
        self.saved_bytes = None
        # The text that Sublime's own diff compares with, or None for the default.
        self.reference_text = None
        self.encoding = "Undefined"
        self.line_ending = "\n"
        self.undo_stack = []
        self.open_edit = None
        self.name = ""
        self.is_scratch = False
        self.is_read_only = False
        self.is_loading = False

    def load_file(self):
        content = Path(self.path).read_bytes()
        self.encoding = next(name for name, (bom, _) in ENCODINGS.items() if content.startswith(bom))
        bom, codec = ENCODINGS[self.encoding]
        text = content[len(bom) :].decode(codec, "replace")
        if "\0" in text:
            self.encoding = "Hexadecimal"
            text = content.hex(" ", -2)
        self.line_ending = "\r\n" if "\r\n" in text else "\n"
        self.text = self.saved_text = text.replace("\r\n", "\n").replace("\r", "\n")
        self.saved_bytes = content
        self.is_loading = False
        self.version += 1

    def save_file(self):
        bom, codec = ENCODINGS[self.encoding]
        self.saved_bytes = bom + self.text.replace("\n", self.line_ending).encode(codec)
        Path(self.path).write_bytes(self.saved_bytes)
        self.saved_text = self.text

    def splice_text(self, start, end, text):
        """Replaces the range from `start` to `end` with `text`. Returns the arguments that undo the replacement."""
        removed = self.text[start:end]
        is_all_removed = 0 < len(removed) == len(self.text)
        self.text = self.text[:start] + text + self.text[end:]
        self.version += 1

        def shift_point(point):
            return point if point <= start else start + len(text) + max(point - end, 0)

        for view in (view for view in app.views.values() if view.buffer is self):
            for regions in view.regions.values():
                regions.spans = [(shift_point(a), shift_point(b)) for a, b in regions.spans]
            for phantoms in view.phantoms.values():
                # https://github.com/sublimehq/sublime_text/issues/5410
                phantoms[:] = [
                    phantom._replace(point=shift_point(phantom.point))
                    for phantom in phantoms
                    if not (start < phantom.point < end or is_all_removed)
                ]
        return start, start + len(text), removed


Phantom = collections.namedtuple("Phantom", "point page on_navigate")


class RegionSet:
    def __init__(self, spans, icon, pages, on_navigate):
        self.spans = spans
        self.icon = icon
        # One annotation for each span, or none.
        self.pages = pages
        self.on_navigate = on_navigate


class ViewState:
    def __init__(self, window, buffer, element=None):
        self.id = next(ids)
        self.window = window
        self.buffer = buffer
        self.element = element
        self.settings = {}
        self.statuses = {}
        self.phantoms = {}
        self.regions = {}
        self.popup = None
        self.has_inline_diff = False
        # An image has a sheet but no view.
        self.is_image = False
        self.selection = [(0, 0)]
        self.folds = []
        self.syntax = None
        self.is_transient = False
        # The last point on screen, or None while the view has not been scrolled.
        self.visible_end = None
        app.views[self.id] = self


class WindowState:
    def __init__(self, project):
        self.id = next(ids)
        self.project = project
        self.settings = {}
        self.layout = {"cols": [0.0, 1.0], "rows": [0.0, 1.0], "cells": [[0, 0, 1, 1]]}
        self.groups = [[]]
        self.front_views = {}
        self.active_group = 0
        self.panels = {}
        self.active_panel = None
        self.quick_panel = None
        self.input_panel = None
        self.messages = []
        self.palette_input = None
        self.placeholders = {}
        # The views that Jump Back would visit, newest last.
        self.jump_list = collections.deque(maxlen=120)
        app.windows[self.id] = self
        app.active_window = self

    def get_group_index(self, view):
        return next((index for index, group in enumerate(self.groups) if view in group), -1)

    def get_placeholder(self, group):
        """An empty group has a nameless view: https://github.com/sublimehq/sublime_text/issues/2720"""
        if group not in self.placeholders:
            self.placeholders[group] = ViewState(self, BufferState())
        return self.placeholders[group]

    def move_view(self, view, group, index):
        self.groups[self.get_group_index(view)].remove(view)
        self.groups[group].insert(index, view)
        self.front_views[group] = view

    def get_front_view(self, group):
        views = self.groups[group]
        if self.front_views.get(group) in views:
            return self.front_views[group]
        return views[-1] if views else None
