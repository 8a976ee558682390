"""Reusable user interface elements. All minihtml is built here, from escaped text."""

from __future__ import annotations

import html
from typing import Callable, NamedTuple, Sequence, TypeVar, Union

import sublime

from . import PACKAGE
from .editing import edit_view
from .focus import focus_history

T = TypeVar("T")

STYLE = """
div { padding: 0.3rem 0; line-height: 1.9rem; }
span { color: color(var(--foreground) alpha(0.7)); }
a {
    color: var(--foreground); background-color: color(var(--accent) alpha(0.25));
    padding: 0.2rem 0.6rem; border-radius: 0.25rem; text-decoration: none;
}
p { margin: 0; white-space: pre; }
p.added { background-color: color(var(--greenish) alpha(0.2)); }
p.removed { background-color: color(var(--redish) alpha(0.2)); }
"""
DIFF_CLASSES = {"+": "added", "-": "removed"}

PLAIN_VIEW_SETTINGS: dict[str, bool | int] = {
    "translate_tabs_to_spaces": False,
    "word_wrap": True,
    "wrap_width": 0,
    "line_numbers": False,
    "gutter": False,
    "spell_check": False,
    "draw_indent_guides": False,
    "scroll_past_end": False,
    "highlight_line": False,
    "mini_diff": False,
}
# A widget stays out of Jump Back, LSP and NeoVintageous. `command_mode` is Vintage's.
READ_ONLY_VIEW_SETTINGS = {"is_widget": True, "command_mode": False}


class Link(NamedTuple):
    label: str
    action: Callable[[], object]
    note: str = ""


Rows = Sequence[Sequence[Union[str, Link]]]


class LinkTable:
    """Renders text and buttons. A link's target is only its index, so no text can make it do anything else."""

    def __init__(self) -> None:
        self._links: list[Link] = []

    def render_row(self, row: Sequence[str | Link]) -> str:
        return " ".join(map(self._render_item, row))

    def on_navigate(self, href: str) -> None:
        self._links[int(href)].action()

    def _render_item(self, item: str | Link) -> str:
        if isinstance(item, str):
            return f"<span>{html.escape(item)}</span>"
        self._links.append(item)
        return f'<a href="{len(self._links) - 1}">{html.escape(item.label).replace(" ", "&nbsp;")}</a>'


def show_bar(view: sublime.View, point: int, rows: Rows, diff_lines: Sequence[str] = ()) -> None:
    """Shows text and buttons under the line at `point`, in place of the view's earlier bars."""
    view.erase_phantoms("echo")
    add_bar(view, point, rows, diff_lines)


def add_bar(view: sublime.View, point: int, rows: Rows, diff_lines: Sequence[str] = ()) -> None:
    links = LinkTable()
    body = _render_diff(diff_lines) + "".join(f"<div>{links.render_row(row)}</div>" for row in rows if row)
    if body:
        view.add_phantom(
            "echo", sublime.Region(point), _wrap_body(body), sublime.PhantomLayout.BLOCK, links.on_navigate
        )


def show_annotations(view: sublime.View, key: str, regions: list[sublime.Region], rows: Rows) -> None:
    """Shows one of `rows` at the right edge of each region. The regions follow edits."""
    links = LinkTable()
    flags = sublime.RegionFlags.DRAW_NO_FILL | sublime.RegionFlags.DRAW_NO_OUTLINE | sublime.RegionFlags.NO_UNDO
    annotations = [f"<body>{links.render_row(row)}</body>" for row in rows]
    view.add_regions(key, regions, "region.greenish", "", flags, annotations, on_navigate=links.on_navigate)


def show_diff_popup(view: sublime.View, point: int, diff_lines: Sequence[str]) -> None:
    flags = sublime.PopupFlags.HIDE_ON_MOUSE_MOVE_AWAY
    view.show_popup(_wrap_body(_render_diff(diff_lines)), flags, point, max_width=1000, max_height=600)


def _render_diff(lines: Sequence[str]) -> str:
    return "".join(
        f'<p class="{DIFF_CLASSES.get(line[:1], "context")}">{html.escape(line.expandtabs(4))}</p>' for line in lines
    )


def _wrap_body(body: str) -> str:
    return f'<body id="echo-bar"><style>{STYLE}</style>{body}</body>'


def show_picker(
    window: sublime.Window,
    placeholder: str,
    choices: Sequence[T],
    describe: Callable[[T], tuple[str, str]],
    on_pick: Callable[[T], object],
) -> None:
    """A quick panel. `describe` gives a label and an annotation, both of which Sublime shows as plain text."""
    if not choices:
        window.status_message(f"echo: {placeholder}: nothing to choose from")
        return

    def on_select(index: int) -> None:
        # A second panel fails silently while this one closes: https://github.com/sublimehq/sublime_text/issues/6832
        if index >= 0:
            sublime.set_timeout(lambda: on_pick(choices[index]))

    items = [sublime.QuickPanelItem(label, annotation=note) for label, note in map(describe, choices)]
    window.show_quick_panel(items, on_select, placeholder=placeholder)


def show_link_picker(window: sublime.Window, placeholder: str, links: Sequence[Link]) -> None:
    show_picker(window, placeholder, links, lambda link: (link.label, link.note), lambda link: link.action())


def style_view(view: sublime.View, syntax: str, is_read_only: bool = True) -> None:
    view.assign_syntax(f"Packages/{PACKAGE}/resources/{syntax}.sublime-syntax")
    view.settings().update({**PLAIN_VIEW_SETTINGS, **(READ_ONLY_VIEW_SETTINGS if is_read_only else {}), "rulers": []})


def create_tab(window: sublime.Window, name: str) -> sublime.View:
    """Creates a scratch tab among the user's own."""
    window.focus_group(focus_history.find_editor_group(window))
    view = window.new_file()
    view.set_scratch(True)
    view.set_name(name)
    return view


def show_document(window: sublime.Window, name: str, text: str) -> None:
    """The extension of `name` selects the syntax, unless the user has disabled its package."""
    view = create_tab(window, name)
    if syntax := sublime.find_syntax_for_file(name):
        view.assign_syntax(syntax)
    edit_view(view, lambda edit: view.insert(edit, 0, text))


def is_in_front(view: sublime.View) -> bool:
    window = view.window()
    group = window.get_view_index(view)[0] if window else -1
    return window is not None and group >= 0 and window.active_view_in_group(group) == view


def format_shortcut(combination: str) -> str:
    return ("Cmd+" if sublime.platform() == "osx" else "Ctrl+") + combination
