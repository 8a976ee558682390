"""Background jobs, and the lifetime and output of every command."""

import signal

import pytest
from harness.environment import wait_until
from harness.model import make_call_response, make_text_response
from harness.processes import list_sleep_processes

from features.history.helpers import run_chat_turn, run_checked

from .helpers import ToolSession, add_python, format_python_command, needs_sandbox, queue_commands

pytestmark = needs_sandbox

in_and_outside_the_sandbox = pytest.mark.parametrize("sandbox", [True, False])


def test_a_server_is_reachable_from_its_own_chat_only(any_user):
    add_python(any_user)
    server = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], 'up')\n"
    server += "while True: s.accept()"
    with ToolSession(any_user) as session, ToolSession(any_user) as other_session:
        job_id = session.start_job(format_python_command(server), r"\d+ up")
        port = session.call_tool("job", jobId=job_id, action="read")["result"]["output"].split()[0]
        client = format_python_command(f"import socket; socket.create_connection(('127.0.0.1', {port}))")
        assert session.call_tool("run", command=client)["result"]["exitCode"] == 0
        assert other_session.call_tool("run", command=client)["result"]["exitCode"] == 1
        assert "no job" in other_session.call_tool("job", jobId=job_id)["text"]
        assert session.call_tool("job", jobId=job_id, action="stop")["result"]["running"] is False
        assert session.call_tool("run", command=client)["result"]["exitCode"] == 1


def test_wait_ends_at_a_match_a_timeout_or_the_exit(environment):
    with ToolSession(environment) as session:
        script = "echo one; printf 'ready (1)'; until test -f go; do sleep 0.01; done; echo; echo two; exit 3"
        job_id = session.start_job(script, "ready (1)")
        answer = session.call_tool("job", jobId=job_id, action="wait", pattern="one", startLine=2, timeoutSeconds=0.1)
        assert answer["text"] == "running, no match\nready (1)\n[For later output, set startLine to 2.]\n"
        environment.write_file("go", "")
        result = session.call_tool("job", jobId=job_id, action="wait")["result"]
        assert (result["running"], result["exitCode"], result["output"]) == (False, 3, "one\nready (1)\ntwo\n")


def test_the_number_of_jobs_is_limited(environment):
    answers = environment.call_tools(*[("run", {"command": "sleep 600", "background": True})] * 9)
    assert [answer["ok"] for answer in answers] == [True] * 8 + [False]
    assert not list_sleep_processes(environment.project)


@in_and_outside_the_sandbox
def test_an_ampersand_is_told_how_to_start_a_job(environment, sandbox):
    assert "background: true" in environment.call_tool("run", command="sleep 600 &", sandbox=sandbox)["text"]
    assert environment.call_tool("run", command="true | true", sandbox=sandbox)["text"] == "exit 0\n"


@in_and_outside_the_sandbox
@pytest.mark.parametrize("background", [True, False])
def test_a_command_ends_when_the_sidecar_is_killed(environment, sandbox, background):
    with ToolSession(environment) as session:
        session.send_call("run", command="sleep 600 & nohup sleep 600; true", sandbox=sandbox, background=background)
        wait_until(lambda: len(list_sleep_processes(environment.project)) == 2)
        session.process.send_signal(signal.SIGKILL)
    wait_until(lambda: not list_sleep_processes(environment.project))


@in_and_outside_the_sandbox
def test_a_signal_and_a_timeout_are_reported_with_the_output(environment, sandbox):
    add_python(environment)
    assert "SIGKILL" in environment.call_tool("run", command="kill -9 $$", sandbox=sandbox)["text"]
    command = format_python_command("import time; print('started'); time.sleep(600)")
    result = environment.call_tool("run", command=command, timeoutSeconds=3, sandbox=sandbox)["result"]
    assert (result["timedOut"], result["output"]) == (True, "started\n")


def test_all_output_can_be_paged(environment):
    with ToolSession(environment) as session:
        long_line = session.call_tool("run", command="seq -s ' ' 2200")["result"]
        assert long_line["output"].split() == list(map(str, range(1, 2201))) and not long_line["truncated"]
        answer = session.call_tool("run", command="seq 30000; seq -s ' ' 30001 60000")
        assert "action read and startLine" in answer["text"] and len(answer["text"]) < 45_000
        output = ""
        page = {"truncated": True, "nextLine": 1}
        while page["truncated"]:
            page = session.call_tool("job", jobId=answer["result"]["jobId"], startLine=page["nextLine"])["result"]
            output += page["output"]
    assert output.split() == list(map(str, range(1, 60001)))


def test_output_is_decoded_as_a_file_is(environment):
    text = "错误：找不到指定的文件，请检查路径是否正确。\n"  # noqa: RUF001
    environment.write_file("a", text.encode("gbk"))
    assert environment.call_tool("run", command="echo é; cat a")["result"]["output"] == f"é\n{text}"


def test_a_job_is_shown_can_be_stopped_and_ends_with_its_chat(latest_codex_env, editor):
    run_checked(latest_codex_env, "permissions", "allow-sandboxed")
    queue_commands(latest_codex_env, "sleep 601", "sleep 602", "sleep 603", background=True)
    editor.start_chat()
    editor.run_turn("go", "Done.")
    assert "3 jobs running" in editor.status and "Running: sleep 601" in editor.get_phantom_text(editor.prompt)
    editor.run_palette_command("Stop Background Job")
    editor.select_item("sleep 602")
    editor.wait_until(
        lambda: "Background job-2 (sleep 602): stopped" in editor.transcript and "2 jobs" in editor.status
    )
    editor.click_link(editor.prompt, "Stop")
    editor.wait_until(lambda: "1 job running" in editor.status)
    editor.transcript_view.close()
    editor.wait_until(lambda: not list_sleep_processes(latest_codex_env.project))


def test_what_a_job_changes_during_a_turn_is_undone(latest_codex_env):
    latest_codex_env.write_file("a", "old\n")
    run_chat_turn(
        latest_codex_env,
        make_call_response("run", command="echo new > a; echo ready; sleep 600", background=True),
        make_call_response("job", jobId="job-1", action="wait", pattern="ready"),
    )
    run_checked(latest_codex_env, "undo")
    assert latest_codex_env.read_file("a") == "old\n"


def test_between_turns_only_protected_files_are_checked(latest_codex_env, editor):
    run_checked(latest_codex_env, "permissions", "allow-sandboxed")
    script = "until test -f mine; do sleep 0.01; done; echo steer > new; mv new AGENTS.md; sleep 600"
    queue_commands(latest_codex_env, script, background=True)
    editor.start_chat()
    editor.run_turn("go", "Done.")
    latest_codex_env.write_file("mine", "")
    editor.wait_until((latest_codex_env.project / "AGENTS.md").exists)
    latest_codex_env.model.queue_replies(make_text_response("Done."))
    editor.send_message("again")
    editor.wait_for_dialog("◆ Create AGENTS.md")
    editor.run_palette_command("Reject")
    editor.wait_for_turn_end("Done.", 1)
    request_text = latest_codex_env.model.last_request.text
    assert "<project_instructions" not in request_text and "jobs were stopped" in request_text
    assert "Changed" not in editor.transcript
