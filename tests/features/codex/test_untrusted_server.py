"""A server that is slow, exceeds size limits or sends invalid calls."""

import json

from harness.bare import BareCodex
from harness.model import make_call_response, make_text_response


def drop_next_model_list(proxy):
    """Replaces the next `model/list` response with a notification that echo ignores.

    Returns an event that is set once the response has been replaced.
    """
    return proxy.schedule_fault(
        {"method": "ignored"}, lambda sender, message: "displayName" in str(message.get("result"))
    )


def test_stop_does_not_wait_for_a_slow_query(latest_codex_env, make_proxy, editor):
    proxy = make_proxy()
    latest_codex_env.set_server(request_timeout_seconds=3600)
    latest_codex_env.model.queue_replies(
        make_text_response("Working ", latest_codex_env.model.create_barrier(), "done.")
    )
    editor.start_chat()
    editor.send_message("go")
    editor.wait_until(lambda: "Working" in editor.transcript)
    was_dropped = drop_next_model_list(proxy)
    editor.run_palette_command("Model")
    editor.wait_until(was_dropped.is_set)
    editor.run_palette_command("Stop")
    editor.wait_until(lambda: "Stopped." in editor.transcript)
    assert len(proxy.handshakes) == 1


def test_a_query_that_times_out_does_not_disconnect_a_running_turn(latest_codex_env, make_proxy, editor):
    proxy = make_proxy()
    latest_codex_env.set_server(request_timeout_seconds=5)
    barrier = latest_codex_env.model.create_barrier()
    latest_codex_env.model.queue_replies(make_text_response("Working ", barrier, "done."))
    editor.start_chat()
    editor.send_message("go")
    editor.wait_until(lambda: "Working" in editor.transcript)
    drop_next_model_list(proxy)
    editor.run_palette_command("Model")
    editor.wait_until(lambda: "did not answer model/list" in editor.transcript)
    barrier.open()
    editor.wait_for_turn_end("done.")
    assert len(proxy.handshakes) == 1


class TurnInjector:
    """Starts a real turn, blocks it at `barrier`, and builds server requests to inject into it."""

    def __init__(self, environment, proxy, editor):
        self.barrier = environment.model.create_barrier()
        self._proxy = proxy
        self._editor = editor
        environment.set_setting("local_tools", {"auto_approve": ["create", "pwd"], "always_confirm": []})
        environment.model.queue_replies(make_text_response("Working ", self.barrier, "done."))
        editor.start_chat()
        editor.send_message("go")
        editor.wait_until(lambda: "Working" in editor.transcript)
        self.delta_params = next(
            message["params"] for _, message in proxy.messages if message.get("method") == "item/agentMessage/delta"
        )
        self.turn_ids = {key: self.delta_params[key] for key in ("threadId", "turnId")}

    def make_call(self, number, tool="create", **changes):
        params = {**self.turn_ids, "callId": f"c{number}", "namespace": "local_workspace", "tool": tool, **changes}
        return {
            "id": f"x{number}",
            "method": "item/tool/call",
            "params": {"arguments": {"path": f"f{number}", "content": ""}, **params},
        }

    def make_delta(self, size):
        return {"method": "item/agentMessage/delta", "params": {**self.delta_params, "delta": "x" * size}}

    def wait_for_replies(self, count):
        def collect_replies():
            replies = {
                message["id"]: message
                for sender, message in list(self._proxy.messages)
                if str(message.get("id")).startswith("x")
            }
            return len(replies) >= count and replies

        return self._editor.wait_until(collect_replies)


def test_calls_outside_the_running_turn_have_no_effect(latest_codex_env, make_proxy, editor):
    proxy = make_proxy()
    injector = TurnInjector(latest_codex_env, proxy, editor)
    deeply_nested_call = (
        json.dumps(injector.make_call(4, arguments="DEEP")).replace('"DEEP"', "[" * 50_000 + "]" * 50_000).encode()
    )
    approval = {"id": "x6", "method": "item/commandExecution/requestApproval", "params": injector.turn_ids}
    proxy.inject_messages(
        injector.make_call(1, threadId="other"),
        injector.make_call(2, turnId="other"),
        injector.make_call(3, threadId=None, turnId=None),
        deeply_nested_call,
        injector.make_call(5, namespace="other"),
        approval,
        {"id": "x7", "method": "never/heard/of", "params": 1},
        {
            "method": "turn/completed",
            "params": {"threadId": "other", "turn": {"id": injector.turn_ids["turnId"], "status": "completed"}},
        },
        b"not json",
        injector.make_call(8),
    )
    replies = injector.wait_for_replies(7)
    assert "x1" not in replies
    assert "error" in replies["x6"]
    assert "error" in replies["x7"]
    assert [replies[f"x{number}"]["result"]["success"] for number in (2, 3, 4, 5, 8)] == [False] * 4 + [True]
    injector.barrier.open()
    editor.wait_for_turn_end("done.")
    proxy.inject_messages(injector.make_call(9))
    assert not injector.wait_for_replies(8)["x9"]["result"]["success"]
    assert set(latest_codex_env.read_project_files()) == {"f8"}


