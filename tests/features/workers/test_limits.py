"""The turn budget, the timeout, the quota threshold and the token budget of a run."""

import pytest
from harness import agents
from harness.model import DEFAULT_TIMEOUT_SECONDS, make_call_response, make_text_response
from harness.plans import WORKTREE_ISOLATION, make_worker, write_plan_file

from features.workers.helpers import get_run_status, get_worker_states, run_workers


def test_the_turn_budget_is_enforced(latest_codex_env):
    latest_codex_env.model.fallback_reply = make_text_response("Done.")
    result = run_workers(latest_codex_env, make_worker("a"), make_worker("b"), make_worker("c"), maxTurns=2)
    assert result.returncode == 3
    assert len(latest_codex_env.model.requests) == 2
    assert "2 turns" in get_run_status(latest_codex_env)["alerts"][0]
    assert "Unfinished: c" in latest_codex_env.run_sidecar("dots control", "last", "cancel").stdout


def test_a_turn_past_its_timeout_is_interrupted(latest_codex_env):
    latest_codex_env.model.worker_replies["slow"].append(make_call_response("run", command="sleep 600"))
    # Codex may ask the model again between the command's end and the interrupt.
    latest_codex_env.model.fallback_reply = make_text_response("Stopped.")
    latest_codex_env.install_agent("codex-new")
    latest_codex_env.run_git("init")
    result = run_workers(
        latest_codex_env, make_worker("slow", timeoutMs=1000, allowedCommands=["sleep 600"], **WORKTREE_ISOLATION)
    )
    assert result.returncode == 3
    assert "ran past" in get_run_status(latest_codex_env)["workers"][0]["note"]


@pytest.mark.parametrize("package", agents.CODEX_PACKAGES)
def test_no_turn_starts_if_the_quota_is_low_or_unknown(environment, package):
    agents.write_codex_login(environment.codex_home)
    environment.use_agent(package)
    for percent_used, quota, expected_error in [
        (None, {}, "cannot be read"),
        (76, {}, "week: 24% left"),
        (0, {"windowMinutes": 300}, "not reported"),
        (0, {"bucket": "other"}, "not reported"),
    ]:
        if percent_used is not None:
            environment.model.set_quota(percent_used)
        result = run_workers(environment, make_worker("a"), quota={"stopAtLeftPercent": 25, **quota})
        assert result.returncode == 3, result.stderr
        assert expected_error in result.stderr, result.stderr
        assert environment.model.requests == [], result.stderr
        assert get_worker_states(environment) == {"a": "queued"}, result.stderr
    assert "codex: week: 100% left" in environment.run_sidecar("dots probe").stdout


def test_a_quota_that_runs_low_during_a_turn_requests_a_summary(environment):
    agents.write_codex_login(environment.codex_home)
    environment.use_agent("codex-new").set_setting("dots.quota_poll_seconds", 0.1)
    environment.model.set_quota(0)
    barrier = environment.model.create_barrier()
    environment.model.worker_replies["a"] += [
        make_text_response("Working", barrier),
        make_text_response("Where things stand."),
    ]
    with environment.spawn_sidecar(
        "dots run", write_plan_file(environment, make_worker("a"), quota={"stopAtLeftPercent": 25}), "--yes"
    ) as process:
        assert barrier.reached.wait(DEFAULT_TIMEOUT_SECONDS)
        environment.model.set_quota(90)
        assert process.wait(DEFAULT_TIMEOUT_SECONDS) == 3
    assert "five lines" in environment.model.last_request.prompts[-1]
    assert get_run_status(environment)["workers"][0]["untrustedLastOutput"].endswith("Where things stand.\n")


def test_a_pi_worker_stops_at_its_token_budget(pi):
    barrier = pi.model.create_barrier()
    pi.model.worker_replies["a"] += [
        make_call_response("pwd"),
        make_call_response("pwd"),
        [make_text_response(barrier), make_call_response("pwd")],
    ]
    pi.model.fallback_reply = make_text_response("Wrapped up.")
    with pi.spawn_sidecar(
        "dots run", write_plan_file(pi, make_worker("a", backend="pi", maxTokens=1500)), "--yes"
    ) as process:
        assert barrier.reached.wait(DEFAULT_TIMEOUT_SECONDS)
        barrier.open()
        assert process.wait(DEFAULT_TIMEOUT_SECONDS) == 3
    assert "budget of 1500 tokens" in get_run_status(pi)["workers"][0]["note"]
    count = len(pi.model.requests)
    assert pi.run_sidecar("dots control", "last", "resume", "--yes").returncode == 3
    assert len(pi.model.requests) == count
