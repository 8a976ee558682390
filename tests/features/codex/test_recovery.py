"""Recovery from a lost connection, a killed server and a killed sidecar, with nothing applied or sent twice."""

import itertools
import os
import signal
import threading

import pytest
from harness.environment import compute_sha256, wait_until
from harness.model import make_call_response, make_edit_response, make_reasoning_response, make_text_response

WRITE_ARGUMENTS = {
    "path": "a.txt",
    "expectedSha256": compute_sha256("n\n"),
    "replacements": [{"old": "n", "new": "n+"}],
}


def match_method(name):
    return lambda _sender, message: message.get("method") == name


def is_tool_result(sender, message):
    return sender == "client" and "contentItems" in message.get("result", {})


@pytest.mark.parametrize("fault", ["cut", "cut after"])
def test_a_turn_survives_a_disconnect_at_any_message(codex, make_proxy, fault):
    proxy = make_proxy()
    expected = (
        "Looking.\n✓ read a.txt · lines 1-1 of 1\n◆ Edit a.txt\n@@ -1,1 +1,1 @@\n-n\n+n+\n✓ write a.txt · +1 −1\n"
    )
    expected += "One two three.\n◆ Changed 1 file:\n  a.txt:1  +1 −1\n"
    for message_index in itertools.count():
        codex.write_file("a.txt", "n\n")
        codex.model.requests.clear()
        codex.model.queue_replies(
            [make_reasoning_response("Looking."), make_call_response("read", path="a.txt")],
            make_edit_response("a.txt", "n", "n+"),
            make_text_response("One ", "two ", "three."),
        )
        counter = itertools.count()
        fault_triggered = proxy.schedule_fault(fault, lambda _sender, _message: next(counter) == message_index)  # noqa: B023
        result = codex.run_sidecar("chat", "--approve", "edits", "go")
        failure_context = f"at message {message_index}: {result.stderr}"
        assert result.returncode == 0, failure_context
        assert result.stderr == "", failure_context
        assert result.stdout == expected, failure_context
        assert codex.read_file("a.txt") == "n+\n", failure_context
        assert len(codex.model.requests) == 3, failure_context
        assert codex.model.last_request.prompts == ["go"], failure_context
        if not fault_triggered.is_set():
            assert message_index > 25
            return


@pytest.mark.parametrize("fault", ["cut", "stall", "half-close"])
def test_a_write_is_applied_once_if_the_connection_fails_before_its_result(codex, make_proxy, editor, fault):
    codex.write_file("a.txt", "n\n")
    codex.set_server(ping_interval_seconds=0.5)
    fault_triggered = make_proxy().schedule_fault(fault, is_tool_result)
    codex.model.queue_replies(make_call_response("write", **WRITE_ARGUMENTS), make_text_response("Done."))
    editor.start_chat()
    editor.send_message("go")
    editor.type_text("a draft")
    editor.approve_dialog()
    editor.wait_for_turn_end("Done.")
    assert fault_triggered.is_set()
    assert codex.model.last_request.results[0].startswith("Edited")
    assert codex.read_file("a.txt") == "n+\n"
    assert editor.get_text(editor.prompt) == "a draft"
    assert editor.transcript.count("⚠") == 0


@pytest.mark.parametrize("fault", ["cut", "cut after", "stall"])
def test_a_later_prompt_is_sent_exactly_once(codex, make_proxy, editor, fault):
    codex.set_server(request_timeout_seconds=3)
    proxy = make_proxy()
    codex.model.queue_replies(make_text_response("One."), make_text_response("Two."))
    editor.start_chat()
    editor.run_turn("first", "One.")
    proxy.schedule_fault(fault, match_method("turn/start"))
    editor.run_turn("second", "Two.")
    assert codex.model.last_request.prompts == ["first", "second"]
    assert editor.transcript == "❯ first\n\nOne.\n\n❯ second\n\nTwo."


def test_a_message_sent_just_as_the_turn_ends_is_sent_once(codex, make_proxy, editor):
    proxy = make_proxy()
    barrier = codex.model.create_barrier()
    proxy.schedule_fault(lambda _message: barrier(), match_method("turn/completed"))
    codex.model.queue_replies(make_text_response("One."), make_text_response("Two."))
    editor.start_chat()
    editor.send_message("first")
    editor.wait_until(barrier.reached.is_set)
    editor.send_message("late")
    editor.wait_until(lambda: "Steering: late" in editor.get_phantom_text(editor.prompt))
    barrier.open()
    editor.wait_for_turn_end("Two.")
    assert proxy.get_sent_messages("turn/steer")
    assert codex.model.last_request.prompts == ["first", "late"]
    assert editor.transcript == "❯ first\n\nOne.\n\n❯ late\n\nTwo."


