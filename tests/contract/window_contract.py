"""Settings, commands, timers, panels and layout."""

import threading
from functools import partial

import sublime
from contract_case import ContractCase, misuses_the_api
from echo.plugin import layout
from echo.plugin.dialog import DialogPanel
from echo.plugin.editing import edit_view, get_text
from echo.plugin.widgets import style_view

DIALOG = {
    "title": "Edit a",
    "sections": [{"id": 7, "text": "-\told\n+\tnew <b> &", "files": []}],
    "buttons": [{"verdict": "approve", "label": "Approve"}],
    "questions": [],
    "needs_tab": False,
}


class Settings(ContractCase):
    def test_values_are_copies_in_json(self):
        settings = self.create_view().settings()
        settings.update({"echo_contract": {"cells": (0, 1), "share": 0.5}})
        settings.get("echo_contract")["cells"].append(2)
        self.assertEqual(settings.get("echo_contract"), {"cells": [0, 1], "share": 0.5})
        settings.set("echo_contract", None)
        self.assertIsNone(settings.get("echo_contract"))

    def test_erasing_a_setting_restores_the_inherited_value(self):
        self.set_preference("tab_size", 7)
        settings = self.create_view().settings()
        settings.set("tab_size", 3)
        self.assertEqual(settings.get("tab_size"), 3)
        settings.erase("tab_size")
        yield lambda: settings.get("tab_size") == 7

    def test_the_syntaxes_load(self):
        for name in ("Chat", "Diff", "Prompt"):
            view = self.create_view("text")
            style_view(view, f"Echo {name}")
            yield partial(lambda view, scope: view.scope_name(0).split()[0] == scope, view, f"text.echo.{name.lower()}")
            self.assertIs(view.settings().get("translate_tabs_to_spaces"), False)


class Commands(ContractCase):
    def test_a_text_command_runs_synchronously_and_cannot_be_replayed(self):
        view = self.create_view()
        edits = []
        edit_view(view, edits.append)
        self.assertEqual(len(edits), 1)
        view.run_command("echo_edit")
        self.assertEqual(len(edits), 1)

    @misuses_the_api
    def test_an_unknown_command_raises_nothing(self):
        self.assertIsNone(self.create_view().run_command("echo_no_such_command"))
        self.assertIsNone(self.window.run_command("echo_no_such_command"))

    @misuses_the_api
    def test_a_disabled_command_raises_nothing(self):
        self.create_view()
        self.assertIsNone(self.window.run_command("echo_review_hunk", {"step": "next"}))

    @misuses_the_api
    def test_a_failing_command_raises_nothing_and_keeps_its_edits(self):
        view = self.create_view()

        def apply_change(edit):
            view.insert(edit, 0, "half")
            raise RuntimeError("This failure is part of a test.")

        edit_view(view, apply_change)
        self.assertEqual(get_text(view), "half")

    def test_callbacks_from_a_thread_run_in_order_on_the_main_thread(self):
        calls = []

        def record_call(number):
            calls.append((number, threading.get_ident()))

        def schedule_callbacks():
            for number in range(200):
                sublime.set_timeout(partial(record_call, number))

        threading.Thread(target=schedule_callbacks).start()
        yield lambda: len(calls) == 200
        self.assertEqual(calls, [(number, threading.get_ident()) for number in range(200)])


class Panels(ContractCase):
    def setUp(self):
        super().setUp()
        self.actions = []
        self.panel = DialogPanel(
            self.window,
            "echo_contract",
            lambda action: self.actions.append(action.to_message(1, 1)["params"]["action"]),
        )
        self.addCleanup(self.panel.destroy_panel)
        self.addCleanup(self.window.run_command, "hide_panel")
        self.window.run_command("hide_panel")

    def test_a_dialog_shows_beside_the_tabs_and_hides_when_answered(self):
        view = self.create_view()
        tabs = self.window.views()
        self.panel.set_dialog(DIALOG)
        self.assertTrue(self.panel.is_showing())
        output = self.window.find_output_panel("echo_contract")
        self.assertEqual(get_text(output), "-\told\n+\tnew <b> &")
        self.assertEqual(output.element(), "output:output")
        self.assertEqual(self.window.active_view(), view)
        self.assertEqual(self.window.views(), tabs)
        self.assertIs(view.element(), None)
        self.panel.handle_decision("approve", False)
        self.assertEqual(
            self.actions, [{"action": "decide", "ids": [7], "decision": "approve", "note": "", "rejected_files": []}]
        )
        self.panel.set_dialog(None)
        self.assertIsNone(self.window.active_panel())
        self.panel.destroy_panel()
        self.assertIsNone(self.window.find_output_panel("echo_contract"))

    def test_an_input_panel_replaces_the_dialog(self):
        self.panel.set_dialog(DIALOG)
        self.window.show_input_panel("Note:", "", None, None, None)
        self.panel.set_dialog(DIALOG)
        self.assertEqual(self.window.active_panel(), "input")
        self.panel.handle_decision("approve", False)
        self.assertIs(self.panel.is_showing(), True)
        self.assertEqual(self.actions, [])


class Layout(ContractCase):
    def test_the_column_is_added_once_and_removed_when_empty(self):
        original_layout = self.window.layout()
        self.addCleanup(self.window.set_layout, original_layout)
        groups = layout.add_column(self.window)
        self.assertEqual(layout.add_column(self.window), groups)
        self.assertEqual(groups[0], len(original_layout["cells"]))
        self.window.focus_group(groups[1])
        view = self.create_view()
        layout.remove_column_if_empty(self.window)
        self.assertEqual(self.window.get_view_index(view), (groups[1], 0))
        view.close()
        yield lambda: not view.is_valid()
        layout.remove_column_if_empty(self.window)
        self.assertEqual(self.window.layout(), original_layout)
