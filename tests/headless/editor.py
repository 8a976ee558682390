"""Drives the headless editor as a user does, and reads what it displays."""

import contextlib
import os
import re
import sys
import time
from pathlib import Path
from unittest import mock

from harness.model import DEFAULT_TIMEOUT_SECONDS
from harness.processes import get_child_processes, is_running

from . import core, sublime
from .host import Host


class Editor:
    def __init__(self, data_directory, roots):
        self._create_app(data_directory)
        self.window = self.create_window(roots)
        self.host.load_plugin()

    def _create_app(self, data_directory):
        self.app = core.App(data_directory)
        core.app = self.app
        self.host = Host()
        self.app.host = self.host

    def create_window(self, roots):
        project = {"folders": [{"path": str(root)} for root in roots]} if roots else {}
        return sublime.Window(core.WindowState(project).id)

    def wait_until(self, condition):
        """Runs queued callbacks until `condition()` is truthy, and returns that value."""
        deadline = time.monotonic() + DEFAULT_TIMEOUT_SECONDS
        while True:
            self.raise_recorded_error()
            if value := condition():
                return value
            assert time.monotonic() < deadline, f"timed out waiting for the condition. Views:\n{self.describe_views()}"
            self.app.run_next_callback(0.005)

    def drain_event_queue(self):
        while self.app.run_next_callback(0):
            pass
        self.raise_recorded_error()

    def raise_recorded_error(self):
        if self.app.errors:
            raise self.app.errors.pop(0)

    def get_sidecar_pids(self):
        return [
            pid
            for pid, command in get_child_processes(os.getpid()).items()
            if f"serve --data-dir {self.app.data_directory}" in command
        ]

    def quit(self):
        sidecars = self.get_sidecar_pids()
        self.host.unload_plugin()
        self.wait_until(lambda: not any(map(is_running, sidecars)))

    def reload_plugin(self):
        self.host.unload_plugin()
        self.host.load_plugin()

    def restart_with_hot_exit(self):
        """Restarts the editor. Text, layout and settings persist; ids, phantoms, panels and read-only flags do not."""
        self.quit()
        old_app = self.app
        self._create_app(old_app.data_directory)
        for old_window in old_app.windows.values():
            window = core.WindowState(old_window.project)
            window.settings = old_window.settings
            window.layout = old_window.layout
            window.groups = []
            window.active_group = old_window.active_group
            for group in old_window.groups:
                # Whether Sublime restores an empty scratch tab is unknown, so the worse case is assumed.
                group = [
                    view
                    for view in group
                    if view.buffer.text or not view.buffer.is_scratch or view.settings.get("echo_role") == "transcript"
                ]
                window.groups.append([core.ViewState(window, view.buffer) for view in group])
                for view, old_view in zip(window.groups[-1], group):
                    view.settings = old_view.settings
                    view.syntax = old_view.syntax
                    view.buffer.is_read_only = False
                    view.buffer.reference_text = None
            self.window = sublime.Window(window.id)
        self.host.load_plugin()

    # User actions

    def run_palette_command(self, caption):
        (entry,) = [
            entry for entry in self.host.load_resource(".sublime-commands") if entry["caption"] == f"echo: {caption}"
        ]
        self.window.run_command(entry["command"], entry.get("args"))
        self.drain_event_queue()

    def run_menu_command(self, name, **arguments):
        (entry,) = self.host.load_resource(f"/{name}.sublime-menu")
        assert arguments.keys() <= entry.get("args", {}).keys()
        self.window.run_command(entry["command"], {**entry.get("args", {}), **arguments})
        self.drain_event_queue()

    def press_keys(self, keys):
        """Returns whether one of the package's key bindings handled `keys`. Spaces separate the keys of a sequence."""
        view = self.window.active_view()
        for binding in reversed(self.host.load_resource(".sublime-keymap")):
            queries = ((context["key"], 0, context["operand"], False) for context in binding["context"])
            if binding["keys"] == keys.split() and all(
                self.host.emit_event("on_query_context", view, *query) for query in queries
            ):
                self.window.run_command(binding["command"], binding.get("args"))
                self.drain_event_queue()
                return True
        return False

    def type_text(self, text, view=None, at=None):
        view = view or self.window.active_view()
        self.host.apply_edit(view, lambda edit: view.insert(edit, view.size() if at is None else at, text))
        self.raise_recorded_error()

    def clear_view(self, view):
        self.host.apply_edit(view, lambda edit: view.erase(edit, sublime.Region(0, view.size())))

    def select_region(self, view, start, end=None):
        view._state.selection = [(start, start if end is None else end)]
        self.host.emit_event("on_selection_modified", view)

    def open_from_side_bar(self, path):
        """Opens `path` in the focused group, as Sublime does whoever asks."""
        view = self.window.open_file(str(path))
        self.host.emit_event("on_post_window_command", self.window, "open_file", None)
        self.drain_event_queue()
        return view

    def reload_changed_files(self):
        """Sublime does this by itself for a buffer with no unsaved changes."""
        for view in self.window.views():
            buffer = view._buffer
            if buffer.path and not view.is_dirty() and Path(buffer.path).read_bytes() != buffer.saved_bytes:
                self.host.load_view(view, "on_reload")
        self.drain_event_queue()

    def merge_groups(self):
        """Alt+Shift+1."""
        state = self.window._state
        state.layout = {"cols": [0.0, 1.0], "rows": [0.0, 1.0], "cells": [[0, 0, 1, 1]]}
        state.groups = [[view for group in state.groups for view in group]]
        state.active_group = 0

    def hover_over_gutter(self, view, point):
        """Returns the text of the popup that opens."""
        view._state.popup = None
        self.host.emit_event("on_hover", view, point, sublime.HoverZone.GUTTER)
        return view._state.popup and view._state.popup.text

    def answer_palette_input(self, text):
        name, handler = self.window._state.palette_input
        self.window._state.palette_input = None
        assert handler.validate(text)
        self.window.run_command(name, {handler.name(): text})
        self.drain_event_queue()

    def open_file(self, path, flags=0):
        view = self.window.open_file(str(path), flags, 0)
        self.drain_event_queue()
        return view

    def clone_view(self, view):
        self.window.focus_view(view)
        self.window.run_command("clone_file")
        self.drain_event_queue()
        return self.window.active_view()

    def drag_view(self, view, window):
        state = view._state
        state.window.groups[state.window.get_group_index(state)].remove(state)
        state.window = window._state
        state.window.groups[0].append(state)
        window.focus_view(view)
        self.drain_event_queue()

    def click_link(self, view, label, index=0):
        """Clicks the link at `index` among those of `view`, in phantoms and annotations, that start with `label`."""

        def find_link():
            state = view._state
            pages = [(phantom.page, phantom.on_navigate) for group in state.phantoms.values() for phantom in group]
            pages += [(page, regions.on_navigate) for regions in state.regions.values() for page in regions.pages]
            matching_links = [
                (on_navigate, href)
                for page, on_navigate in pages
                for text, href in page.links.items()
                if text.startswith(label)
            ]
            return matching_links[index:] and matching_links[index]

        self.app.call_guarded(*self.wait_until(find_link))
        self.drain_event_queue()

    def wait_for_choices(self):
        return [(item.trigger, item.annotation) for item in self.wait_until(lambda: self.window._state.quick_panel)[0]]

    def select_item(self, label):
        """Selects the first quick panel item that starts with `label`, or cancels the panel if `label` is None."""
        triggers = [trigger for trigger, _ in self.wait_for_choices()]
        index = [trigger.startswith(label) for trigger in triggers].index(True) if label else -1
        self.window.focus_group(self.window.active_group())
        self.app.call_guarded(self.window._state.quick_panel[1], index)
        self.window._state.quick_panel = None
        self.drain_event_queue()

    def answer_input_panel(self, text):
        """Submits `text` in the input panel, or cancels the panel if `text` is None."""
        state = self.window._state
        on_done, on_cancel = self.wait_until(lambda: state.input_panel)
        state.input_panel = None
        state.active_panel = None
        self.window.focus_group(state.active_group)
        if text is None:
            self.app.call_guarded(on_cancel)
        else:
            self.app.call_guarded(on_done, text)
        self.drain_event_queue()

    def get_completions(self):
        """Returns, for each completion that Sublime would offer at the prompt's end, the text after accepting it."""
        view = self.prompt
        text = self.get_text(view)
        settings = view.settings()
        is_triggered = any(text[-1] in trigger["characters"] for trigger in settings.get("auto_complete_triggers", []))
        # A letter opens the list only where the selector matches, which by default is source code.
        is_selected = view.scope_name(0).startswith(settings.get("auto_complete_selector", "source"))
        if not is_triggered and not (text[-1].isalnum() and is_selected):
            return []
        prefix = re.split(f"[\\s{re.escape(settings.get('word_separators'))}]", text)[-1]
        pending = self.host.emit_event("on_query_completions", view, prefix, [view.size()])
        self.wait_until(lambda: pending.completions is not None)
        pattern = ".*".join(map(re.escape, prefix))
        items = [item for item in pending.completions if re.search(pattern, item.trigger, re.IGNORECASE)]
        return [text[: len(text) - len(prefix)] + item.completion for item in items]

    def start_chat(self, caption="Start Chat"):
        self.run_palette_command(caption)
        self.wait_until(lambda: re.search("ready|offline", self.status))

    def send_message(self, text, keys="primary+enter"):
        self.window.focus_view(self.prompt)
        self.type_text(text)
        assert self.press_keys(keys)

    def run_turn(self, text, expected):
        """Sends `text`, and waits until the transcript has a new occurrence of `expected` and the turn has ended."""
        previous_count = self.transcript.count(expected)
        self.send_message(text)
        self.wait_for_turn_end(expected, previous_count)

    def wait_for_turn_end(self, expected, previous_count=0):
        """Waits until `expected` occurs more than `previous_count` times and the prompt's title shows an idle chat."""
        self.wait_until(lambda: self.transcript.count(expected) > previous_count and "sends" in self.prompt.name())

    def approve_dialog(self):
        """Waits for a dialog, presses the key until it has shown each page and approved them, and returns its text."""
        dialog_text = self.wait_for_dialog()
        while self.dialog == dialog_text:
            preview = self.preview
            with self.record_actions() as actions:
                assert self.press_keys("primary+shift+y")
            if "decide" in actions:
                break
            self.wait_until(lambda preview=preview: self.preview not in (None, preview))
        self.wait_until(lambda: self.dialog != dialog_text)
        return dialog_text

    @contextlib.contextmanager
    def record_actions(self):
        """Yields a list that receives the name of each action that the plugin sends."""
        request_class = sys.modules["echo.plugin.request"].ActionRequest
        actions = []

        def convert_request(request, *arguments):
            message = request_class.__base__.to_message(request, *arguments)
            actions.append(message["params"]["action"]["action"])
            return message

        with mock.patch.object(request_class, "to_message", convert_request):
            yield actions

    def wait_for_dialog(self, expected=""):
        return self.wait_until(lambda: expected in self.dialog and self.dialog)

    # Displayed state

    def get_text(self, view):
        return view._buffer.text

    def get_phantom_text(self, view):
        return "".join(phantom.page.text for group in view._state.phantoms.values() for phantom in group)

    def get_annotations(self, view):
        """Returns the text of each annotated region, with that of its annotation."""
        return [
            (self.get_text(view)[start:end], page.text)
            for regions in view._state.regions.values()
            for (start, end), page in zip(regions.spans, regions.pages)
        ]

    def get_folded_texts(self):
        return [self.transcript[start:end] for start, end in self.transcript_view._state.folds]

    def _find_front_view(self, key, value):
        front_views = map(self.window._state.get_front_view, range(len(self.window._state.groups)))
        return next((sublime.View(view.id) for view in front_views if view and view.settings.get(key) == value), None)

    @property
    def prompt(self):
        return self._find_front_view("echo_role", "prompt")

    @property
    def preview(self):
        return self._find_front_view("echo_preview", True)

    @property
    def transcript_view(self):
        return self._find_front_view("echo_role", "transcript")

    @property
    def transcript(self):
        return self.get_text(self.transcript_view)

    @property
    def status(self):
        return self.prompt._state.statuses["echo"]

    @property
    def panel(self):
        state = self.window._state
        view = state.panels.get((state.active_panel or "").partition("output.")[2])
        return view and sublime.View(view.id)

    @property
    def dialog(self):
        return self.get_text(self.panel) if self.panel else ""

    def describe_views(self):
        views = [sublime.View(view_id) for view_id in self.app.views]
        parts = (
            f"--- {view.name()} {view._state.statuses}\n{self.get_text(view)[-3000:]}\n{self.get_phantom_text(view)}"
            for view in views
        )
        return "\n".join(parts)
