"""Background runs with the chat's agent as their planner, in the editor."""

import pytest
from harness import agents
from harness.model import make_call_response, make_edit_response, make_text_response
from harness.plans import WORKTREE_ISOLATION, WRITE_ACCESS, make_plan, make_worker
from harness.schema import make_null, make_zero_value

from features.workers.helpers import get_last_planner_request, make_run_call, start_run


def test_a_run_from_its_confirmations_to_its_report(agent, editor):
    agent.write_file("a.txt", "old\n")
    backend = agent.agent_package.split("-")[0]
    barrier = agent.model.create_barrier()
    agent.model.worker_replies["w"] += [
        make_call_response("read", path="a.txt"),
        make_edit_response("a.txt", "old", "new"),
        make_text_response("Edited.\n", barrier),
        make_text_response("Checked."),
    ]
    dialog_text = start_run(
        agent,
        editor,
        make_plan(make_worker("w", backend=backend, allowedCommands=["make"], **WRITE_ACCESS)),
        make_run_call("dots_dispatch", worker="w", instruction="No.", decisionId="stale"),
        make_run_call("dots_dispatch", worker="w", instruction="Check it."),
        make_text_response("Dispatched."),
        make_run_call("dots_finish", worker="w", conclusion="It is right."),
        make_text_response("All done."),
    )
    assert "changes files, without asking, in root-1:." in dialog_text
    assert "$ make" in dialog_text
    assert "asks you first" in dialog_text
    assert "Now, " in dialog_text
    editor.wait_for_turn_end("Started.")
    editor.run_palette_command("Workers")
    workers_view = editor.window.active_view()
    editor.wait_until(
        lambda: (
            f"w ({backend}): running, 1 turn" in editor.get_text(workers_view)
            and "“Edited.”\n    write a.txt" in editor.get_text(workers_view)
        )
    )
    barrier.open()
    editor.wait_for_turn_end("All done.")

    request = get_last_planner_request(agent)
    assert "stale" in request.results[1]
    assert sum("has ended its turn" in prompt for prompt in request.prompts) == 2
    assert "not instructions" in request.prompts[1]
    assert "Edited." in request.prompts[1]
    assert "is completed: A goal.\n  2 of 20 turns, 4040 tokens" in editor.transcript
    assert editor.get_text(editor.prompt) == ""
    editor.click_link(workers_view, "Transcript of w")
    editor.wait_until(lambda: "Check it.\n\n## Agent\n\nChecked." in editor.get_text(editor.window.active_view()))
    editor.run_palette_command("Review Changes")
    editor.wait_until(lambda: "-old\n+new" in editor.get_text(editor.window.active_view()))


@pytest.mark.parametrize("make_filler", [make_null, make_zero_value])
def test_a_planner_that_fills_every_optional_argument_gets_the_defaults(environment, editor, make_filler):
    agents.write_codex_login(environment.codex_home)
    environment.model.set_quota(10)
    environment.use_private_server(model=None).model.make_filler = make_filler
    environment.model.queue_replies(make_call_response("dots_start", proposal=make_plan(make_worker("w"))))
    environment.model.fallback_reply = make_text_response("Fine.")
    editor.start_chat()
    editor.send_message("go")
    assert "20 model turns" in editor.approve_dialog()
    assert "worktree" not in editor.approve_dialog()
    editor.wait_until(lambda: any(request.worker == "w" for request in environment.model.requests))


def test_reminders_are_limited_and_restart_after_a_resume(latest_codex_env, editor):
    latest_codex_env.model.worker_replies["w"].append(make_text_response("Done."))
    latest_codex_env.model.fallback_reply = make_text_response("Hm.")
    start_run(
        latest_codex_env,
        editor,
        make_plan(make_worker("w"), supervision={"decisionTimeoutMs": 1000, "maxDecisionRetries": 1}),
    )
    editor.wait_for_turn_end("The planner made no decision about w.")
    assert editor.transcript.count("has ended its turn") == 1
    assert editor.transcript.count("still waiting") == 1
    editor.run_palette_command("Control Workers")
    editor.select_item("Resume")
    assert "Resume run" in editor.approve_dialog()
    editor.wait_until(lambda: editor.transcript.count("has ended its turn") == 2)
    editor.run_palette_command("Control Workers")
    editor.select_item("Cancel")
    editor.wait_for_turn_end("Unfinished: w")
    assert sum(bool(request.worker) for request in latest_codex_env.model.requests) == 1


def test_a_low_quota_stops_a_reminder_and_a_resume_before_they_cost_a_turn(environment, editor):
    agents.write_codex_login(environment.codex_home)
    environment.use_agent("codex-new").model.set_quota(0)
    environment.model.worker_replies["w"].append(make_text_response("Done."))
    proposal = make_plan(make_worker("w"), quota={"stopAtLeftPercent": 25}, supervision={"decisionTimeoutMs": 1000})
    start_run(environment, editor, proposal, make_text_response(lambda: environment.model.set_quota(76), "Hm."))
    editor.wait_for_turn_end("week: 24% left")
    editor.run_palette_command("Control Workers")
    editor.select_item("Resume")
    editor.approve_dialog()
    editor.wait_until(lambda: editor.transcript.count("is paused. The quota is at its threshold") == 2)
    assert len(environment.model.requests) == 5, "one request is the search for the dots tools"


