"""The real Codex terminal interface as worker and as controller."""

from pathlib import Path

import pytest
from harness import agents
from harness.environment import SIDECAR, wait_until
from harness.model import HttpError, make_function_call_response, make_text_response

ESCALATE = {"sandbox_permissions": "require_escalated", "justification": "It needs to."}


@pytest.fixture
def use_codex_with_reply(tmux, environment):
    """Returns a function that installs Codex and makes the model answer each request with `make_reply(request)`.

    Codex's requests for a thread title get a fixed reply instead.
    """

    def configure_codex(make_reply, **options):
        def generate_events(request):
            response = make_text_response("Title") if is_title_request(request) else make_reply(request)
            return response(request)

        tmux.use_codex(**options)
        environment.model.fallback_reply = generate_events

    return configure_codex


def is_title_request(request):
    return "exec_command" not in request.tool_names or "format" in request.body.get("text", {})


def get_last_prompts(environment):
    return [request.prompts[-1] for request in environment.model.requests if not is_title_request(request)]


def test_a_worker_gets_its_task_once_and_a_controller_gets_the_report(tmux, environment, use_codex_with_reply):
    use_codex_with_reply(lambda request: make_text_response("All 好" if "Task:" in request.prompts[-1] else "Noted"))
    tmux.start_codex("controller")
    task = "!touch ran\n\t中文 😀 $im"
    result = tmux.dispatch_task(task, "--worker", "w")
    assert result.returncode == 0, result.stderr
    assert result.stdout == "ECHO-REPORT: from=w | result=ok | details=All 好\n", result.stderr
    tmux.wait_for_pattern("controller", "Noted")
    task_prompt, report_prompt = get_last_prompts(environment)
    assert task_prompt.endswith(f"Task: {task}")
    assert report_prompt == result.stdout.strip()
    assert environment.read_project_files() == {}


def test_a_controller_dispatches_by_itself(tmux, environment, use_codex_with_reply):
    def make_reply(request):
        if request.prompts[-1] != "Delegate" or request.results:
            return make_text_response("Finished" if "Task:" in request.prompts[-1] else "Noted")
        return make_function_call_response(
            "exec_command", {"cmd": f"{SIDECAR} tmux dispatch --detach --worker w count", **ESCALATE}
        )

    use_codex_with_reply(make_reply)
    # Codex runs commands in a login shell, which resets the PATH. That shell must still find the same tmux binary as
    # the server.
    environment.install_agent("codex-new", environment.home / ".local" / "bin")
    (environment.home / ".profile").write_text(f"PATH={tmux.socket_directory}:$PATH")
    Path(tmux.socket_directory, "tmux").symlink_to(environment.bin_directory / "tmux")
    tmux.start_codex("controller")
    tmux.send_line("controller", "Delegate")
    tmux.wait_for_pattern("controller", "Would you like to run")
    tmux.run_checked("send", "--session", "controller", "--keys", "Enter")
    wait_until(lambda: "ECHO-REPORT: from=w | result=ok | details=Finished" in get_last_prompts(environment))


def test_an_approval_is_reported_and_never_answered(tmux, environment, use_codex_with_reply):
    use_codex_with_reply(lambda _: make_function_call_response("exec_command", {"cmd": "touch ran", **ESCALATE}))
    tmux.create_session("controller")
    result = tmux.dispatch_task("work", "--worker", "w")
    assert result.returncode == 3, result.stdout
    assert "waits for an approval" in result.stdout, result.stdout
    assert tmux.run_subcommand("report", "--to", "w", "--submit", "codex", "--text", "yes").returncode == 1
    assert "Would you like to run" in tmux.capture_screen("w")
    assert environment.read_project_files() == {}


def test_a_codex_behind_a_shell_has_its_approval_reported_and_gets_no_message(
    tmux, environment, use_codex_with_reply, editor
):
    use_codex_with_reply(lambda _: make_function_call_response("exec_command", {"cmd": "touch ran", **ESCALATE}))
    tmux.create_session("controller")
    result = tmux.dispatch_task(
        "work", "--worker", "w", "--cmd", "sh -c 'codex --no-alt-screen --no-daemon'", "--timeout", 20
    )
    assert result.returncode == 3, result.stdout
    assert "waits for an approval" in result.stdout, result.stdout
    editor.run_palette_command("tmux Workers")
    editor.select_item("w")
    editor.select_item("Message")
    editor.answer_input_panel("go on")
    editor.wait_until(lambda: "cannot take a message now" in editor.transcript)
    assert "Would you like to run" in tmux.capture_screen("w")
    assert environment.read_project_files() == {}


def test_codex_is_recognised_in_a_command_with_variables_and_quoting(tmux, environment, use_codex_with_reply):
    use_codex_with_reply(lambda _: make_text_response("Counted"))
    (environment.home / "my tools").mkdir()
    (environment.home / "my tools" / "codex").symlink_to(agents.find_bundled_program("codex-new", "codex"))
    tmux.create_session("controller")
    result = tmux.dispatch_task("count", "--worker", "w", "--cmd", "A='b c' ~/'my tools'/codex --no-alt-screen")
    assert result.returncode == 0, result.stderr
    assert result.stdout == "ECHO-REPORT: from=w | result=ok | details=Counted\n", result.stderr
    assert "--no-daemon" in tmux.run_tmux("display", "-p", "-t", "=w:", "#{pane_start_command}")


