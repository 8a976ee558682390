"""The part of the `sublime` module that echo uses. Anything else raises AttributeError."""

import enum
import functools
import os
import platform as host
import re
import sys
import threading

from . import core
from .core import as_json, check_usage, require
from .minihtml import MiniHtml

NewFileFlags = enum.IntFlag("NewFileFlags", {"NONE": 0, "ENCODED_POSITION": 1, "TRANSIENT": 4})
QueryOperator = enum.IntEnum("QueryOperator", {"EQUAL": 0, "NOT_EQUAL": 1})
PhantomLayout = enum.IntEnum("PhantomLayout", {"INLINE": 0, "BELOW": 1, "BLOCK": 2})
AutoCompleteFlags = enum.IntFlag(
    "AutoCompleteFlags",
    {
        "NONE": 0,
        "INHIBIT_WORD_COMPLETIONS": 8,
        "INHIBIT_EXPLICIT_COMPLETIONS": 16,
        "DYNAMIC_COMPLETIONS": 32,
        "INHIBIT_REORDER": 128,
    },
)
RegionFlags = enum.IntFlag(
    "RegionFlags", {"NONE": 0, "DRAW_EMPTY": 1, "DRAW_NO_FILL": 32, "DRAW_NO_OUTLINE": 256, "NO_UNDO": 8192}
)
PopupFlags = enum.IntFlag("PopupFlags", {"NONE": 0, "HIDE_ON_MOUSE_MOVE_AWAY": 8})
HoverZone = enum.IntEnum("HoverZone", {"TEXT": 1, "GUTTER": 2, "MARGIN": 3})

# The rows that fit a tab, and a new output panel beside its buttons. No call sets the height of a panel:
# https://github.com/sublimehq/sublime_text/issues/3601
TAB_ROWS = 50
PANEL_ROWS = 6
# These only read, so a race with the main thread does no harm.
ASYNC_CALLS = ("windows", "views", "file_name")
SYNTAX_NAMES = {".py": "Python", ".md": "Markdown", ".json": "JSON"}


def _count_calls(function):
    """Counts calls to `function`, and requires them to be on the main thread or the async one.

    In Sublime each API call crosses a process boundary, and is free of races only on the main thread.
    """

    @functools.wraps(function)
    def call_counted(*arguments, **keywords):
        thread = threading.current_thread()
        is_allowed = thread is core.app.thread or (thread is core.app.async_thread and function.__name__ in ASYNC_CALLS)
        require(is_allowed, f"{function.__qualname__} off the main thread")
        core.app.calls[function.__qualname__] += 1
        with core.app.stopwatch.measure("editor"):
            return function(*arguments, **keywords)

    return call_counted


def _count_method_calls(cls):
    for name, member in list(vars(cls).items()):
        if callable(member) and not name.startswith("_") and name != "id":
            setattr(cls, name, _count_calls(member))
    return cls


def platform():
    return {"darwin": "osx", "win32": "windows"}.get(sys.platform, "linux")


def arch():
    return "arm64" if host.machine() in ("arm64", "aarch64") else "x64"


def version():
    return str(core.app.build)


def packages_path():
    return str(core.app.data_directory / "Packages")


def installed_packages_path():
    return str(core.app.data_directory / "Installed Packages")


def cache_path():
    return str(core.app.data_directory / "Cache")


def set_timeout(callback, delay=0):
    core.app.schedule_callback(callback, delay)


def set_timeout_async(callback):
    core.app.schedule_async_callback(callback)


@_count_calls
def find_syntax_for_file(path, first_line=""):
    name = SYNTAX_NAMES.get(os.path.splitext(path)[1])
    if name is None or name in core.app.preferences.get("ignored_packages", []):
        return None
    return Syntax(f"Packages/{name}/{name}.sublime-syntax")


@_count_calls
def windows():
    return [Window(window_id) for window_id in core.app.windows]


@_count_calls
def active_window():
    return Window(core.app.active_window.id)


@_count_calls
def load_settings(base_name):
    require(
        base_name == "Preferences.sublime-settings",
        f"the plugin loaded {base_name}; only the sidecar may read echo's settings",
    )
    return Settings(core.app.preferences)


@_count_calls
def set_clipboard(text):
    core.app.clipboard = text


