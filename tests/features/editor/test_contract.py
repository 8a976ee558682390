"""Runs tests/contract in the headless editor, as UnitTesting runs it in Sublime Text."""

import ast
import importlib
import inspect
import json
import sys
import types
import unittest
from unittest import mock

import pytest
from harness.agents import REPOSITORY

OPTIONS = json.loads((REPOSITORY / "unittesting.json").read_text())
CONTRACT_DIRECTORY = REPOSITORY / OPTIONS["tests_dir"]
# Find the tests by parsing: the files import the plugin, which is importable only after an editor has loaded it.
TEST_NAMES = [
    f"{path.stem}.{case.name}.{test.name}"
    for path in sorted(CONTRACT_DIRECTORY.glob(OPTIONS["pattern"]))
    for case in ast.parse(path.read_text("utf-8")).body
    if isinstance(case, ast.ClassDef)
    for test in case.body
    if isinstance(test, ast.FunctionDef) and test.name.startswith("test")
]


@pytest.fixture
def load_module(editor, monkeypatch):
    monkeypatch.syspath_prepend(CONTRACT_DIRECTORY)
    monkeypatch.setitem(sys.modules, "unittesting", types.SimpleNamespace(DeferrableTestCase=unittest.TestCase))
    yield importlib.import_module
    for path in CONTRACT_DIRECTORY.glob("*.py"):
        sys.modules.pop(path.stem, None)


def run_step(editor, step):
    """Runs `step`, which may yield a condition to wait for, or None to let queued callbacks run."""
    outcome = step()
    for condition in outcome if inspect.isgenerator(outcome) else []:
        editor.drain_event_queue()
        if condition is not None:
            editor.wait_until(condition)


@pytest.mark.parametrize("name", TEST_NAMES)
def test_contract(editor, load_module, name):
    module, case_name, test_name = name.split(".")
    case = getattr(load_module(module), case_name)(test_name)
    test = getattr(case, test_name)
    try:
        run_step(editor, case.setUp)
        if hasattr(test, "misuses_the_api"):
            with mock.patch.object(editor, "raise_recorded_error"):
                run_step(editor, test)
            assert editor.app.errors, f"the headless editor recorded no API misuse in {name}"
            editor.app.errors.clear()
        else:
            run_step(editor, test)
        run_step(editor, case.tearDown)
    finally:
        is_clean = case.doCleanups()
    assert is_clean
    editor.drain_event_queue()
