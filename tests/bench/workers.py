"""Background workers."""

import json
import time

from harness.model import make_call_response, make_text_response
from harness.plans import WORKTREE_ISOLATION, WRITE_ACCESS, make_plan, make_worker, write_plan_file

from .measure import (
    create_editor,
    create_environment,
    get_cpu_ticks,
    measure_medians,
    measure_seconds,
    print_comparison,
)


def delay_response(reply):
    def generate_events(request):
        time.sleep(2)
        return reply(request)

    return generate_events


def measure_workers():
    with create_environment("codex-new") as environment:
        for number in range(200):
            environment.write_file(f"src/{number}.py", f"value = {number}\n" * 100)
        environment.run_git("init")
        environment.run_git("add", ".")
        environment.run_git("commit", "-m", "start")

        def time_run(permissions):
            for name in "abc":
                environment.model.worker_replies[name] += [
                    delay_response(make_call_response("create", path=f"{name}{time.time()}", content="")),
                    delay_response(make_text_response("Done.")),
                ]
            path = write_plan_file(environment, *(make_worker(name, **permissions) for name in "abc"))
            return measure_seconds(lambda: environment.run_sidecar("dots run", path, "--yes").check_returncode())

        print_comparison(
            "three writers in worktrees / in turn",
            *measure_medians(lambda: time_run(WORKTREE_ISOLATION), lambda: time_run(WRITE_ACCESS), rounds=3),
            0.4,
        )

    with create_environment("codex-new") as environment, create_editor(environment) as editor:
        environment.model.queue_replies(
            make_call_response("dots_start", proposal=make_plan(make_worker("a"))),
            make_text_response("Started."),
            make_text_response("Thinking it over."),
        )
        environment.model.worker_replies["a"].append(make_text_response("Done."))
        editor.start_chat()
        editor.send_message("go")
        editor.approve_dialog()
        editor.approve_dialog()
        editor.wait_for_turn_end("Thinking it over.")
        tools = [tool for tool in environment.model.requests[0].body["tools"] if tool.get("name") == "dots"]
        print(f"the planner's tools in a prompt: {len(json.dumps(tools, separators=(',', ':')))} bytes")
        (pid,) = editor.get_sidecar_pids()
        time.sleep(1)
        ticks = get_cpu_ticks(pid)
        requests = len(environment.model.requests)
        time.sleep(10)
        ticks = get_cpu_ticks(pid) - ticks
        requests = len(environment.model.requests) - requests
        print(f"a waiting run in 10 s: {ticks} CPU ticks, {requests} model requests")
