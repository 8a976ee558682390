"""Helpers that several tests in this directory use."""

import json
import re
import subprocess

from harness.model import make_call_response, make_text_response
from harness.plans import WORKTREE_ISOLATION, make_worker, write_plan_file


def make_run_call(tool, **arguments):
    """Calls `tool` with the latest `runId` in the request and, for `dots_dispatch`, the latest `decisionId`."""

    def generate_events(request):
        ids = {"runId": re.findall(r'runId\\*":\\*"(\w+)', request.text)[-1]}
        if tool == "dots_dispatch":
            ids["decisionId"] = re.findall(r"decisionId=(\w+)", request.text)[-1]
        return make_call_response(tool, **{**ids, **arguments})(request)

    return generate_events


def start_run(environment, editor, proposal, *later_replies):
    """Has the planner propose `proposal`, approves both confirmations, and returns the text of the second."""
    environment.model.queue_replies(
        make_call_response("dots_start", proposal=proposal), make_text_response("Started."), *later_replies
    )
    editor.start_chat()
    editor.send_message("go")
    assert "1 of 2: pay for" in editor.approve_dialog()
    return editor.approve_dialog()


def get_last_planner_request(environment):
    return [request for request in environment.model.requests if not request.worker][-1]


def run_workers(environment, *workers, **fields):
    return environment.run_sidecar("dots run", write_plan_file(environment, *workers, **fields), "--yes")


def get_run_status(environment):
    return json.loads(environment.run_sidecar("dots status", "last", "--json").stdout)


def get_worker_states(environment):
    return {worker["name"]: worker["state"] for worker in get_run_status(environment)["workers"]}


def get_worker_requests(environment, name):
    return [request for request in environment.model.requests if request.worker == name]


def commit_all(environment, directory="."):
    for arguments in (["init"], ["add", "--force", "."], ["commit", "-m", "start"]):
        environment.run_git("-C", directory, *arguments)


def run_script(environment, script, *others, **fields):
    """Runs a worker `a` whose only allowed command is `script`, and returns that command's tool result."""
    environment.model.worker_replies["a"] += [make_call_response("run", command=script), make_text_response("Done.")]
    result = run_workers(
        environment, make_worker("a", allowedCommands=[script], **{**WORKTREE_ISOLATION, **fields}), *others
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return get_worker_requests(environment, "a")[-1].results[-1]


def change_worktree(environment, script, *others):
    """Runs a worker `a`, and `script` in its worktree meanwhile, as an approved command outside the sandbox would."""

    def run_in_worktree():
        (worktree,) = environment.state_directory.glob("worktrees/a-*")
        subprocess.run(script, shell=True, check=True, cwd=worktree, env=environment.variables)

    environment.model.worker_replies["a"].append(make_text_response(run_in_worktree, "Done."))
    result = run_workers(environment, make_worker("a", **WORKTREE_ISOLATION), *others)
    assert result.returncode == 0, result.stdout + result.stderr
