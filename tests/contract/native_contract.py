"""Groups, sheets, regions, the reference document and the async thread."""

import threading

import sublime
from contract_case import ContractCase, append_text, get_carets
from echo.plugin import layout
from echo.plugin.editing import edit_view, get_text, show_text
from echo.plugin.preview import PreviewTab
from echo.plugin.widgets import is_in_front, show_annotations

LONG_TEXT = "".join(f"line {number}\n" for number in range(1000))


class Regions(ContractCase):
    def test_annotated_regions_follow_edits_and_keep_their_order(self):
        view = self.create_view("one\ntwo\nthree\n")
        show_annotations(view, "echo_contract", [sublime.Region(4, 8), sublime.Region(10)], [["a"], ["b"]])
        edit_view(view, lambda edit: view.insert(edit, 0, "zero\n"))
        self.assertEqual([(region.a, region.b) for region in view.get_regions("echo_contract")], [(9, 13), (15, 15)])
        view.erase_regions("echo_contract")
        self.assertEqual(view.get_regions("echo_contract"), [])

    def test_each_region_needs_an_annotation(self):
        view = self.create_view("text")
        with self.assertRaises(ValueError):
            show_annotations(view, "echo_contract", [sublime.Region(0), sublime.Region(2)], [["a"]])


class Groups(ContractCase):
    def setUp(self):
        super().setUp()
        self.addCleanup(self.window.set_layout, self.window.layout())
        self.addCleanup(self._close_views, self.window.views(include_transient=True))
        self.user_view = self.create_view("mine")
        self.groups = layout.add_column(self.window)

    def test_a_file_opens_in_the_focused_group_and_can_be_moved(self):
        self.window.focus_group(self.groups[1])
        view = yield from self.open_file(b"text")
        self.assertEqual(self.window.get_view_index(view)[0], self.groups[1])
        (sheet,) = self.window.sheets_in_group(self.groups[1])
        self.assertFalse(sheet.is_transient())
        self.window.set_sheet_index(sheet, 0, 0)
        self.window.focus_sheet(sheet)
        self.assertEqual((self.window.active_group(), self.window.active_view()), (0, view))

    def test_an_empty_group_has_a_view_that_is_no_tab(self):
        self.window.focus_group(self.groups[0])
        self.assertIsNone(self.window.active_view().file_name())
        self.assertNotIn(self.window.active_view(), self.window.views(include_transient=True))

    def test_a_preview_shows_its_change_keeps_the_focus_and_uncovers_the_tab(self):
        self.window.focus_group(self.groups[1])
        focused_view = self.create_view()
        comparison = {"old": LONG_TEXT, "new": LONG_TEXT.replace("line 500", "\tnew"), "row": 500, "hunk_count": 1}
        path = str(self.directory / "a.py")
        tab = PreviewTab(self.window, {"title": "", "warnings": [], "path": path, "diff": "", "comparison": comparison})
        point = tab.view.text_point(500, 0)
        yield lambda: tab.view.visible_region().begin() < point < tab.view.visible_region().end()
        yield
        self.assertEqual(get_carets(tab.view), [(point, point)])
        self.assertEqual(get_text(tab.view), comparison["new"])
        self.assertTrue(tab.is_on_screen())
        self.assertEqual(self.window.active_view(), focused_view)
        tab.close_preview()
        yield lambda: is_in_front(self.user_view)
        self.assertEqual(self.window.active_view(), focused_view)


class Views(ContractCase):
    def test_a_panel_reports_whether_all_its_text_is_visible(self):
        panel = self.window.create_output_panel("echo_contract", unlisted=True)
        self.addCleanup(self.window.destroy_output_panel, "echo_contract")
        self.window.run_command("show_panel", {"panel": "output.echo_contract"})
        append_text(panel, "short\n")
        yield lambda: len(panel.visible_region()) == panel.size()
        show_text(panel, LONG_TEXT)
        yield lambda: 0 < len(panel.visible_region()) < panel.size()

    def test_a_syntax_is_found_by_a_file_name(self):
        self.assertEqual(sublime.find_syntax_for_file("a.py").path, "Packages/Python/Python.sublime-syntax")

    def test_async_callbacks_run_off_the_main_thread_and_can_list_files(self):
        view = yield from self.open_file(b"text")
        results = []

        def list_files():
            paths = [other.file_name() for window in sublime.windows() for other in window.views()]
            results.append((threading.get_ident(), paths))

        sublime.set_timeout_async(list_files)
        yield lambda: results
        self.assertNotEqual(results[0][0], threading.get_ident())
        self.assertIn(view.file_name(), results[0][1])