@pytest.mark.parametrize("reconnect_trigger", ["Reconnect", "message"])
def test_an_approval_is_not_duplicated_by_a_long_outage(codex, make_proxy, editor, reconnect_trigger):
    codex.write_file("a.txt", "n\n")
    codex.set_server(reconnect_max_attempts=2)
    proxy = make_proxy()
    codex.model.queue_replies(make_call_response("write", **WRITE_ARGUMENTS), make_text_response("Done."))
    codex.model.fallback_reply = make_text_response("Still here.")
    editor.start_chat()
    editor.send_message("go")
    dialog_text = editor.wait_for_dialog()
    proxy.is_refusing = True
    proxy.drop_connections()
    editor.wait_until(lambda: "try again" in editor.transcript)
    assert len(proxy.handshakes) == 3
    proxy.is_refusing = False
    if reconnect_trigger == "Reconnect":
        editor.run_palette_command("Reconnect")
    else:
        editor.send_message("hello?")
    editor.wait_until(lambda: sum(match_method("item/tool/call")(*entry) for entry in proxy.messages) == 2)
    assert editor.approve_dialog() == dialog_text
    editor.wait_for_turn_end("Done.")
    assert codex.read_file("a.txt") == "n+\n"
    assert editor.transcript.count("⚠") == editor.transcript.count("write a.txt") == 1
    assert codex.model.last_request.prompts == (["go", "hello?"] if reconnect_trigger == "message" else ["go"])


def test_output_missed_while_offline_is_loaded_on_reconnect(codex, make_proxy, editor):
    codex.set_server(reconnect_max_attempts=0)
    proxy = make_proxy()
    barrier = codex.model.create_barrier()
    codex.model.queue_replies(
        [make_text_response("One ", barrier, "two."), make_reasoning_response("Hm."), make_text_response("Three.")]
    )
    editor.start_chat()
    editor.send_message("go")
    editor.wait_until(lambda: "One " in editor.transcript)
    proxy.drop_connections()
    editor.wait_until(lambda: "offline" in editor.status)
    barrier.open()
    wait_until(lambda: any("task_complete" in path.read_text() for path in codex.codex_home.rglob("rollout-*.jsonl")))
    editor.run_palette_command("Reconnect")
    editor.wait_for_turn_end("Three.")
    assert editor.transcript.startswith("❯ go\n\nOne two.\n\n⚠")
    assert editor.transcript.endswith("∴ Thinking\n  ┆ Hm.\n\nThree.")


def test_a_second_stop_does_not_wait_for_a_stalled_server(codex, make_proxy, editor):
    make_proxy().schedule_fault("stall", match_method("turn/interrupt"))
    codex.model.queue_replies(make_text_response("Half", codex.model.create_barrier()), make_text_response("Next."))
    editor.start_chat()
    editor.send_message("go")
    editor.wait_until(lambda: "Half" in editor.transcript)
    editor.run_palette_command("Stop")
    editor.wait_until(lambda: "stopping" in editor.status)
    editor.run_palette_command("Stop")
    editor.wait_for_turn_end("Stopped.")
    editor.run_turn("again", "Next.")


@pytest.mark.parametrize("killed_process", ["server", "sidecar"])
@pytest.mark.parametrize("step", ["call sent", "dialog open", "being applied", "result sent", "result delivered"])
def test_a_chat_recovers_from_a_kill_at_each_step_of_a_write(codex, make_proxy, editor, killed_process, step):
    view = editor.open_file(codex.write_file("a.txt", "n\n"))
    codex.set_server(reconnect_max_attempts=8)
    proxy = make_proxy()
    barrier = codex.model.create_barrier()
    killed = threading.Event()
    editor.start_chat()
    (sidecar,) = editor.get_sidecar_pids()

    def kill_process(result="cut"):
        """Kills `killed_process` and returns `result`, which is a proxy fault or the text to save."""
        if killed_process == "server":
            codex.server.restart()
        else:
            os.kill(sidecar, signal.SIGKILL)
        killed.set()
        return result

    codex.model.queue_replies(make_call_response("write", **WRITE_ARGUMENTS))
    if step == "result delivered":
        codex.model.queue_replies(make_text_response("Half", barrier))
    codex.model.fallback_reply = make_text_response("Recovered.")
    if step in ("call sent", "result sent"):
        proxy.schedule_fault(
            lambda _message: kill_process(), match_method("item/tool/call") if step == "call sent" else is_tool_result
        )
    if step == "being applied":
        editor.host.on_save = kill_process
    editor.send_message("go")
    is_applied = step not in ("call sent", "dialog open")
    if is_applied:
        editor.approve_dialog()
    elif step == "dialog open":
        editor.wait_for_dialog()
    if step in ("dialog open", "result delivered"):
        editor.wait_until(lambda: not is_applied or "Half" in editor.transcript)
        kill_process()
    editor.wait_until(killed.is_set)
    editor.wait_for_turn_end("⚠")
    assert editor.dialog == ""
    assert editor.transcript.count("⚠") == 1

    editor.run_turn("go on", "Recovered.")
    assert codex.read_file("a.txt") == editor.get_text(view) == ("n+\n" if is_applied else "n\n")
    first, second = [prompt for prompt in codex.model.last_request.prompts if not prompt.startswith("<turn_aborted>")]
    assert first.startswith("go\n")
    assert second.startswith("go on")
    assert ("edit root-1:a.txt" in second) == is_applied
    assert editor.transcript.startswith("❯ go\n")
    assert editor.get_text(editor.prompt) == ""
    if is_applied:
        editor.host.on_save = lambda text: text
        editor.run_palette_command("Undo Turn")
        editor.wait_until(lambda: "Undid" in editor.transcript)
        assert codex.read_file("a.txt") == "n\n"


