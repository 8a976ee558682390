"""Workers that continue a Codex thread of another client."""

import json

from harness.bare import BareCodex
from harness.environment import SERVER_SECRET
from harness.model import HttpError, make_call_response, make_function_call_response, make_text_response
from harness.plans import WRITE_ACCESS, make_plan, make_worker, write_plan_file

from features.workers.helpers import get_last_planner_request, make_run_call


def create_foreign_thread(environment):
    """Creates a thread with one turn through another client, and returns its id."""
    environment.model.queue_replies(make_text_response("Their answer."))
    with BareCodex(environment.server.url) as client:
        thread = client.send_request("thread/start", {"cwd": str(environment.server_directory)})["thread"]["id"]
        client.run_turn(thread, "their question", "", environments=None)
    return thread


def hand_over_thread(editor):
    editor.run_palette_command("Codex Threads")
    editor.select_item("their question")
    editor.select_item("Hand to")
    editor.answer_input_panel("finish it")


def test_granting_an_adopted_worker_write_access_warns_again(latest_codex_env, editor):
    proposal = make_plan(make_worker("w", existingThreadId=create_foreign_thread(latest_codex_env)))
    latest_codex_env.model.worker_replies["w"].append(make_text_response("Went on."))
    grant_write_call = make_run_call("dots_tune", worker="w", sandbox="workspace-write")
    latest_codex_env.model.queue_replies(
        make_call_response("dots_start", proposal=proposal),
        make_text_response("Started."),
        grant_write_call,
        make_text_response("Widened."),
    )
    editor.start_chat()
    hand_over_thread(editor)
    editor.approve_dialog()
    assert "w (codex): reads" in editor.approve_dialog()
    dialog_text = editor.approve_dialog()
    assert "changes files" in dialog_text
    assert "review and undo do not apply" in dialog_text
    editor.wait_for_turn_end("Widened.")


def test_a_thread_adopted_by_another_run_during_confirmation_is_not_started(latest_codex_env, editor):
    thread = create_foreign_thread(latest_codex_env)
    latest_codex_env.model.worker_replies["rival"].append(HttpError(500))
    latest_codex_env.model.queue_replies(
        make_call_response("dots_start", proposal=make_plan(make_worker("w", existingThreadId=thread))),
        make_text_response("Too late."),
    )
    editor.start_chat()
    hand_over_thread(editor)
    editor.approve_dialog()
    result = latest_codex_env.run_sidecar(
        "dots run", write_plan_file(latest_codex_env, make_worker("rival", existingThreadId=thread)), "--yes"
    )
    assert result.returncode == 3
    editor.approve_dialog()
    editor.wait_for_turn_end("Too late.")
    assert "Another worker owns" in get_last_planner_request(latest_codex_env).results[0]
    assert len(latest_codex_env.run_sidecar("dots status", "--json").stdout.splitlines()) == 1


def test_the_planner_cannot_access_a_thread_that_was_not_handed_over(codex, editor):
    thread = create_foreign_thread(codex)
    proposal = make_plan(make_worker("w", existingThreadId=thread, **WRITE_ACCESS))
    codex.model.queue_replies(
        make_call_response("dots_threads"),
        make_call_response("dots_thread_read", threadId=thread),
        make_call_response("dots_start", proposal=proposal),
        make_text_response("No access."),
    )
    editor.start_chat()
    editor.run_turn("look around", "No access.")
    thread_list, *rejected_calls = codex.model.last_request.results
    assert [row["untrustedTitle"] for row in json.loads(thread_list)["threads"]] == ["look around"]
    assert all("handed" in result for result in rejected_calls)


def test_the_user_can_search_and_read_another_clients_thread(codex, editor):
    thread = create_foreign_thread(codex)
    # This creates a second thread, which the search must not match.
    codex.model.queue_replies(make_text_response("No access."))
    editor.start_chat()
    editor.run_turn("look around", "No access.")
    for action, expected in [
        ("Read raw", '"type": "agentMessage"'),
        ("Read", "their question\n\n## Agent\n\nTheir answer."),
    ]:
        editor.run_palette_command("Codex Threads")
        editor.select_item("Search")
        editor.answer_input_panel("their")
        assert editor.wait_for_choices()[:-1] == [("their question", str(codex.server_directory))]
        editor.select_item("their question")
        editor.select_item(action)
        editor.wait_until(lambda: expected in editor.get_text(editor.window.active_view()))  # noqa: B023
    assert thread in codex.run_sidecar("dots threads").stdout
    assert "Their answer." in codex.run_sidecar("dots threads", thread).stdout


def test_an_adopted_thread_runs_until_another_client_uses_it(codex, editor):
    thread = create_foreign_thread(codex)
    proposal = make_plan(make_worker("w", existingThreadId=thread, **WRITE_ACCESS))
    editor.start_chat()
    barrier = codex.model.create_barrier()
    shell = make_function_call_response("exec_command", {"cmd": f"cat secret.txt; touch made {codex.project}/escaped"})
    codex.model.worker_replies["w"] += [shell, make_text_response("Went on."), make_text_response("Outside again.")]
    codex.model.queue_replies(
        make_call_response("dots_thread_read", threadId=thread),
        make_call_response("dots_start", proposal=proposal),
        make_call_response("dots_start", proposal=proposal),
        make_text_response("Started."),
        [make_text_response(barrier), make_run_call("dots_dispatch", worker="w", instruction="More.")],
        make_text_response("Dispatched."),
    )
    hand_over_thread(editor)
    editor.approve_dialog()
    assert "under Codex's own sandbox" in editor.approve_dialog()
    editor.wait_until(barrier.reached.is_set)
    read_result, _, second_start_result = get_last_planner_request(codex).results
    assert "Their answer." in read_result
    assert "Another worker owns" in second_start_result
    assert SERVER_SECRET in [request for request in codex.model.requests if request.worker][-1].results[0]
    assert (codex.server_directory / "made").exists()
    assert codex.read_project_files() == {}
    with BareCodex(codex.server.url) as client:
        client.send_request("thread/resume", {"threadId": thread, "excludeTurns": True})
        client.run_turn(thread, "mine again", "", environments=None)
    barrier.open()
    editor.wait_for_turn_end("Someone else has used the thread of w.")
    editor.wait_for_turn_end("Dispatched.")
    assert "More." not in "".join(request.text for request in codex.model.requests if request.worker)
