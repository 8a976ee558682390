"""Reading the diagnostics of the LSP and SublimeLinter packages, which have no public interface for it.

Their modules are looked up at each use and never imported, because either may be absent, disabled or reloading. Call
this on Sublime's async thread, on which LSP changes its state without locks.
"""

from __future__ import annotations

import sys
from typing import Any, Iterator

import sublime

from .protocol import Diagnostic, DiagnosticReport

LSP_ERROR = 1
LSP_WARNING = 2
MAX_DIAGNOSTICS = 5000


def read_diagnostics(paths: list[str]) -> DiagnosticReport:
    report: DiagnosticReport = {"sources": [], "checked_paths": [], "diagnostics": []}
    open_paths = {path for window in sublime.windows() for view in window.views() if (path := view.file_name())}
    for source, read_source in (("LSP", _read_lsp), ("SublimeLinter", _read_linter)):
        try:
            result = read_source(sorted(open_paths.intersection(paths) if paths else open_paths))
        except Exception as error:
            print(f"echo: cannot read the diagnostics of {source}: {error!r}")
            continue
        if result is not None:
            checked_paths, diagnostics = result
            report["sources"].append(source)
            report["checked_paths"] += [path for path in checked_paths if path not in report["checked_paths"]]
            report["diagnostics"] += [item for item in diagnostics if not paths or item["path"] in paths]
    report["diagnostics"].sort(key=lambda item: not item["is_error"])
    del report["diagnostics"][MAX_DIAGNOSTICS:]
    return report


def _read_lsp(open_paths: list[str]) -> tuple[list[str], list[Diagnostic]] | None:
    """Returns those of `open_paths` that are checked, and the diagnostics of all files."""
    api = sys.modules.get("LSP.plugin")
    registry = sys.modules.get("LSP.plugin.core.registry")
    if not api or not registry:
        return None
    checked_paths = []
    diagnostics: list[Diagnostic] = []
    managers = (registry.windows.lookup(window) for window in sublime.windows())
    for session in [session for manager in managers if manager for session in manager.get_sessions()]:
        checked_paths += [
            path for path in open_paths if session.get_session_buffer_for_uri_async(api.filename_to_uri(path))
        ]
        for (scheme, path), items in _list_lsp_files(api, session.diagnostics):
            if scheme == "file":
                diagnostics += [
                    _convert_lsp_item(path, item) for item in items if item.get("severity", LSP_ERROR) <= LSP_WARNING
                ]
    return sorted(set(checked_paths)), diagnostics


def _list_lsp_files(api: Any, storage: Any) -> Iterator[tuple[tuple[str, str], list[dict[str, Any]]]]:
    # Before LSP 2.8.2, the storage was a dict.
    if hasattr(storage, "get_diagnostics"):
        return ((api.parse_uri(uri), items) for uri, items in storage.get_diagnostics(LSP_WARNING).items())
    return iter(storage.items())


def _convert_lsp_item(path: str, item: dict[str, Any]) -> Diagnostic:
    message = item["message"]["value"] if isinstance(item["message"], dict) else item["message"]
    return {
        "path": path,
        "line": int(item["range"]["start"]["line"]) + 1,
        "is_error": item.get("severity", LSP_ERROR) == LSP_ERROR,
        "message": _add_code(message, item.get("source"), item.get("code")),
    }


def _read_linter(open_paths: list[str]) -> tuple[list[str], list[Diagnostic]] | None:
    persist = sys.modules.get("SublimeLinter.lint.persist")
    if not persist:
        return None
    file_errors = dict(persist.file_errors)
    diagnostics: list[Diagnostic] = [
        {
            "path": path,
            "line": int(error["line"]) + 1,
            "is_error": error["error_type"] == "error",
            "message": _add_code(error["msg"], error.get("linter"), error.get("code")),
        }
        for path, errors in file_errors.items()
        for error in errors
    ]
    return [path for path in open_paths if path in file_errors], diagnostics


def _add_code(message: object, *labels: object) -> str:
    label = " ".join(str(label) for label in labels if label)
    return f"{message} ({label})" if label else str(message)
