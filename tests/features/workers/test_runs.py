"""Starting, pausing and resuming a background run with no planner."""

import os
import signal

import pytest
from harness import agents
from harness.environment import wait_until
from harness.model import DEFAULT_TIMEOUT_SECONDS, HttpError, make_call_response, make_text_response
from harness.plans import WORKTREE_ISOLATION, WRITE_ACCESS, make_worker, write_plan_file

from features.workers.helpers import get_run_status, get_worker_requests, get_worker_states, run_workers


@pytest.mark.parametrize(
    ("workers", "fields", "expected_error"),
    [
        # The checks that need only the plan are tested in sidecar/dots/src/run/plan.rs.
        ([make_worker("a")], {"confirmed": True}, "unknown field `confirmed`"),
        ([make_worker("a", cwd="/")], {}, "workers[0].cwd"),
        ([make_worker("a", cwd="../")], {}, "workers[0].cwd"),
        ([make_worker("a", cwd=".vscode")], {}, "workers[0].cwd"),
        ([make_worker("a", model="none")], {}, "workers[0].model"),
        ([make_worker("a", effort="none at all")], {}, "workers[0].effort"),
        ([make_worker("a", **WORKTREE_ISOLATION)], {}, "workers[0].isolation"),
        ([make_worker("a", timeoutMs=2000)], {"timeoutMs": 1000}, "workers[0].timeoutMs"),
    ],
)
def test_an_invalid_plan_is_rejected_before_any_model_request(latest_codex_env, workers, fields, expected_error):
    latest_codex_env.write_file(".vscode/tasks.json", "")
    result = run_workers(latest_codex_env, *workers, **fields)
    assert result.returncode == 1, result.stderr
    assert expected_error in result.stderr, result.stderr
    assert not latest_codex_env.model.requests
    assert latest_codex_env.run_sidecar("dots status").stdout == ""


def test_nothing_starts_without_a_confirmation(latest_codex_env):
    result = latest_codex_env.run_sidecar(
        "dots run", write_plan_file(latest_codex_env, make_worker("a")), input="y\ny\n"
    )
    assert result.returncode == 1
    assert "--yes" in result.stderr
    assert not latest_codex_env.model.requests


def test_at_most_three_workers_run_and_overlapping_directories_are_serialized(latest_codex_env):
    for directory in ("a/deep", "b", "c", "d"):
        latest_codex_env.write_file(f"{directory}/x", "")
    os.symlink("a/deep", latest_codex_env.project / "link")
    barriers = {name: latest_codex_env.model.create_barrier() for name in ("a", "link", "b", "c", "d")}
    for name, barrier in barriers.items():
        latest_codex_env.model.worker_replies[name].append(make_text_response(barrier, "Done."))
    workers = [make_worker(name, cwd=name, **WRITE_ACCESS if name == "a" else {}) for name in barriers]
    with latest_codex_env.spawn_sidecar("dots run", write_plan_file(latest_codex_env, *workers), "--yes") as process:
        # `link` points into the directory of the writer `a`, so it must wait for `a` even when a slot is free.
        for released_worker, started_workers in [(None, {"a", "b", "c"}), ("b", {"d"}), ("a", {"link"})]:
            unstarted_workers = {name for name, barrier in barriers.items() if not barrier.reached.is_set()}
            waiting_workers = unstarted_workers - started_workers
            if released_worker:
                barriers[released_worker].open()
            assert all(barriers[name].reached.wait(DEFAULT_TIMEOUT_SECONDS) for name in started_workers)
            states = get_worker_states(latest_codex_env)
            assert {name for name, state in states.items() if state == "queued"} >= waiting_workers
            assert not any(barriers[name].reached.is_set() for name in waiting_workers)
        assert "open in another" in latest_codex_env.run_sidecar("dots control", "last", "cancel").stderr
        for barrier in barriers.values():
            barrier.open()
        assert process.wait(DEFAULT_TIMEOUT_SECONDS) == 0