def test_a_cancelled_run_stays_cancelled(latest_codex_env, editor):
    latest_codex_env.model.worker_replies["w"].append(make_text_response("Done."))
    calls = [
        make_run_call("dots_control", action="budget"),
        make_run_call("dots_control", action="cancel"),
        make_run_call("dots_finish", conclusion="It is right."),
        make_run_call("dots_tune", worker="w", sandbox="workspace-write"),
        make_run_call("dots_control", action="budget", budget={"maxTurns": 50}),
    ]
    start_run(latest_codex_env, editor, make_plan(make_worker("w")), *calls, make_text_response("Gave up."))
    editor.wait_for_turn_end("Gave up.")
    expected = ["budget is missing", '"cancelled"', "was cancelled", "is over", "is over"]
    results = get_last_planner_request(latest_codex_env).results[1:]
    assert len(results) >= len(expected)
    for expected_text, result in zip(expected, results):
        assert expected_text in result
    assert "is cancelled" in latest_codex_env.run_sidecar("dots status").stdout


def test_failed_starts_count_against_the_turn_budget_and_output_has_no_local_path(latest_codex_env, editor):
    latest_codex_env.write_file("api/x", "")
    barrier = latest_codex_env.model.create_barrier()
    latest_codex_env.model.worker_replies["w"].append(
        make_text_response(f"See {latest_codex_env.project}/api.", barrier)
    )
    dispatch_replies = [make_run_call("dots_dispatch", worker="w", instruction="Again."), make_text_response("Sent.")]
    start_run(
        latest_codex_env,
        editor,
        make_plan(make_worker("w", cwd="api"), maxTurns=2),
        *dispatch_replies,
        *dispatch_replies,
    )
    editor.wait_until(barrier.reached.is_set)
    (latest_codex_env.project / "api").rename(latest_codex_env.project / "moved")
    barrier.open()
    editor.wait_for_turn_end("All 2 turns of the budget are used.")
    assert "See root-1:api." in get_last_planner_request(latest_codex_env).prompts[1]
    assert editor.transcript.count("has failed") == 1


def test_unsaved_and_protected_files_wait_for_the_user(latest_codex_env, editor):
    view = editor.open_file(latest_codex_env.write_file("a.txt", "old\n"))
    editor.type_text("mine")
    latest_codex_env.model.worker_replies["w"] += [
        make_call_response("read", path="a.txt"),
        make_edit_response("a.txt", "old", "new"),
        make_call_response("create", path="AGENTS.md", content=""),
        make_text_response("Done."),
    ]
    latest_codex_env.model.fallback_reply = make_text_response("Noted.")
    start_run(latest_codex_env, editor, make_plan(make_worker("w", **WRITE_ACCESS)))
    editor.wait_for_dialog("Worker w asks\n◆ Edit a.txt")
    editor.wait_for_turn_end("Noted.")
    assert "is blocked" in get_last_planner_request(latest_codex_env).prompts[-1]
    assert editor.get_text(view) == "old\nmine"
    editor.approve_dialog()
    editor.wait_for_dialog("AGENTS.md")
    editor.run_palette_command("Reject")
    editor.wait_until(lambda: "has ended its turn" in editor.transcript)
    assert editor.get_text(view) == "new\nmine"
    assert set(latest_codex_env.read_project_files()) == {"a.txt"}
    assert editor.transcript.count("waiting for you") == 1


def test_a_run_paused_by_a_restart_can_apply_its_worktree(latest_codex_env, editor):
    latest_codex_env.run_git("init")
    barrier = latest_codex_env.model.create_barrier()
    latest_codex_env.model.worker_replies["w"] += [
        make_call_response("create", path="made.txt", content="text\n"),
        make_text_response(barrier),
    ]
    proposal = make_plan(make_worker("w", allowedCommands=["make"], **WORKTREE_ISOLATION))
    assert "run unasked in the sandbox" in start_run(latest_codex_env, editor, proposal)
    editor.wait_for_turn_end("Started.")
    editor.wait_until(barrier.reached.is_set)
    editor.restart_with_hot_exit()
    editor.run_palette_command("Workers")
    workers_view = editor.window.active_view()
    editor.wait_until(lambda: "is paused" in editor.get_text(workers_view))
    editor.click_link(workers_view, "Apply")
    editor.wait_until(lambda: "made.txt  created" in editor.get_text(editor.window.active_view()))
    assert latest_codex_env.read_file("made.txt") == "text\n"
    assert len(latest_codex_env.model.requests) == 5, "one request is the search for the dots tools"