@_count_calls
def open_dialog(callback, file_types=()):
    core.app.file_dialog = callback


class Region:
    __hash__ = None

    def __init__(self, a, b=None):
        self.a = a
        self.b = a if b is None else b

    def __len__(self):
        return self.end() - self.begin()

    def begin(self):
        return min(self.a, self.b)

    def end(self):
        return max(self.a, self.b)


class Syntax:
    def __init__(self, path):
        self.path = path


class Edit:
    pass


class QuickPanelItem:
    def __init__(self, trigger, details="", annotation=""):
        MiniHtml(f"<tt>{details}</tt>")
        self.trigger = trigger
        self.annotation = annotation


class CompletionItem:
    def __init__(self, trigger, annotation="", completion=""):
        self.trigger = trigger
        self.annotation = annotation
        self.completion = completion


class CompletionList:
    def __init__(self, completions=None, flags=0):
        self.completions = completions

    @_count_calls
    def set_completions(self, completions, flags=0):
        require(self.completions is None, "completions were set twice")
        self.completions = completions


@_count_method_calls
class Settings:
    def __init__(self, own, *inherited):
        self._layers = (own, *inherited)

    def get(self, key, default=None):
        return as_json(next((layer[key] for layer in self._layers if key in layer), default))

    def has(self, key):
        return any(key in layer for layer in self._layers)

    def set(self, key, value):
        self._layers[0][key] = as_json(value)

    def update(self, other=()):
        for key, value in dict(other).items():
            self.set(key, value)

    def erase(self, key):
        self._layers[0].pop(key, None)


@_count_method_calls
class Selection:
    def __init__(self, state):
        self._state = state

    def __len__(self):
        return len(self._state.selection)

    def __getitem__(self, index):
        return Region(*self._state.selection[index])

    def clear(self):
        self._state.selection.clear()

    def add(self, x):
        self._state.selection.append((x.a, x.b) if isinstance(x, Region) else (x, x))


class _Handle:
    """As in Sublime, each API call returns a new handle, so handles are equal by id but not identical."""

    def __init__(self, id):
        self._id = id

    def __eq__(self, other):
        return type(other) is type(self) and other._id == self._id

    def __hash__(self):
        return self._id

    def id(self):
        return self._id


@_count_method_calls
class Sheet(_Handle):
    @property
    def _state(self):
        require(self._id in core.app.views, "a closed sheet was used")
        return core.app.views[self._id]

    def view(self):
        return None if self._state.is_image else View(self._id)

    def window(self):
        return Window(self._state.window.id) if self._id in core.app.views else None

    def file_name(self):
        return self._state.buffer.path

    def is_transient(self):
        return self._state.is_transient