def test_one_failure_pauses_one_worker_and_a_resume_replays_nothing(latest_codex_env):
    latest_codex_env.model.worker_replies["bad"] += [HttpError(500), make_text_response("Better.")]
    latest_codex_env.model.worker_replies["good"].append(make_text_response("Done."))
    latest_codex_env.model.worker_replies["last"].append(make_text_response("Done."))
    result = run_workers(
        latest_codex_env, make_worker("bad"), make_worker("good"), make_worker("last", dependsOn=["bad"])
    )
    assert result.returncode == 3
    assert get_worker_states(latest_codex_env) == {"bad": "paused", "good": "completed", "last": "queued"}
    assert latest_codex_env.run_sidecar("dots control", "last", "resume").returncode == 1
    assert latest_codex_env.run_sidecar("dots control", "last", "resume", "--yes").returncode == 0
    assert get_worker_requests(latest_codex_env, "bad")[-1].text.count("Task of bad.") == 1


def test_a_killed_run_is_paused_and_resumable(latest_codex_env):
    barrier = latest_codex_env.model.create_barrier()
    latest_codex_env.model.worker_replies["a"] += [
        make_call_response("create", path="made", content=""),
        make_text_response(barrier),
        make_text_response("Finished."),
    ]
    latest_codex_env.model.worker_replies["b"].append(make_text_response("Done."))
    with latest_codex_env.spawn_sidecar(
        "dots run", write_plan_file(latest_codex_env, make_worker("a", **WRITE_ACCESS), make_worker("b")), "--yes"
    ) as process:
        assert barrier.reached.wait(DEFAULT_TIMEOUT_SECONDS)
        process.kill()
    assert get_run_status(latest_codex_env)["state"] == "paused"
    assert get_worker_states(latest_codex_env) == {"a": "paused", "b": "queued"}
    assert "unknown" in get_run_status(latest_codex_env)["workers"][0]["note"]
    assert len(latest_codex_env.model.requests) == 2
    assert latest_codex_env.run_sidecar("dots control", "last", "resume", "--yes").returncode == 0
    assert get_worker_requests(latest_codex_env, "a")[-1].text.count("Task of a.") == 1
    assert "Task of b." in get_worker_requests(latest_codex_env, "b")[0].text


def test_an_instruction_is_kept_if_its_agent_fails_to_start(latest_codex_env):
    agents.configure_pi(latest_codex_env.pi_home, latest_codex_env.model.url)
    latest_codex_env.install_agent(agents.PI_PACKAGES[0])
    barrier = latest_codex_env.model.create_barrier()
    latest_codex_env.model.worker_replies["a"].append(make_text_response(barrier, "Done."))
    latest_codex_env.model.worker_replies["b"].append(make_text_response("Done."))
    path = write_plan_file(latest_codex_env, make_worker("a"), make_worker("b", backend="pi", dependsOn=["a"]))
    with latest_codex_env.spawn_sidecar("dots run", path, "--yes") as process:
        assert barrier.reached.wait(DEFAULT_TIMEOUT_SECONDS)
        os.rename(latest_codex_env.bin_directory / "pi", latest_codex_env.bin_directory / "away")
        barrier.open()
        assert process.wait(DEFAULT_TIMEOUT_SECONDS) == 3
    assert get_run_status(latest_codex_env)["workers"][1]["turns"] == 0
    os.rename(latest_codex_env.bin_directory / "away", latest_codex_env.bin_directory / "pi")
    assert latest_codex_env.run_sidecar("dots control", "last", "resume", "--yes").returncode == 0
    assert "Task of b." in latest_codex_env.model.last_request.prompts[0]


def test_an_interrupt_pauses_the_run(latest_codex_env):
    barrier = latest_codex_env.model.create_barrier()
    latest_codex_env.model.worker_replies["a"].append(make_text_response(barrier))
    with latest_codex_env.spawn_sidecar(
        "dots run", write_plan_file(latest_codex_env, make_worker("a")), "--yes"
    ) as process:
        assert barrier.reached.wait(DEFAULT_TIMEOUT_SECONDS)
        process.send_signal(signal.SIGINT)
        assert process.wait(DEFAULT_TIMEOUT_SECONDS) == 3
    wait_until(lambda: get_worker_states(latest_codex_env) == {"a": "paused"})
