"""Diagnostics from LSP and SublimeLinter."""

import threading

import pytest
from harness.model import make_call_response, make_text_response
from headless import sublime
from headless.packages import LanguageServer, install_linter, install_lsp, make_lsp_diagnostic

from features.editor.helpers import create_edit, queue_changes


def check_text(text):
    diagnostics = []
    for row, line in enumerate(text.splitlines()):
        if "bad" in line:
            diagnostics.append(make_lsp_diagnostic(row, {"value": f"{line} is undefined"}, source="checker", code=7))
        if "odd" in line:
            diagnostics.append(make_lsp_diagnostic(row, "odd", severity=2))
        diagnostics.append(make_lsp_diagnostic(row, "a hint", severity=4))
    return diagnostics


def call_diagnostics(environment, editor, **arguments):
    environment.model.queue_replies(make_call_response("diagnostics", **arguments), make_text_response("Done."))
    editor.run_turn("check", "Done.")
    return environment.model.last_request.results[-1]


@pytest.mark.parametrize("has_dict_storage", [False, True])
def test_the_tool_reads_both_forms_of_lsps_storage(latest_codex_env, editor, monkeypatch, has_dict_storage):
    editor.open_file(latest_codex_env.write_file("my a.py", "odd\nbad\n"))
    editor.open_file(latest_codex_env.write_file("clean.py", ""))
    latest_codex_env.write_file("closed.py", "bad\n")
    install_lsp(monkeypatch, LanguageServer(check_text, has_dict_storage))
    editor.start_chat()
    assert call_diagnostics(latest_codex_env, editor) == (
        "root-1:my a.py:2 error: bad is undefined (checker 7)\nroot-1:my a.py:1 warning: odd\n"
    )
    assert call_diagnostics(latest_codex_env, editor, path="clean.py").startswith("No problems in 1 open file")
    assert call_diagnostics(latest_codex_env, editor, path="closed.py").startswith("No server or linter has this file")


def test_denied_files_local_paths_and_credentials_are_left_out(latest_codex_env, editor, monkeypatch):
    project = latest_codex_env.project
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    error = {"line": 4, "error_type": "error", "msg": f"{project}/b.py has {token}", "linter": "lint", "code": "E1"}
    paths = [latest_codex_env.write_file("a.py", ""), latest_codex_env.write_file(".env", ""), project.parent / "x.py"]
    install_linter(monkeypatch, {str(path): [error] for path in paths})
    editor.start_chat()
    (line,) = call_diagnostics(latest_codex_env, editor).splitlines()
    assert line.startswith("root-1:a.py:5 error: root-1:b.py has [REDACTED:")


def test_the_tool_says_if_there_is_no_package_or_it_fails(latest_codex_env, editor, monkeypatch):
    editor.start_chat()
    assert "neither the LSP nor the SublimeLinter" in call_diagnostics(latest_codex_env, editor)
    install_lsp(monkeypatch, session=None)
    assert "neither the LSP nor the SublimeLinter" in call_diagnostics(latest_codex_env, editor)
    assert latest_codex_env.call_tool("diagnostics")["result"]["diagnostics"] == []


def test_a_blocked_async_thread_does_not_block_the_turn(latest_codex_env, editor):
    is_released = threading.Event()
    sublime.set_timeout_async(is_released.wait)
    editor.start_chat()
    assert "did not answer in time" in call_diagnostics(latest_codex_env, editor)
    is_released.set()


def test_an_edit_reports_only_the_errors_that_it_added(latest_codex_env, editor, monkeypatch):
    editor.open_file(latest_codex_env.write_file("a.py", "first\nbad_old\n"))
    install_lsp(monkeypatch, LanguageServer(check_text, has_dict_storage=False))
    queue_changes(latest_codex_env, create_edit("a.py", ("first", "odd\nbad_new\nfirst")))
    editor.start_chat()
    editor.send_message("go")
    editor.approve_dialog()
    editor.wait_for_turn_end("Changed 1 file")
    assert latest_codex_env.model.last_request.results[-1].endswith(
        "[The editor reports new errors:]\nroot-1:a.py:2 error: bad_new is undefined (checker 7)\n"
    )


def test_fix_problems_sends_the_diagnostics_and_a_failed_build(latest_codex_env, editor, monkeypatch):
    editor.open_file(latest_codex_env.write_file("a.py", "bad\n"))
    build_panel = editor.window.create_output_panel("exec")
    editor.type_text("fine\n[Finished in 10ms]", build_panel)
    editor.run_palette_command("Fix Problems")
    editor.wait_until(lambda: "No build has failed either" in editor.transcript)

    install_lsp(monkeypatch, LanguageServer(check_text, has_dict_storage=False))
    editor.clear_view(build_panel)
    failure = f"{latest_codex_env.project}/a.py:1: broken\n[Finished in 10ms with exit code 1]\n[path: /private/bin]"
    editor.type_text(failure, build_panel)
    editor.type_text("my draft", editor.prompt)
    latest_codex_env.model.queue_replies(make_text_response("Fixed."))
    editor.run_palette_command("Fix Problems")
    editor.wait_for_turn_end("Fixed.")
    prompt = latest_codex_env.model.last_request.prompts[-1]
    assert "root-1:a.py:1 error: bad is undefined" in prompt
    assert "root-1:a.py:1: broken" in prompt
    assert "/private/bin" not in prompt
    assert "❯ Fix these problems.\n  [1 problem]\n  [build output]" in editor.transcript
    assert editor.get_text(editor.prompt) == "my draft"