@_count_method_calls
class View(_Handle):
    @property
    def _state(self):
        require(self._id in core.app.views, "a closed view was used")
        return core.app.views[self._id]

    @property
    def _buffer(self):
        return self._state.buffer

    @property
    def _text(self):
        require(not self._buffer.is_loading, "a view was used while it was loading")
        return self._buffer.text

    def is_valid(self):
        return self._id in core.app.views

    def window(self):
        return Window(self._state.window.id) if self._id in core.app.views else None

    def element(self):
        return self._state.element

    def buffer_id(self):
        return self._buffer.id

    def file_name(self):
        return self._buffer.path

    def retarget(self, new_fname):
        self._buffer.path = new_fname

    def name(self):
        return self._buffer.name

    def set_name(self, name):
        self._buffer.name = name

    def encoding(self):
        return self._buffer.encoding

    def line_endings(self):
        return {"\n": "Unix", "\r\n": "Windows"}[self._buffer.line_ending]

    def is_loading(self):
        return self._buffer.is_loading

    def is_dirty(self):
        buffer = self._buffer
        is_deleted = buffer.path is not None and not os.path.exists(buffer.path)
        return not buffer.is_scratch and (is_deleted or buffer.text != buffer.saved_text)

    def is_scratch(self):
        return self._buffer.is_scratch

    def set_scratch(self, scratch):
        self._buffer.is_scratch = scratch

    def is_read_only(self):
        return self._buffer.is_read_only

    def set_read_only(self, read_only):
        self._buffer.is_read_only = read_only

    def change_count(self):
        return self._buffer.version

    def settings(self):
        return Settings(self._state.settings, self._state.window.project.get("settings", {}), core.app.preferences)

    def assign_syntax(self, syntax):
        require(isinstance(syntax, Syntax) or core.app.host.has_resource(syntax), f"no syntax {syntax}")
        self._state.syntax = syntax.path if isinstance(syntax, Syntax) else syntax

    def syntax(self):
        return Syntax(self._state.syntax) if self._state.syntax else None

    def set_reference_document(self, reference):
        # Sublime cannot go back to Git's reference: https://github.com/sublimehq/sublime_text/issues/2689
        require(self._buffer.path is None, "a reference document was set on the user's file")
        self._buffer.reference_text = reference

    def scope_name(self, pt):
        return core.app.host.get_syntax_scope(self._state.syntax) + " "

    def size(self):
        return len(self._text)

    def substr(self, x):
        return self._text[self._check_point(x.begin()) : self._check_point(x.end())]

    def line(self, x):
        point = self._check_point(x.begin() if isinstance(x, Region) else x)
        end = self._text.find("\n", point)
        return Region(self._text.rfind("\n", 0, point) + 1, len(self._text) if end < 0 else end)

    def rowcol(self, tp):
        return self._text.count("\n", 0, self._check_point(tp)), tp - self._text.rfind("\n", 0, tp) - 1

    def text_point(self, row, col):
        return self._check_point(self._skip_rows(0, row) + col)

    def _skip_rows(self, point, row_count):
        """Returns the start of the row that is `row_count` rows below `point`, or the end of the text."""
        rows = self._text[point:].split("\n", row_count)
        return len(self._text) - (len(rows[-1]) if len(rows) > row_count else 0)

    def sel(self):
        return Selection(self._state)

    def insert(self, edit, pt, text):
        return self._splice_text(edit, Region(pt), text)

    def erase(self, edit, region):
        self._splice_text(edit, region, "")

    def replace(self, edit, region, text):
        before = self._state.selection[:]
        count = self._splice_text(edit, region, text)
        # Simulate Sublime's worst case: a caret inside `region` becomes a selection of the new text.
        for index, (a, b) in enumerate(before):
            if region.begin() <= min(a, b) and max(a, b) <= region.end():
                self._state.selection[index] = (region.begin(), region.begin() + count)

    def _check_point(self, point):
        require(0 <= point <= len(self._text), f"point {point} is outside the buffer")
        return point

    def _splice_text(self, edit, region, text):
        buffer = self._buffer
        start = self._check_point(region.begin())
        end = self._check_point(region.end())
        if not check_usage(
            buffer.open_edit and buffer.open_edit[0] is edit, "an Edit was used after its command returned"
        ):
            raise ValueError("The Edit's command has returned.")
        if not check_usage(not buffer.is_read_only, "a read-only view was edited"):
            return 0
        check_usage("\r" not in text, "a CR would stay visible in the buffer")
        layers = (self._state.settings, self._state.window.project.get("settings", {}), core.app.preferences)
        if next((layer["translate_tabs_to_spaces"] for layer in layers if "translate_tabs_to_spaces" in layer), False):
            text = text.replace("\t", "    ")
        buffer.open_edit[1].append(buffer.splice_text(start, end, text))

        def shift_point(point):
            return point if point < start else start + len(text) + max(point - end, 0)

        state = self._state
        state.selection[:] = [(shift_point(a), shift_point(b)) for a, b in state.selection]
        if start < len(buffer.text) - len(text) or end > start:
            state.folds[:] = [
                (shift_point(a), shift_point(b - 1) + 1) for a, b in state.folds if b <= start or a >= end
            ]
        return len(text)

    def clear_undo_stack(self):
        require(not self._buffer.open_edit, "clear_undo_stack inside a TextCommand")
        self._buffer.undo_stack.clear()

    def run_command(self, cmd, args=None):
        core.app.host.run_text_command(self, cmd, as_json(args))

    def fold(self, x):
        self._state.folds += [(self._check_point(region.begin()), self._check_point(region.end())) for region in x]
        return True

    def folded_regions(self):
        return [Region(*fold) for fold in self._state.folds]

    def visible_region(self):
        state = self._state
        if state.element:
            return Region(0, self._skip_rows(0, PANEL_ROWS))
        end = max(self._skip_rows(0, TAB_ROWS), min(state.visible_end or 0, len(self._text)))
        rows = self._text[:end].rsplit("\n", TAB_ROWS + 1)
        start = len(rows[0]) + 1 if len(rows) > TAB_ROWS + 1 else 0
        # An open panel reduces the visible region of a view that it fills, and of a transcript always.
        is_reduced = state.window.active_panel and (start > 0 or state.settings.get("echo_role"))
        return Region(start, max(end - bool(is_reduced), 0))

    def viewport_position(self):
        return 0.0, float(self._state.visible_end or 0)

    def show(self, location, show_surrounds=True, keep_to_left=False, animate=True):
        self._state.visible_end = self._check_point(location)

    def show_at_center(self, location, animate=True):
        self._state.visible_end = self._skip_rows(self._check_point(location), TAB_ROWS // 2)

    def set_status(self, key, value):
        self._state.statuses[key] = value

    def get_status(self, key):
        return self._state.statuses.get(key, "")

    def erase_status(self, key):
        self._state.statuses.pop(key, None)

    def add_phantom(self, key, region, content, layout, on_navigate=None):
        self._check_point(region.end())
        self._state.phantoms.setdefault(key, []).append(core.Phantom(region.end(), MiniHtml(content), on_navigate))
        return next(core.ids)

    def erase_phantoms(self, key):
        self._state.phantoms.pop(key, None)

    def add_regions(
        self, key, regions, scope="", icon="", flags=0, annotations=(), annotation_color="", on_navigate=None
    ):
        if annotations and len(annotations) != len(regions):
            raise ValueError("There must be one annotation for each region.")
        spans = [(self._check_point(region.begin()), self._check_point(region.end())) for region in regions]
        self._state.regions[key] = core.RegionSet(spans, icon, list(map(MiniHtml, annotations)), on_navigate)

    def get_regions(self, key):
        return [Region(*span) for span in self._state.regions[key].spans] if key in self._state.regions else []

    def erase_regions(self, key):
        self._state.regions.pop(key, None)

    def show_popup(self, content, flags=0, location=-1, max_width=320, max_height=240):
        self._state.popup = MiniHtml(content)

    def close(self):
        state = self._state
        require(not self.is_dirty(), "closing this view would ask to save it")
        core.app.host.emit_event("on_pre_close", self)
        window = Window(state.window.id)
        was_active = window.active_view() == self
        state.window.groups[state.window.get_group_index(state)].remove(state)
        del core.app.views[self._id]
        if was_active:
            window.focus_group(state.window.active_group)
        return True


@_count_method_calls
class Window(_Handle):
    @property
    def _state(self):
        require(self._id in core.app.windows, "a closed window was used")
        return core.app.windows[self._id]

    def is_valid(self):
        return self._id in core.app.windows

    def settings(self):
        return Settings(self._state.settings)

    def bring_to_front(self):
        core.app.active_window = self._state

    def status_message(self, msg):
        self._state.messages.append(msg)

    def run_command(self, cmd, args=None):
        core.app.host.run_window_command(self, cmd, as_json(args))

    def folders(self):
        return [folder["path"] for folder in self._state.project.get("folders", [])]

    def project_file_name(self):
        return None

    def project_data(self):
        return as_json(self._state.project) or None

    def set_project_data(self, data):
        self._state.project = as_json(data)

    def views(self, *, include_transient=False):
        return [
            View(view.id)
            for group in self._state.groups
            for view in group
            if not view.is_image and (include_transient or not view.is_transient)
        ]

    def sheets_in_group(self, group):
        return [Sheet(view.id) for view in self._state.groups[group]]

    def num_groups(self):
        return len(self._state.groups)

    def layout(self):
        return as_json(self._state.layout)

    def set_layout(self, layout):
        state = self._state
        layout = as_json(layout)
        covered = [(x, y) for a, b, c, d in layout["cells"] for x in range(a, c) for y in range(b, d)]
        grid = [(x, y) for x in range(len(layout["cols"]) - 1) for y in range(len(layout["rows"]) - 1)]
        require(sorted(covered) == grid, f"the cells do not tile the window: {layout}")
        require(
            all(edges == sorted(set(edges)) for edges in (layout["cols"], layout["rows"])),
            f"cols and rows must be strictly increasing: {layout}",
        )
        count = len(layout["cells"])
        require(not any(state.groups[count:]), "the layout would move the user's tabs")
        has_new_group = count > len(state.groups)
        state.layout = layout
        state.groups = (state.groups + [[] for _ in range(count)])[:count]
        # A new group gets the focus: https://github.com/sublimehq/sublime_text/issues/4417
        state.active_group = count - 1 if has_new_group else min(state.active_group, count - 1)

    def get_view_index(self, view):
        group = self._state.get_group_index(view._state)
        return (group, self._state.groups[group].index(view._state)) if group >= 0 else (-1, -1)

    def get_sheet_index(self, sheet):
        return self.get_view_index(sheet)

    def set_view_index(self, view, group, index):
        self._state.move_view(view._state, group, index)

    def set_sheet_index(self, sheet, group, index):
        self._state.move_view(sheet._state, group, index)

    def active_group(self):
        return self._state.active_group

    def active_sheet_in_group(self, group):
        view = self._state.get_front_view(group)
        return Sheet(view.id) if view else None

    def active_sheet(self):
        return self.active_sheet_in_group(self._state.active_group)

    def active_view_in_group(self, group):
        view = self._state.get_front_view(group) or self._state.get_placeholder(group)
        return None if view.is_image else View(view.id)

    def active_view(self):
        return self.active_view_in_group(self._state.active_group)

    def focus_group(self, idx):
        self._state.active_group = idx
        if view := self.active_view():
            core.app.host.emit_event("on_activated", view)

    def focus_view(self, view):
        group = self._state.get_group_index(view._state)
        self._state.front_views[group] = view._state
        self.focus_group(group)

    def focus_sheet(self, sheet):
        self.focus_view(sheet)

    def find_open_file(self, fname):
        return next((view for view in self.views(include_transient=True) if view.file_name() == fname), None)

    def new_file(self, flags=0, syntax=""):
        return self._add_view(core.BufferState(), self._state.active_group)

    def open_file(self, fname, flags=0, group=-1):
        row = None
        if flags & NewFileFlags.ENCODED_POSITION:
            fname, row = re.fullmatch(r"(.*):(\d+)", fname).groups()
        view = self.find_open_file(fname)
        if view is None:
            state = core.ViewState(self._state, core.BufferState(fname))
            state.is_transient = bool(flags & NewFileFlags.TRANSIENT)
            state.is_image = fname.endswith(".png")
            self._state.groups[self._state.active_group if group < 0 else group].append(state)
            view = View(state.id)
            if not state.is_image:
                core.app.host.load_view(view, "on_load")
        self.focus_view(view)
        if row:
            set_timeout(lambda: setattr(view._state, "selection", [(view.text_point(int(row) - 1, 0),) * 2]))
        return view

    def _add_view(self, buffer, group, settings=()):
        state = core.ViewState(self._state, buffer)
        state.settings.update(settings)
        self._state.groups[group].append(state)
        self.focus_view(View(state.id))
        return View(state.id)

    def create_output_panel(self, name, unlisted=False):
        self._state.panels[name] = core.ViewState(self._state, core.BufferState(), "output:output")
        return self.find_output_panel(name)

    def find_output_panel(self, name):
        return View(self._state.panels[name].id) if name in self._state.panels else None

    def destroy_output_panel(self, name):
        if name in self._state.panels:
            del core.app.views[self._state.panels.pop(name).id]
        if self._state.active_panel == f"output.{name}":
            self._state.active_panel = None

    def active_panel(self):
        return self._state.active_panel

    def show_input_panel(self, caption, initial_text, on_done, on_change, on_cancel):
        self._state.input_panel = (on_done, on_cancel)
        self._state.active_panel = "input"
        self._focus_widget("input:input")

    def show_quick_panel(self, items, on_select, flags=0, selected_index=-1, on_highlight=None, placeholder=None):
        require(not self._state.quick_panel, "a second quick panel would fail silently")
        self._state.quick_panel = (items, on_select)
        self._focus_widget("quick_panel:input")

    def _focus_widget(self, element):
        """The input of a panel or an overlay has the keyboard, although `active_view` does not change."""
        core.app.host.emit_event("on_activated", View(core.ViewState(self._state, core.BufferState(), element).id))