def test_the_only_attached_codex_is_the_controller(tmux, environment, use_codex_with_reply):
    def dispatch_exit():
        return tmux.run_subcommand("dispatch", "--cmd", "sh", "--worker", "w", "exit 0")

    use_codex_with_reply(lambda _: make_text_response("Noted"))
    tmux.start_codex("seen")
    tmux.start_codex("unseen")
    tmux.create_session("shell")
    tmux.run_tmux("new-session", "-d", "-s", "twin", "-t", "=seen")
    tmux.attach_client("shell")
    tmux.attach_client("unseen", "-C", flags="ignore-size")
    assert "no controller" in dispatch_exit().stderr
    tmux.attach_client("seen")
    tmux.attach_client("twin")
    assert dispatch_exit().returncode == 0
    tmux.wait_for_pattern("seen", "Noted")
    assert "ECHO-REPORT" not in tmux.capture_screen("unseen")
    tmux.attach_client("unseen", "-C")
    assert "Several attached panes" in dispatch_exit().stderr


def test_without_attached_clients_the_scheduler_is_the_controller(tmux, use_codex_with_reply):
    use_codex_with_reply(lambda _: make_text_response("Noted"))
    tmux.start_codex("scheduler")
    tmux.run_checked("dispatch", "--cmd", "sh", "exit 0")
    tmux.wait_for_pattern("scheduler", "Noted")


def test_a_trust_dialog_is_reported_and_never_answered(tmux, environment, use_codex_with_reply):
    use_codex_with_reply(lambda _: make_text_response("Wrong"), is_trusted=False)
    environment.run_git("init")
    tmux.create_session("controller")
    result = tmux.dispatch_task("work")
    assert result.returncode == 3, result.stdout
    assert "trust the folder" in result.stdout, result.stdout
    assert environment.model.requests == []
    assert "trusted" not in (environment.codex_home / "config.toml").read_text()


def test_a_failed_login_is_reported(tmux, environment):
    tmux.use_codex()
    environment.model.fallback_reply = HttpError(401, "expired")
    tmux.create_session("controller")
    result = tmux.dispatch_task("work")
    assert result.returncode == 1, result.stdout
    assert "401" in result.stdout, result.stdout


def test_half_typed_text_is_neither_erased_nor_sent(tmux, environment, use_codex_with_reply):
    use_codex_with_reply(lambda _: make_text_response("Noted"))
    tmux.start_codex("controller")
    tmux.run_checked("send", "--session", "controller", "--text", "my draft")
    tmux.wait_for_pattern("controller", "my draft")
    result = tmux.run_subcommand("report", "--to", "controller", "--submit", "codex", "--text", "!touch ran")
    assert result.returncode == 1
    tmux.run_checked("send", "--session", "controller", "--keys", "Enter")
    tmux.wait_for_pattern("controller", "Noted")
    wait_until(lambda: not tmux.run_checked("reports", "--deliver") and len(get_last_prompts(environment)) == 2)
    assert get_last_prompts(environment) == ["my draft", "!touch ran"]
    assert environment.read_project_files() == {}


def test_a_huge_task_is_refused(tmux, use_codex_with_reply):
    use_codex_with_reply(lambda _: make_text_response("Wrong"))
    tmux.create_session("controller")
    result = tmux.dispatch_task("word " * 200_000)
    assert result.returncode == 1, result.stdout + result.stderr
    assert "Put the rest in a file" in result.stderr, result.stdout + result.stderr


def test_the_editor_dispatches_and_controls_a_worker(tmux, latest_codex_env, use_codex_with_reply, editor):
    use_codex_with_reply(lambda request: make_text_response("Counted" if "Task:" in request.text else "Noted"))
    editor.select_region(editor.open_file(latest_codex_env.write_file("a.txt", "one two")), 4, 7)
    editor.run_palette_command("Dispatch to tmux")
    editor.answer_input_panel("count")
    editor.wait_until(lambda: "result=ok | details=Counted" in editor.transcript)
    assert get_last_prompts(latest_codex_env)[0].endswith("count\n\nThe user's selection in a.txt:\ntwo")
    editor.run_palette_command("Pass Report to Agent")
    editor.wait_until(
        lambda: any("passes on these reports" in request.text for request in latest_codex_env.model.requests)
    )

    def run_worker_action(action):
        editor.run_palette_command("tmux Workers")
        editor.select_item("worker-")
        editor.select_item(action)

    run_worker_action("Message")
    editor.answer_input_panel("again")
    editor.wait_until(lambda: "again" in get_last_prompts(latest_codex_env))
    run_worker_action("Watch")
    editor.wait_until(lambda: "Counted" in editor.get_text(editor.window.active_view()))
    run_worker_action("End")
    editor.wait_until(lambda: tmux.run_checked("list") == "")


def test_the_shell_of_a_suspended_codex_gets_only_a_draft(tmux, environment, use_codex_with_reply):
    use_codex_with_reply(lambda _: make_text_response("Wrong"))
    tmux.create_session("controller")
    tmux.send_line("controller", "codex --no-alt-screen --no-daemon")
    tmux.wait_for_pattern("controller", r"m1 .*·")
    tmux.run_checked("send", "--session", "controller", "--keys", "C-z")
    tmux.wait_for_pattern("controller", r"Stopped(?s:.*)ready>")
    tmux.run_checked("report", "--to", "controller", "--submit", "codex", "--text", "touch ran")
    tmux.wait_for_pattern("controller", r"ready> +# touch ran")
    assert environment.read_project_files() == {}
