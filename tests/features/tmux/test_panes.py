"""`echo-sidecar tmux`: creating panes, sending text and waiting for output."""

import os
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.environment import SIDECAR, wait_until


def test_the_selftest_passes(tmux):
    assert tmux.run_checked("selftest") == "The self-test passed.\n"


def test_run_drives_a_repl_and_ignores_the_echo_of_its_prompt(tmux):
    common_arguments = [
        "run",
        "--session",
        "py",
        "--workdir",
        ".",
        "--cmd",
        f"{sys.executable} -q",
        "--ready-pattern",
        ">>>",
    ]
    tmux.run_checked(*common_arguments, "--prompt", "6 * 7", "--wait-pattern", "^42")
    result = tmux.run_subcommand(*common_arguments, "--prompt", "done = 1", "--wait-pattern", "done", "--timeout", 1)
    assert result.returncode == 1
    assert "did not show" in result.stderr


def test_wait_matches_across_wrapped_lines(tmux):
    tmux.create_session("a")
    tmux.send_line("a", "printf 'x%.0s' $(seq 198); echo MARK$((1+1))")
    tmux.wait_for_pattern("a", "x{198}MARK2")


def test_wait_with_count_increase_ignores_existing_matches(tmux):
    tmux.create_session("a")
    tmux.send_line("a", "echo MARK$((1+1))")
    tmux.wait_for_pattern("a", "MARK2")
    result = tmux.run_subcommand(
        "wait", "--session", "a", "--pattern", "MARK2", "--count-increase", 1, "--timeout", 1, "--quiet"
    )
    assert result.returncode == 1
    assert result.stderr == ""


def test_concurrent_waits_and_commands_do_not_crash_the_server(tmux):
    def wait_for_timeout():
        return tmux.run_subcommand("wait", "--session", "a", "--pattern", "never", "--timeout", 1, "--quiet").stderr

    tmux.create_session("a")
    with ThreadPoolExecutor(60) as pool:
        futures = []
        for _ in range(60):
            futures.append(pool.submit(wait_for_timeout))
            tmux.run_checked("new", "--session", "b", "--dir", ".", "--cmd", "cat", "--kill-existing")
    assert {future.result() for future in futures} == {""}
    assert "ready>" in tmux.capture_screen("a")


@pytest.mark.parametrize("target", ["worker-1", "work*", "window", "%999", ""])
def test_targets_match_exactly(tmux, target):
    read_input = tmux.create_recorder("worker-12")
    tmux.run_tmux("rename-window", "window")
    assert tmux.run_subcommand("send", "--target", target, "--text", "wrong").returncode == (1 if target else 2)
    tmux.run_checked("kill", "--session", "worker-1")
    tmux.run_checked("send", "--target", "worker-12:window.0", "--text", "right")
    assert wait_until(read_input) == "right"


def test_an_ambiguous_target_is_refused(tmux):
    tmux.create_session("a")
    tmux.run_tmux("rename-window", "twin", ";", "new-window", "-n", "twin")
    assert "ambiguous" in tmux.run_subcommand("send", "--target", "a:twin", "--text", "x").stderr


@pytest.mark.parametrize(
    "text",
    ["-n", "a;", ";", "Enter", "#{pid} #(touch ran)", "中文\t😀\nb", "x" * 1_000_000],
    ids=lambda text: ascii(text[:9]),
)
def test_text_arrives_exactly(tmux, text):
    read_input = tmux.create_recorder("a")
    tmux.run_checked("send", "--session", "a", "--text", "-", "--keys", "Tab", input=text, LANG="C")
    wait_until(lambda: len(read_input()) > len(text))
    assert read_input() == text + "\t"


