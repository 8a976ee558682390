"""`echo-sidecar tmux dispatch`: jobs, and the delivery of their reports."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import agents
from harness.environment import wait_until
from harness.model import make_text_response
from harness.tmux import BASH


def test_a_draft_runs_nothing_and_keeps_half_typed_text(tmux, environment):
    tmux.create_session("controller")
    tmux.run_checked("send", "--session", "controller", "--text", "touch typed")
    tmux.run_checked(
        "report", "--to", "controller", "--submit", "codex", "--text", "done\ntouch ran; $(touch ran) \x1b[201~\r"
    )
    tmux.wait_for_pattern("controller", "touch typed # done touch ran")
    assert environment.read_project_files() == {}
    tmux.send_line("controller", "")
    tmux.send_line("controller", "echo $((6 * 7))")
    tmux.wait_for_pattern("controller", "^42")
    assert list(environment.read_project_files()) == ["typed"]


@pytest.mark.parametrize(
    ("block", "release"),
    [(["copy-mode"], ["copy-mode", "-q"]), (["select-pane", "-d"], ["select-pane", "-e"])],
    ids=["copy-mode", "input-off"],
)
def test_a_report_waits_for_a_pane_that_takes_no_input(tmux, block, release):
    read_input = tmux.create_recorder("controller")
    tmux.run_tmux(*block)
    assert tmux.run_subcommand("report", "--to", "controller", "--text", "kept").returncode == 1
    assert tmux.run_checked("reports") == "waiting    kept\n"
    tmux.run_tmux(*release)
    assert tmux.run_checked("reports", "--deliver") == ""
    assert wait_until(read_input) == " # kept"


def test_input_is_not_copied_to_synchronised_panes(tmux):
    read_first = tmux.create_recorder("a")
    read_second = tmux.create_recorder("b")
    tmux.run_tmux("join-pane", "-s", "%1", "-t", "%0", ";", "set", "-w", "-t", "%0", "synchronize-panes", "on")
    tmux.run_checked("send", "--target", "%0", "--text", "first", "--keys", "Enter")
    tmux.run_checked("send", "--target", "%1", "--text", "second")
    wait_until(lambda: read_first().endswith("\r") and read_second().endswith("second"))
    assert read_first() == "first\r"
    assert read_second() == "second"


def test_a_report_is_not_delivered_to_a_reused_pane_id(tmux):
    tmux.create_session("controller")
    tmux.run_tmux("copy-mode")
    tmux.run_subcommand("report", "--to", "controller", "--text", "old")
    tmux.run_tmux("kill-server")
    wait_until(lambda: "no server" in tmux.run_program(["tmux", "-S", tmux.socket, "ls"]).stderr)
    tmux.create_session("controller")
    result = tmux.run_subcommand("reports", "--deliver")
    assert "no longer the one" in result.stderr
    assert result.stdout == "waiting    old\n"


@pytest.mark.parametrize(
    ("script", "task", "status", "report"),
    [
        ("echo broken; exit 7", "task", 1, "fail | details=It exited (7) before it got its task: broken"),
        (BASH, "exit 0", 0, "ok | details=It exited (0)"),
        (BASH, "exit 4", 1, "fail | details=It exited (4)"),
        (f"{BASH}; kill -9 $$", "exit", 1, "fail | details=It exited (137)"),
        (f"{BASH}; kill -9 $PPID", "exit", 1, "fail | details=It exited (signal"),
        (BASH, "tmux kill-session", 1, "fail | details=The pane %1 has closed."),
        (BASH, "echo $CODEX_TMUX_ECHO_DONE_MARKER", 0, "ok"),
        (BASH, "$CODEX_TMUX_ECHO_HOME/scripts/tmuxctl.sh report --text 好了", 0, "ok | details=好了"),
        (BASH, "sudo touch ran", 3, "blocked | details=The task was not started, because it uses sudo"),
    ],
)
def test_every_job_outcome_is_reported_once(tmux, script, task, status, report):
    read_input = tmux.create_recorder("controller")
    result = tmux.dispatch_task(task, "--cmd", script, "--worker", "w")
    assert result.returncode == status, result.stdout + result.stderr
    assert f" # ECHO-REPORT: from=w | result={report}" in wait_until(read_input)
    assert len(tmux.run_checked("reports", "--all").splitlines()) == 1


def test_a_worker_that_times_out_is_reported_and_left_running(tmux):
    tmux.create_session("controller")
    result = tmux.dispatch_task("cat", "--cmd", BASH, "--worker", "w", "--timeout", 0)
    assert result.returncode == 1
    assert "still running" in result.stdout
    assert "w:" in tmux.run_checked("list")


def test_a_draft_reaches_a_program_with_special_characters_in_its_name(tmux, environment):
    (environment.bin_directory / "a|b,c}").symlink_to(shutil.which("cat"))
    tmux.create_session("controller", "echo 'ready>'; exec 'a|b,c}'")
    wait_until(lambda: tmux.run_tmux("display", "-p", "#{pane_current_command}") == "a|b,c}")
    tmux.run_checked("report", "--to", "controller", "--text", "done")
    tmux.wait_for_pattern("controller", "# done")


@pytest.mark.parametrize("package", agents.PI_PACKAGES)
def test_pi_gets_its_task_when_it_has_loaded(tmux, environment, package):
    environment.use_agent(package).model.queue_replies(make_text_response("Counted\n\nTHE-END"))
    tmux.create_session("controller")
    result = tmux.dispatch_task("count", "--cmd", "pi --offline", "--done-marker", "THE-END")
    assert result.returncode == 0, result.stdout
    assert result.stdout.endswith("Counted\n"), result.stdout
    assert "Task: count" in environment.model.last_request.prompts[-1]


def test_pis_trust_dialog_is_reported_and_never_answered(tmux, environment):
    environment.use_agent("pi-new").write_file(".pi/settings.json", "{}")
    # The launcher prints a line first, because after any output a short pause could be mistaken for readiness.
    launcher = environment.write_file("tools/pi", "#!/bin/sh\necho Loading\nexec pi --offline")
    launcher.chmod(0o755)
    tmux.create_session("controller")
    result = tmux.dispatch_task("count", "--cmd", launcher, "--worker", "w", "--timeout", 5)
    assert result.returncode == 3, result.stdout
    assert "trust the folder" in result.stdout, result.stdout
    assert "Trust project folder" in tmux.capture_screen("w")


def test_send_mode_falls_back_to_a_draft_for_a_shell(tmux):
    read_input = tmux.create_recorder("controller")
    assert tmux.dispatch_task("exit 0", "--cmd", BASH, "--report-mode", "send").returncode == 0
    wait_until(lambda: "result=ok" in read_input())
    assert "result=blocked" in read_input()
    assert "\r" not in read_input()


def test_100_dispatches_give_100_reports_each_to_its_controller(tmux):
    read_input = [tmux.create_recorder(f"controller{number}") for number in range(4)]

    def dispatch_numbered_task(number):
        task = f"$CODEX_TMUX_ECHO_HOME/scripts/tmuxctl.sh report --text {number}; exit"
        return tmux.dispatch_task(task, "--cmd", BASH, controller=f"controller{number % 4}").returncode

    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(dispatch_numbered_task, range(100))) == [0] * 100
    wait_until(lambda: sum(read().count("details=") for read in read_input) >= 100)
    for index, read in enumerate(read_input):
        assert sorted(int(line.split("details=")[1]) for line in read().split(" # ")[1:]) == list(range(index, 100, 4))


def test_the_skills_script_dispatches_from_the_calling_pane(tmux, environment):
    tmux.run_checked("install-skill")
    skill = environment.codex_home / "skills" / "codex-tmux-echo"
    assert str(skill / "scripts") in (skill / "SKILL.md").read_text()
    tmux.create_session("controller")
    tmux.send_line("controller", f"{skill}/scripts/tmuxctl.sh whoami; {skill}/scripts/codex-tmux-echo --cmd sh exit 0")
    tmux.wait_for_pattern("controller", r"self_target=controller:0.0(?s:.*)# ECHO-REPORT: from=worker-\w+ \| result=ok")
