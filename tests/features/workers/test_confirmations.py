"""The confirmations that a planner needs to start or to extend a run."""

import pytest
from harness.model import make_call_response, make_text_response
from harness.plans import make_plan, make_worker

from features.workers.helpers import get_last_planner_request, make_run_call, start_run


@pytest.mark.parametrize("confirmed", [0, 1])
def test_both_confirmations_are_needed(latest_codex_env, editor, confirmed):
    latest_codex_env.model.queue_replies(
        make_call_response("dots_start", raw={"proposal": make_plan(make_worker("w")), "confirmed": True}),
        make_call_response("dots_start", proposal=make_plan(make_worker("w"))),
        make_text_response("Not started."),
    )
    editor.start_chat()
    editor.send_message("go")
    for _ in range(confirmed):
        editor.approve_dialog()
    editor.wait_for_dialog()
    editor.run_palette_command("Reject")
    editor.wait_for_turn_end("Not started.")
    unknown_field_result, declined_result = latest_codex_env.model.last_request.results
    assert "unknown field" in unknown_field_result
    assert "did not confirm" in declined_result
    assert latest_codex_env.run_sidecar("dots status").stdout == ""


def test_approve_all_does_not_confirm_a_run(latest_codex_env):
    latest_codex_env.model.queue_replies(
        make_call_response("dots_probe"),
        make_call_response("dots_start", proposal=make_plan(make_worker("w"))),
        make_text_response("Not started."),
    )
    latest_codex_env.run_sidecar("chat", "--approve", "all", "go")
    probe_result, declined_result = latest_codex_env.model.last_request.results
    assert '"dependsOn"' in probe_result
    assert "gpt-5.5" in probe_result
    assert "did not confirm" in declined_result


def test_disabling_dots_removes_its_tools(latest_codex_env):
    latest_codex_env.set_setting("dots.enabled", False)
    latest_codex_env.model.queue_replies(make_text_response("Fine."))
    latest_codex_env.run_sidecar("chat", "go")
    assert "dots_" not in latest_codex_env.model.last_request.text


def test_changes_beyond_the_plan_need_another_confirmation(latest_codex_env, editor):
    latest_codex_env.model.worker_replies["w"].append(make_text_response("Done."))
    calls_beyond_plan = [
        make_run_call("dots_tune", worker="w", model="gpt-6.3-astra"),
        make_run_call("dots_tune", worker="w", timeoutMs=7_200_000),
        make_run_call("dots_tune", worker="w", sandbox="workspace-write"),
        make_run_call("dots_control", action="budget", budget={"maxTurns": 50}),
        make_run_call("dots_control", action="resume"),
    ]
    call_within_plan = make_run_call("dots_tune", worker="w", model="gpt-5.5", effort="low", timeoutMs=5000)
    start_run(
        latest_codex_env,
        editor,
        make_plan(make_worker("w"), allowedModels=["gpt-5.5"]),
        call_within_plan,
        *calls_beyond_plan,
        make_text_response("Tuned."),
    )
    latest_codex_env.model.fallback_reply = make_text_response("Hm.")
    for expected in ("gpt-6.3-astra", "7200 s", "changes files", "+At most 50 turns", "Resume run"):
        assert expected in editor.approve_dialog()
    editor.wait_for_turn_end("Tuned.")
    assert not any(result.startswith("FAILED") for result in get_last_planner_request(latest_codex_env).results)


def test_a_timeout_is_compared_with_the_workers_own(latest_codex_env, editor):
    latest_codex_env.model.fallback_reply = make_text_response("Hm.")
    tune_calls = [make_run_call("dots_tune", worker=name, timeoutMs=ms) for name, ms in [("a", 90_000), ("b", 80_000)]]
    start_run(
        latest_codex_env,
        editor,
        make_plan(make_worker("a"), make_worker("b", timeoutMs=20_000), timeoutMs=85_000),
        *tune_calls,
    )
    assert "90 s" in editor.approve_dialog()
    assert "80 s" in editor.approve_dialog()