def test_concurrent_sidecars_on_one_project_lose_no_change(latest_codex_env):
    latest_codex_env.write_file("count.txt", "0")

    def increment_counter():
        success_count = 0
        while success_count < 15:
            read = latest_codex_env.call_tool("read", path="count.txt")["result"]
            replacements = [{"old": read["text"], "new": str(int(read["text"]) + 1)}]
            write = latest_codex_env.call_tool(
                "write", path="count.txt", expectedSha256=read["sha256"], replacements=replacements
            )
            if write["ok"]:
                success_count += 1

    def create_file_named_in_prompt(request):
        if request.results:
            return make_text_response("Done.")(request)
        return make_call_response("create", path=request.prompts[0], content="")(request)

    latest_codex_env.model.fallback_reply = create_file_named_in_prompt
    writers = [threading.Thread(target=increment_counter) for _ in range(2)]
    chats = [latest_codex_env.spawn_sidecar("chat", "--approve", "edits", f"file{number}") for number in range(4)]
    for writer in writers:
        writer.start()
    assert [(chat.communicate()[1], chat.returncode) for chat in chats] == [(b"", 0)] * 4
    for writer in writers:
        writer.join()
    assert latest_codex_env.read_file("count.txt") == "30"
    for line in latest_codex_env.run_sidecar("sessions").stdout.splitlines():
        assert latest_codex_env.run_sidecar("undo", "--resume", line.split()[0]).returncode == 0
    assert set(latest_codex_env.read_project_files()) == {"count.txt"}


def test_an_open_chat_is_locked_against_other_processes(latest_codex_env, editor):
    latest_codex_env.model.queue_replies(make_text_response("One."))
    editor.start_chat()
    editor.run_turn("first", "One.")
    for command in (["chat", "--resume", "last", "x"], ["undo"]):
        assert "open in another window or terminal" in latest_codex_env.run_sidecar(*command).stderr


def test_a_steer_sent_during_an_outage_is_delivered_despite_a_failed_query(codex, make_proxy, editor):
    codex.set_server(reconnect_max_attempts=1000)
    proxy = make_proxy()
    codex.model.queue_replies(make_call_response("run", command="true"), make_text_response("Done."))
    editor.start_chat()
    editor.send_message("go")
    editor.wait_for_dialog()
    proxy.is_refusing = True
    proxy.drop_connections()
    editor.wait_until(lambda: "reconnecting" in editor.status or len(proxy.handshakes) > 1)
    editor.send_message("carefully")
    editor.run_palette_command("Model")
    editor.wait_until(lambda: "⚠" in editor.transcript)
    proxy.is_refusing = False
    editor.wait_until(lambda: proxy.get_sent_messages("turn/steer"))
    editor.approve_dialog()
    editor.wait_for_turn_end("Done.")
    assert codex.model.last_request.prompts == ["go", "carefully"]


def test_a_prompt_with_unknown_delivery_is_restored_with_a_warning(latest_codex_env, make_proxy, editor):
    latest_codex_env.set_server(reconnect_max_attempts=0)
    make_proxy().schedule_fault("cut", match_method("turn/start"))
    editor.start_chat()
    editor.send_message("go")
    editor.wait_until(lambda: "offline" in editor.status)
    editor.run_palette_command("Stop")
    editor.wait_for_turn_end("Stopped.")
    assert "may have reached the server" in editor.transcript
    assert editor.get_text(editor.prompt) == "go"