def test_pending_and_total_call_counts_are_limited(latest_codex_env, make_proxy, editor):
    proxy = make_proxy()
    injector = TurnInjector(latest_codex_env, proxy, editor)
    proxy.inject_messages(*(injector.make_call(number, "run", arguments={"command": "true"}) for number in range(100)))
    assert all("At most 64 calls" in json.dumps(reply) for reply in injector.wait_for_replies(36).values())
    proxy.inject_messages(*(injector.make_call(number, "nothing") for number in range(100, 6000)))
    editor.wait_for_turn_end("Stopped.")
    assert editor.transcript.count("over 5000 calls") == 1
    assert editor.dialog == ""


def test_streamed_text_over_the_size_limit_ends_the_turn(latest_codex_env, make_proxy, editor):
    proxy = make_proxy()
    injector = TurnInjector(latest_codex_env, proxy, editor)
    proxy.inject_messages(*[injector.make_delta(1 << 20)] * 20)
    editor.wait_until(lambda: "sends" in editor.prompt.name())
    assert editor.transcript.endswith("passed the limit of 16 MiB.")


def test_a_frame_over_the_size_limit_causes_a_reconnect(latest_codex_env, make_proxy, editor):
    proxy = make_proxy()
    injector = TurnInjector(latest_codex_env, proxy, editor)
    injector.barrier.open()
    editor.wait_for_turn_end("done.")
    proxy.inject_messages(injector.make_delta(9 << 20))
    editor.wait_until(lambda: len(proxy.handshakes) == 2 and "ready" in editor.status)


def test_a_history_too_large_for_one_message_is_paged_without_a_loop(latest_codex_env, make_proxy, editor):
    proxy = make_proxy()
    latest_codex_env.write_file("big.txt", ("x" * 99 + "\n") * 400)
    for number in range(3):
        latest_codex_env.model.queue_replies(
            make_call_response("read", path="big.txt"), make_text_response(f"Answer {number}.")
        )
    assert latest_codex_env.run_sidecar("chat", input="a\nb\nc\n").returncode == 0
    latest_codex_env.drop_transcripts()
    latest_codex_env.set_server(max_message_bytes=60_000)
    editor.run_palette_command("Resume Session")
    editor.select_item("a")
    editor.wait_until(lambda: editor.transcript == "❯ a\n\nAnswer 0.\n\n❯ b\n\nAnswer 1.\n\n❯ c\n\nAnswer 2.")
    assert len(proxy.handshakes) <= 3


def test_50_mb_of_history_are_resumed_page_by_page_and_rewound(latest_codex_env, make_proxy, editor):
    # Only the latest Codex is tested, because the oldest supported release omits tool results from its history.
    latest_codex_env.model.queue_replies(make_text_response("Answer 0."))
    proxy = make_proxy()
    assert latest_codex_env.run_sidecar("chat", "question 0").returncode == 0
    thread = proxy.get_sent_messages("turn/start")[0]["params"]["threadId"]
    # echo's tool results are far smaller than 2 MB, so a second client supplies these.
    with BareCodex(latest_codex_env.server.url) as client:
        client.send_request("thread/resume", {"threadId": thread, "excludeTurns": True})
        for number in range(1, 26):
            latest_codex_env.model.queue_replies(make_call_response("pwd"), make_text_response(f"Answer {number}."))
            client.run_turn(thread, f"question {number}", ("x" * 99 + "\n") * 20_000)
    assert sum(path.stat().st_size for path in latest_codex_env.codex_home.rglob("rollout-*.jsonl")) > 50_000_000
    latest_codex_env.server.restart()
    latest_codex_env.drop_transcripts()
    proxy.handshakes.clear()

    editor.run_palette_command("Resume Session")
    editor.select_item("question 0")
    for first_turn in (16, 6, 0):
        turns = "\n\n".join(f"❯ question {number}\n\nAnswer {number}." for number in range(first_turn, 26))
        editor.wait_until(lambda: editor.transcript == turns)  # noqa: B023
        if first_turn:
            editor.click_link(editor.transcript_view, "Load earlier")
    editor.run_palette_command("Rewind")
    editor.select_item("question 25")
    editor.select_item("Keep")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == "question 25")
    latest_codex_env.model.queue_replies(make_text_response("Anew."))
    editor.run_turn("!", "Anew.")
    assert latest_codex_env.model.last_request.prompts[-2:] == ["question 24", "question 25!"]
    # One of them makes the fork that a rewind keeps.
    assert len(proxy.handshakes) <= 3
    assert "⚠" not in editor.transcript


def test_prompts_that_need_one_page_each_are_resumed_and_rewound(codex, editor):
    codex.model.fallback_reply = make_text_response("Fine.")
    prompts = [f"{name} {'x' * 35_000}" for name in ("first", "second", "third")]
    assert codex.run_sidecar("chat", input="\n".join(prompts) + "\n").returncode == 0
    codex.drop_transcripts()
    codex.set_server(max_message_bytes=60_000)
    editor.run_palette_command("Resume Session")
    editor.select_item("first")
    editor.wait_until(lambda: editor.transcript.count("Fine.") == 3)
    editor.run_palette_command("Rewind")
    editor.select_item("third")
    editor.select_item("Keep")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == prompts[2])
    editor.clear_view(editor.prompt)
    codex.model.queue_replies(make_text_response("Anew."))
    editor.run_turn("next", "Anew.")
    assert codex.model.last_request.prompts == [*prompts[:2], "next"]
