"""A window's project folders, in the form that the sidecar expects."""

from __future__ import annotations

import os
from typing import Any

import sublime

from .protocol import Folder


def list_folders(window: sublime.Window) -> list[Folder]:
    project_directory = os.path.dirname(window.project_file_name() or "")
    entries = {
        os.path.normpath(os.path.join(project_directory, os.path.expanduser(str(entry.get("path"))))): entry
        for entry in _get_project_data(window).get("folders", [])
    }

    def get_patterns(path: str, key: str) -> list[str]:
        value = entries.get(os.path.normpath(path), {}).get(key)
        return [str(pattern) for pattern in value] if isinstance(value, list) else []

    return [
        {
            "path": path,
            "folder_exclude_patterns": get_patterns(path, "folder_exclude_patterns"),
            "file_exclude_patterns": get_patterns(path, "file_exclude_patterns"),
        }
        for path in window.folders()
    ]


def add_folder(window: sublime.Window, path: str) -> None:
    project = _get_project_data(window)
    window.set_project_data({**project, "folders": [*project.get("folders", []), {"path": path}]})


def _get_project_data(window: sublime.Window) -> dict[str, Any]:
    project = window.project_data()
    return project if isinstance(project, dict) else {}