def test_directories_and_variables_are_literal_in_any_locale(tmux, environment):
    directory = environment.write_file("#(touch ran)#S中/file", "").parent
    tmux.create_session("first")
    script = 'echo "$PWD|$VALUE|"; cat'
    tmux.run_checked("new", "--session", "a", "--dir", directory, "--cmd", script, "--env", "VALUE=$HOME #{pid};")
    tmux.wait_for_pattern("a", r"\|.*\|")
    assert f"{directory}|$HOME #{{pid}};|" in tmux.run_checked("capture", "--session", "a", LANG="C")
    assert list(environment.directory.rglob("ran")) == []


def test_relative_paths_resolve_against_the_callers_directory(tmux, environment):
    other_directory = environment.write_file("elsewhere/file", "").parent
    new_command = [SIDECAR, "tmux", "new", "--cmd", 'echo "$PWD|"; cat', "--session"]
    first_command = [
        "sh",
        "-c",
        f'cd {tmux.socket_directory} && exec "$@"',
        "sh",
        *new_command,
        "first",
        "--dir",
        other_directory,
    ]
    assert tmux.run_program(first_command, CODEX_TMUX_ECHO_SOCKET="socket").returncode == 0
    assert tmux.run_program([*new_command, "second", "--dir", "."]).returncode == 0
    tmux.wait_for_pattern("second", r"\|")
    assert tmux.capture_screen("second").strip() == f"{environment.project}|"
    assert len(tmux.run_checked("list").splitlines()) == 2


@pytest.mark.parametrize(
    ("arguments", "status", "expected_error"),
    [
        (["new", "--session", "a.b", "--dir", ".", "--cmd", "sh"], 2, "letters, digits"),
        (["new", "--session", "a;", "--dir", ".", "--cmd", "sh"], 2, "letters, digits"),
        (["new", "--dir", "missing", "--cmd", "sh"], 1, "not a folder"),
        (["wait", "--pattern", "("], 2, "--pattern"),
        (["send", "--keys", "F1"], 2, "expected one of"),
        (["send", "--session", "a", "--text", "a\x1b[201~"], 2, "control character"),
        (["report", "--text", "x"], 2, "no controller"),
        (["report", "--text", "x", "--keys", "Enter"], 2, "name the target"),
        (["dispatch", "task"], 1, "no controller"),
    ],
)
def test_invalid_arguments_are_reported(tmux, arguments, status, expected_error):
    tmux.create_session("a")
    result = tmux.run_subcommand(*arguments)
    assert result.returncode == status, result.stderr
    assert expected_error in result.stderr, result.stderr
    assert tmux.run_tmux("list-sessions", "-F", "#S") == "a"


def test_the_socket_directory_is_private(tmux):
    directory = f"{tmux.socket_directory}/shared"
    tmux.run_program([SIDECAR, "tmux", "list"], CODEX_TMUX_ECHO_SOCKET="", CODEX_TMUX_ECHO_SOCKET_DIR=directory)
    assert stat.S_IMODE(os.stat(directory).st_mode) == 0o700


def test_an_overlong_socket_path_is_reported(tmux):
    result = tmux.run_program([SIDECAR, "tmux", "--socket", f"{tmux.socket_directory}/{'x' * 108}", "list"])
    assert "shorter" in result.stderr


def test_a_missing_tmux_is_reported_in_the_terminal(tmux, environment):
    result = tmux.run_subcommand("list", PATH=str(environment.home), SHELL="/bin/false")
    assert result.returncode == 1
    assert "tmux is not installed" in result.stderr


@pytest.fixture
def path_without_tmux(latest_codex_env):
    (latest_codex_env.bin_directory / "ps").symlink_to(shutil.which("ps"))
    latest_codex_env.variables.update(PATH=str(latest_codex_env.bin_directory), SHELL="/bin/false")


def test_a_missing_tmux_is_reported_in_the_editor(path_without_tmux, editor):
    editor.run_palette_command("tmux Workers")
    editor.wait_until(lambda: editor.transcript.count("tmux is not installed") == 1)
    editor.run_palette_command("Dispatch to tmux")
    editor.answer_input_panel("count")
    editor.wait_until(lambda: editor.transcript.count("tmux is not installed") == 2)
