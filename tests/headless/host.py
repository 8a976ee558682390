"""The plugin host: loads a package by Sublime's rules, and runs its commands and listeners."""

import importlib
import inspect
import json
import re
import sys
import types
import zipfile
import zipimport

from . import core, sublime, sublime_plugin
from .core import check_usage, require

PACKAGE = "echo"
EVENTS = """on_activated on_hover on_load on_modified on_post_save on_post_text_command on_post_window_command
on_pre_close on_pre_close_project on_pre_close_window on_query_completions on_query_context on_reload on_revert
on_selection_modified"""


def get_command_name(cls):
    name = re.sub(r"(?<=[^A-Z])([A-Z])", lambda upper: "_" + upper[1].lower(), cls.__name__)
    return re.sub("_command$", "", name[0].lower() + name[1:])


def remove_event_argument(arguments):
    check_usage("event" not in (arguments or {}), "Sublime removes an argument named event")
    return {name: value for name, value in (arguments or {}).items() if name != "event"}


class Host:
    def __init__(self):
        self.commands = {}
        self.listeners = []
        self.module = None
        # Transforms a buffer's text when it is saved, as a formatter plugin does.
        self.on_save = lambda text: text
        # A save that fails, as on a full disk, leaves the buffer dirty and raises nothing.
        self.can_save = True
        directory = core.app.data_directory / "Packages" / PACKAGE
        if directory.exists():
            self.source = directory
            paths = [*directory.glob("*"), *directory.glob("resources/*")]
            self._files = {
                path.relative_to(directory).as_posix(): path.read_bytes() for path in paths if path.is_file()
            }
        else:
            self.source = core.app.data_directory / "Installed Packages" / f"{PACKAGE}.sublime-package"
            with zipfile.ZipFile(self.source) as archive:
                self._files = {name: archive.read(name) for name in archive.namelist() if "vendor/" not in name}

    def has_resource(self, name):
        return name.partition(f"Packages/{PACKAGE}/")[2] in self._files

    def get_syntax_scope(self, syntax):
        return re.search(r"(?m)^scope: (\S+)", self._files[syntax.partition(f"Packages/{PACKAGE}/")[2]].decode())[1]

    def load_resource(self, name):
        (text,) = [content.decode() for path, content in self._files.items() if path.endswith(name)]
        return json.loads(re.sub(r"(?m)^\s*//.*$", "", text))

    def load_plugin(self):
        require(self._files.get(".python-version", b"").strip() == b"3.8", "the package would run on Python 3.3")
        (root,) = [name[:-3] for name in self._files if name.endswith(".py") and "/" not in name]
        if self.module:
            # On a reload, Sublime executes only the root module again.
            self.module = importlib.reload(self.module)
        else:
            for name in [name for name in sys.modules if name.partition(".")[0] == PACKAGE]:
                del sys.modules[name]
            zipimport._zip_directory_cache.clear()
            sys.path_importer_cache.clear()
            package = types.ModuleType(PACKAGE)
            package.__path__ = [str(self.source)]
            sys.modules.update({"sublime": sublime, "sublime_plugin": sublime_plugin, PACKAGE: package})
            self.module = importlib.import_module(f"{PACKAGE}.{root}")
        classes = [
            value for value in (getattr(self.module, name) for name in self.module.__all__) if isinstance(value, type)
        ]
        self.commands = {get_command_name(cls): cls for cls in classes if issubclass(cls, sublime_plugin.Command)}
        require(
            all(name.startswith("echo_") for name in self.commands),
            "command names are global, so they must start with echo_",
        )
        self.listeners = [cls() for cls in classes if issubclass(cls, sublime_plugin.EventListener)]
        for listener in self.listeners:
            for name in (name for name in dir(listener) if name.startswith("on_")):
                require(name in EVENTS.split(), f"{name} would never be called")
                require(name in vars(type(listener)), f"inheriting {name} makes loading fail")
        core.app.call_guarded(self.module.plugin_loaded)

    def unload_plugin(self):
        core.app.call_guarded(self.module.plugin_unloaded)
        self.commands = {}
        self.listeners = []

    def emit_event(self, event, *arguments):
        results = [core.app.call_guarded(getattr(listener, event), *arguments) for listener in self.listeners]
        return next((result for result in results if result is not None), None)

    def load_view(self, view, event):
        def finish_loading():
            buffer.load_file()
            if view.is_valid():
                self.emit_event(event, view)

        buffer = view._buffer
        buffer.is_loading = True
        sublime.set_timeout(finish_loading)

    def is_enabled(self, command, arguments):
        # Sublime passes the command's arguments to an `is_enabled` that takes them.
        takes_arguments = bool(inspect.signature(command.is_enabled).parameters)
        results = (
            command.is_enabled(**(arguments or {}) if takes_arguments else {}),
            command.is_visible(),
            command.is_checked(),
        )
        require(
            all(type(result) is bool for result in results),
            f"{command} must return a bool from is_enabled, is_visible and is_checked",
        )
        return results[0]

    def run_window_command(self, window, name, arguments):
        state = window._state
        if name == "show_panel":
            require(arguments["panel"].partition("output.")[2] in state.panels, f"no panel {arguments}")
            state.active_panel = arguments["panel"]
        elif name == "hide_panel":
            state.active_panel = None
        elif name == "clone_file":
            window._add_view(window.active_view()._buffer, state.active_group, window.active_view()._state.settings)
        elif not check_usage(name in self.commands, f"no command {name}"):
            return
        elif issubclass(self.commands[name], sublime_plugin.TextCommand):
            self.run_text_command(window.active_view(), name, arguments)
        elif check_usage(self.is_enabled(command := self.commands[name](window), arguments), f"{name} is disabled"):
            if handler := command.input(arguments or {}):
                state.palette_input = (name, handler)
            else:
                core.app.call_guarded(command.run, **remove_event_argument(arguments))
        self.emit_event("on_post_window_command", window, name, arguments)

    def run_text_command(self, view, name, arguments):
        buffer = view._buffer
        require(not buffer.open_edit, f"{name} was run inside another TextCommand")
        if name == "save":
            if (formatted := self.on_save(buffer.text)) != buffer.text:
                buffer.splice_text(0, len(buffer.text), formatted)
            if self.can_save:
                buffer.save_file()
                self.emit_event("on_post_save", view)
        elif name == "revert":
            self.load_view(view, "on_revert")
        elif name == "select_all":
            view._state.selection = [(0, len(buffer.text))]
        elif name == "toggle_inline_diff":
            has_diff = buffer.reference_text is not None and view.settings().get("mini_diff", True) is True
            view._state.has_inline_diff ^= has_diff and view._state.selection == [(0, len(buffer.text))]
        elif name == "undo":
            for step in reversed(buffer.undo_stack.pop() if buffer.undo_stack else []):
                buffer.splice_text(*step)
        elif name != "drag_select" and check_usage(name in self.commands, f"no command {name}"):
            self.apply_edit(view, lambda edit: self.commands[name](view).run(edit, **remove_event_argument(arguments)))
        self.emit_event("on_post_text_command", view, name, arguments)

    def apply_edit(self, view, change):
        buffer = view._buffer
        edit = sublime.Edit()
        steps = []
        selection = view._state.selection[:]
        buffer.open_edit = (edit, steps)
        core.app.call_guarded(change, edit)
        buffer.open_edit = None
        if steps:
            buffer.undo_stack.append(steps)
            self.emit_event("on_modified", view)
        # Default's history_list.py records each caret move, except in a widget.
        if view._state.selection != selection and not view._state.element and not view.settings().get("is_widget"):
            view._state.window.jump_list.append(view.id())
