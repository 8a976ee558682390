"""A pane's program runs as if tmux had started it, and none of its output is lost."""

import pytest
from harness.environment import wait_until


def wait_for_exit_status(tmux, name):
    def get_exit_status():
        # tmux can miss a pane's exit until another of its children exits, so `run-shell` starts one.
        return tmux.run_tmux("run-shell", "true", ";", "display", "-p", "-t", f"={name}:", "#{pane_dead_status}")

    return wait_until(get_exit_status)


@pytest.mark.parametrize("start", ["", "cat /dev/tty &"], ids=["alone", "with-a-child"])
def test_the_final_output_of_a_program_is_kept(tmux, start):
    for name in (f"w{number}" for number in range(20)):
        tmux.run_checked("new", "--session", name, "--dir", ".", "--cmd", f"{start} seq 5000; echo last words; exit 7")
        assert wait_for_exit_status(tmux, name) == "7"
        assert "last words" in tmux.capture_screen(name)


def test_a_program_that_leaves_the_terminal_open_still_ends(tmux):
    tmux.run_checked("new", "--session", "a", "--dir", ".", "--cmd", "trap '' HUP; cat /dev/tty & exit 7")
    assert wait_for_exit_status(tmux, "a") == "7"


def test_a_program_cannot_be_suspended_but_can_be_interrupted(tmux):
    tmux.create_session("a", "echo 'ready>'; exec sed s/question/answer/")
    tmux.run_checked("send", "--session", "a", "--keys", "C-z")
    tmux.send_line("a", "question")
    tmux.wait_for_pattern("a", "answer")
    tmux.run_checked("send", "--session", "a", "--keys", "C-c")
    assert wait_for_exit_status(tmux, "a") == "130"


def test_closing_a_pane_sends_sighup_to_its_shells_jobs(tmux, environment):
    environment.write_file("job", "trap 'touch $1; exit' HUP; echo $1-started; while :; do sleep 0.1; done")
    tmux.create_session("a", "exec env PS1='ready> ' bash --norc")
    tmux.send_line("a", "sh job behind & sh job front")
    tmux.wait_for_pattern("a", "behind-started")
    tmux.wait_for_pattern("a", "front-started")
    tmux.run_checked("kill", "--session", "a")
    wait_until(lambda: {"behind", "front"} <= set(environment.read_project_files()))


def test_the_script_runs_in_the_default_shell(tmux, environment):
    shell = environment.write_file("shell", '#!/bin/sh\necho "ready> $1 $2"')
    shell.chmod(0o755)
    tmux.create_session("a")
    tmux.run_tmux("set", "-g", "default-shell", str(shell))
    tmux.create_session("b", "echo --help;")
    assert "ready> -c echo --help;" in tmux.capture_screen("b")


def test_a_program_has_the_terminal_from_its_start(tmux):
    names = [f"w{number}" for number in range(20)]
    for name in names:
        tmux.run_checked("new", "--session", name, "--dir", ".", "--cmd", 'read -r word; echo "got $word"')
    for name in names:
        tmux.send_line(name, "this")
        tmux.wait_for_pattern(name, "got this")
