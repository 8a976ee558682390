"""The internals of the LSP and SublimeLinter packages that echo reads, as their sources have them."""

import collections
import sys
import threading
import types
from pathlib import Path
from urllib.parse import unquote, urlparse

from . import core


def require_async_thread():
    core.require(threading.current_thread() is core.app.async_thread, "LSP's state was read off the async thread")


class DiagnosticsStorage:
    """LSP 2.8.2 and later."""

    def __init__(self, diagnostics_by_path):
        self._diagnostics_by_path = diagnostics_by_path

    def get_diagnostics(self, max_severity):
        return {
            Path(path).as_uri(): [item for item in items if item.get("severity", 1) <= max_severity]
            for path, items in self._diagnostics_by_path.items()
        }


class LanguageServer:
    """A session that checks each open Python file with `check_text`, and publishes only after some reads."""

    def __init__(self, check_text, has_dict_storage, delayed_read_count=2):
        self._check_text = check_text
        self._has_dict_storage = has_dict_storage
        self._delayed_read_count = delayed_read_count
        self._stale_read_count = 0
        self._published = self._check_open_files()

    def _check_open_files(self):
        buffers = (view.buffer for view in list(core.app.views.values()))
        return {buffer.path: self._check_text(buffer.text) for buffer in buffers if (buffer.path or "").endswith(".py")}

    @property
    def diagnostics(self):
        require_async_thread()
        current = self._check_open_files()
        self._stale_read_count = 0 if current == self._published else self._stale_read_count + 1
        if self._stale_read_count > self._delayed_read_count:
            self._published = current
        if self._has_dict_storage:
            return collections.OrderedDict((("file", path), items) for path, items in self._published.items())
        return DiagnosticsStorage(self._published)

    def get_session_buffer_for_uri_async(self, uri):
        require_async_thread()
        return object() if parse_uri(uri)[1] in self._published else None


def parse_uri(uri):
    return urlparse(uri).scheme, unquote(urlparse(uri).path)


def make_lsp_diagnostic(row, message, **fields):
    position = {"line": row, "character": 0}
    return {"range": {"start": position, "end": position}, "message": message, **fields}


def install_lsp(monkeypatch, session):
    manager = types.SimpleNamespace(get_sessions=lambda: iter([session]))
    api = types.SimpleNamespace(parse_uri=parse_uri, filename_to_uri=lambda path: Path(path).as_uri())
    registry = types.SimpleNamespace(windows=types.SimpleNamespace(lookup=lambda window: manager))
    monkeypatch.setitem(sys.modules, "LSP.plugin", api)
    monkeypatch.setitem(sys.modules, "LSP.plugin.core.registry", registry)


def install_linter(monkeypatch, file_errors):
    persist = types.SimpleNamespace(file_errors=collections.defaultdict(list, file_errors))
    monkeypatch.setitem(sys.modules, "SublimeLinter.lint.persist", persist)
