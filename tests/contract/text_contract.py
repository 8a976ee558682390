"""Text, edits and undo."""

import sublime
from contract_case import ContractCase, append_text, get_carets, misuses_the_api
from echo.plugin.editing import edit_read_only, edit_view, get_text, move_caret


class Text(ContractCase):
    def test_points_count_code_points(self):
        text = "a😀漢e\u0301\n𠆢\u2028b"
        view = self.create_view(text)
        self.assertEqual(view.size(), len(text))
        self.assertEqual(get_text(view), text)
        self.assertEqual(view.substr(sublime.Region(1, 3)), "😀漢")
        self.assertEqual(view.rowcol(len(text)), (1, 3))
        self.assertEqual(view.text_point(1, 1), 7)

    def test_insert_translates_tabs_and_returns_the_real_count(self):
        view = self.create_view()
        counts = []

        def apply_change(edit):
            view.settings().update({"translate_tabs_to_spaces": True, "tab_size": 4})
            counts.append(view.insert(edit, 0, "\tabcd\te"))

        edit_view(view, apply_change)
        self.assertEqual(get_text(view), "    abcd    e")
        self.assertEqual(counts, [13])

    def test_insert_neither_indents_nor_expands(self):
        view = self.create_view("    if x:")
        view.settings().set("auto_indent", True)
        append_text(view, "\n")
        append_text(view, "$1 ${0:y} (\n  z\n")
        self.assertEqual(get_text(view), "    if x:\n$1 ${0:y} (\n  z\n")

    @misuses_the_api
    def test_an_inserted_carriage_return_stays(self):
        self.assertEqual(get_text(self.create_view("a\r\nb")), "a\r\nb")

    @misuses_the_api
    def test_an_edit_to_a_read_only_view_is_ignored(self):
        view = self.create_view("old")
        view.set_read_only(True)
        version = view.change_count()
        append_text(view, "new")
        edit_view(view, lambda edit: view.erase(edit, sublime.Region(0, 1)))
        self.assertEqual(get_text(view), "old")
        self.assertEqual(view.change_count(), version)

    @misuses_the_api
    def test_an_edit_object_is_invalid_after_its_command_returns(self):
        view = self.create_view()
        edits = []
        edit_view(view, edits.append)
        with self.assertRaises(ValueError):
            view.insert(edits[0], 0, "late")

    def test_the_change_count_rises_with_edits_and_undo_and_nothing_else(self):
        view = self.create_view("a")
        initial_version = view.change_count()
        move_caret(view, 0)
        view.settings().set("translate_tabs_to_spaces", False)
        self.assertEqual(view.change_count(), initial_version)
        self.assertEqual(get_carets(view), [(0, 0)])
        append_text(view, "b")
        edited_version = view.change_count()
        view.run_command("undo")
        self.assertTrue(initial_version < edited_version < view.change_count())

    def test_each_edit_is_one_undo_step(self):
        view = self.create_view("one")

        def apply_change(edit):
            view.erase(edit, sublime.Region(0, 1))
            view.insert(edit, 0, "O")
            view.insert(edit, 3, " two")

        edit_view(view, apply_change)
        append_text(view, " three")
        view.run_command("undo")
        self.assertEqual(get_text(view), "One two")
        view.run_command("undo")
        self.assertEqual(get_text(view), "one")

    def test_echos_own_views_keep_no_undo_history(self):
        view = self.create_view()
        edit_read_only(view, lambda edit: view.insert(edit, 0, "streamed"))
        self.assertTrue(view.is_read_only())
        view.set_read_only(False)
        view.run_command("undo")
        self.assertEqual(get_text(view), "streamed")

    def test_a_fold_survives_insertions_around_it(self):
        view = self.create_view("title\nbody\nend\n")
        view.fold([sublime.Region(5, 10)])
        append_text(view, "more\n")
        edit_view(view, lambda edit: view.insert(edit, 0, "earlier\n"))
        self.assertEqual([view.substr(region) for region in view.folded_regions()], ["\nbody"])
