"""What a job costs a model: requests and request bytes, with echo's tools and with Codex's own shell."""

import json
import shutil
import subprocess
from collections import namedtuple

from harness.model import make_call_response, make_script_response, make_text_response

from .jobs import JOBS, prepare_project
from .measure import create_environment, print_comparison

Cost = namedtuple("Cost", "request_count byte_count first_byte_count tree")


def run_with_echo(environment, job):
    environment.run_sidecar("permissions", "allow-sandboxed").check_returncode()
    environment.model.queue_replies(*(make_call_response(tool, **arguments) for tool, arguments in job.echo_calls))
    environment.model.queue_replies(make_text_response("Done."))
    environment.run_sidecar("chat", "--approve", "edits", job.prompt).check_returncode()


def format_step(step):
    """Returns the line of a code-mode script that runs a command or applies a patch."""
    if step.startswith("*** Begin Patch"):
        return f"text(await tools.apply_patch({json.dumps(step)}));"
    return f"text((await tools.exec_command({json.dumps({'cmd': step, 'yield_time_ms': 30000})})).output);"


def run_with_shell(environment, job, requests):
    """Each of `requests` is the steps that one model request asks for."""
    environment.model.queue_replies(*(make_script_response("\n".join(map(format_step, steps))) for steps in requests))
    environment.model.queue_replies(make_text_response("Done."))
    # One package's tests listen on loopback, which Codex's sandbox refuses by default.
    sandbox = ["--sandbox", "workspace-write", "--config", "sandbox_workspace_write.network_access=true"]
    command = [environment.bin_directory / "codex", "exec", *sandbox, job.prompt]
    options = {"cwd": environment.project, "env": environment.variables, "stdin": subprocess.DEVNULL}
    subprocess.run(command, capture_output=True, check=True, **options)


def run_with_single_steps(environment, job):
    run_with_shell(environment, job, [[step] for steps in job.shell_rounds for step in steps])


def run_with_batched_steps(environment, job):
    run_with_shell(environment, job, job.shell_rounds)


def measure_job(job, run_job):
    with create_environment() as environment:
        environment.use_private_server(model=None)
        shutil.copytree(prepare_project(job), environment.project, symlinks=True, dirs_exist_ok=True)
        run_job(environment, job)
        results = "\n".join(environment.model.last_request.results)
        for text in job.expected_texts:
            assert text in results, f"{run_job.__name__} did not show {text!r}:\n{results}"
        sizes = [request.byte_count for request in environment.model.requests]
        environment.run_git("add", "--all")
        return Cost(len(sizes), sum(sizes), sizes[0], environment.run_git("write-tree"))


def measure_cost():
    sides = {"echo": run_with_echo, "one step a request": run_with_single_steps, "batched": run_with_batched_steps}
    costs = {name: [measure_job(job, run_job) for job in JOBS] for name, run_job in sides.items()}
    for job, job_costs in zip(JOBS, zip(*costs.values())):
        assert len({cost.tree for cost in job_costs}) == 1, f"the trees of {job.name} differ"
        figures = (f"{name} {cost.request_count} / {cost.byte_count}" for name, cost in zip(sides, job_costs))
        print(f"{job.name}, requests / bytes: {', '.join(figures)}")
    echo_costs = costs.pop("echo")
    for name, shell_costs in costs.items():
        for field, unit in (("request_count", "requests"), ("byte_count", "bytes")):
            totals = [sum(getattr(cost, field) for cost in side) for side in (echo_costs, shell_costs)]
            print_comparison(f"Against the shell, {name}", *totals, target=0.5, unit=unit)
    first_sizes = [side[0].first_byte_count for side in (echo_costs, costs["batched"])]
    print_comparison("The first request", *first_sizes, target=0.55, unit="bytes")
