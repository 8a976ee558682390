"""The base of the tests that run both in Sublime Text, through UnitTesting, and in the headless editor.

They use only the public API. A test yields a condition to wait for it. They check with `self.assert…`, because
Sublime strips `assert`, and never inside a command, where Sublime would swallow the failure.
"""

import shutil
import tempfile
from pathlib import Path

import sublime
from echo.plugin.editing import edit_view
from unittesting import DeferrableTestCase


def misuses_the_api(test):
    """Marks a test of a misuse that Sublime tolerates. The headless editor must tolerate it too, but record it."""
    test.misuses_the_api = True
    return test


def append_text(view, text):
    edit_view(view, lambda edit: view.insert(edit, view.size(), text))


def get_carets(view):
    return [(region.a, region.b) for region in view.sel()]


class ContractCase(DeferrableTestCase):
    def setUp(self):
        self.window = sublime.active_window()
        if not self.window.views():
            # On macOS a window closes with its last tab.
            self.window.new_file().set_scratch(True)
        self.directory = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.directory, ignore_errors=True)
        self.addCleanup(self._close_views, self.window.views(include_transient=True))

    def _close_views(self, original_views):
        for view in self.window.views(include_transient=True):
            if view not in original_views and view.is_valid():
                view.set_scratch(True)
                view.close()

    def create_view(self, text=""):
        view = self.window.new_file()
        if text:
            append_text(view, text)
        return view

    def write_file(self, content):
        path = self.directory / "file.txt"
        path.write_bytes(content)
        return path

    def open_file(self, content, flags=sublime.NewFileFlags.NONE):
        view = self.window.open_file(str(self.write_file(content)), flags)
        yield lambda: not view.is_loading()
        return view

    def clone_view(self, view):
        original_views = self.window.views()
        self.window.focus_view(view)
        self.window.run_command("clone_file")
        yield lambda: len(self.window.views()) > len(original_views)
        return next(other for other in self.window.views() if other not in original_views)

    def set_preference(self, key, value):
        """Changes a preference in memory, until the test ends."""
        preferences = sublime.load_settings("Preferences.sublime-settings")
        self.addCleanup(preferences.set, key, preferences.get(key))
        preferences.set(key, value)
