"""Plans for background runs."""

import json

WRITE_ACCESS = {"sandbox": "workspace-write"}
WORKTREE_ISOLATION = {**WRITE_ACCESS, "isolation": "worktree"}


def make_worker(name, **fields):
    return {
        "name": name,
        "backend": "codex",
        "cwd": "root-1:.",
        "role": "helper",
        "instruction": f"Task of {name}.",
        **fields,
    }


def make_plan(*workers, **fields):
    return {"goal": "A goal.", "plan": "A plan.", "workers": list(workers), **fields}


def write_plan_file(environment, *workers, **fields):
    path = environment.directory / "plan.json"
    path.write_text(json.dumps(make_plan(*workers, **fields)))
    return path
