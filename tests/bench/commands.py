"""What the sandbox and the snapshots add to a command."""

import contextlib
import itertools
import shutil
import subprocess
import time

from harness.model import make_call_response, make_text_response

from .measure import SidecarProcess, create_environment, measure_medians, measure_seconds, print_comparison
from .search import get_linux_tree, time_ripgrep
from .sizes import STDLIB_FILES, time_command

FILE_COUNT = 5000
CALLS_PER_TURN = 20


def time_true(sidecar):
    started = time.perf_counter()
    assert sidecar.call_tool("run", command="true")["result"]["sandboxed"]
    return time.perf_counter() - started


def start_sidecar(environment):
    return SidecarProcess(environment, "tool", "--approve", "none")


def time_in_new_process(environment):
    started = time.perf_counter()
    with start_sidecar(environment) as sidecar:
        time_true(sidecar)
        return time.perf_counter() - started


def time_codex_sandbox(environment):
    command = [environment.bin_directory / "codex", "sandbox", "true"]
    options = {"cwd": environment.project, "env": environment.variables, "check": True, "capture_output": True}
    return measure_seconds(lambda: subprocess.run(command, **options))


def time_first_command(environment, label):
    """Prints the time and the storage of a project's first command ever."""
    environment.run_sidecar("permissions", "allow-sandboxed").check_returncode()
    seconds = time_in_new_process(environment)
    paths = (environment.state_directory / "backups").rglob("*")
    print(
        f"{label}, the first command ever: {seconds:.2f} s, {sum(path.stat().st_size for path in paths) / 1e6:.0f} MB"
    )


def time_chat_turn(environment, tool, **arguments):
    """Returns the time of one call within a turn, without the first one."""
    times = []

    def create_reply(request):
        times.append(time.perf_counter())
        return make_call_response(tool, **arguments)(request)

    environment.model.queue_replies(*[create_reply] * (CALLS_PER_TURN + 2), make_text_response("Done."))
    time_command(environment, *environment.build_command("chat", "go"))
    return (times[-1] - times[1]) / CALLS_PER_TURN


def measure_medium_project():
    with create_environment() as environment:
        environment.use_private_server()
        for number, path in zip(range(FILE_COUNT), itertools.cycle(STDLIB_FILES)):
            environment.write_file(
                f"d{number // 250}/e{number // 20}/f{number}.py", f"{path.read_text('utf-8')}# {number}\n"
            )
        for command in ("init", "add .", "commit -m start"):
            environment.run_git(*command.split())
        environment.write_file(".env", "A=1\n")
        time_first_command(environment, "5,000 files")
        with start_sidecar(environment) as sidecar:
            time_true(sidecar)
            warm_time, new_time, peer_time = measure_medians(
                lambda: time_true(sidecar),
                lambda: time_in_new_process(environment),
                lambda: time_codex_sandbox(environment),
                rounds=21,
            )
        print_comparison("`run true`, against `codex sandbox true`", warm_time, peer_time, 0.5)
        print_comparison("The same in a new process, with its start and the self-test", new_time, peer_time)
        run_time, pwd_time = measure_medians(
            lambda: time_chat_turn(environment, "run", command="true"),
            lambda: time_chat_turn(environment, "pwd"),
            rounds=3,
        )
        print_comparison(
            "What `run true` adds to a step of a chat, against `codex sandbox true`",
            run_time - pwd_time,
            peer_time,
            0.5,
        )


def measure_linux_tree(tree, label):
    with create_environment() as environment:
        environment.project = tree
        time_first_command(environment, label)
        print(f"{label}, the first command of a later process: {time_in_new_process(environment):.2f} s")
        with start_sidecar(environment) as sidecar:
            time_true(sidecar)
            times = measure_medians(lambda: time_true(sidecar), lambda: time_ripgrep(tree, "-F", "tcp_v4_do_rcv"))
        print_comparison(f"{label}, a later command, against one ripgrep search", *times, 1)


@contextlib.contextmanager
def commit_temporarily(tree):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "gc.auto=0", "-C", tree]
    try:
        for command in ("init -q", "add .", "commit -qm start"):
            subprocess.run([*git, *command.split()], check=True)
        yield
    finally:
        shutil.rmtree(tree / ".git")


def measure_commands():
    measure_medium_project()
    tree = get_linux_tree()
    # ripgrep's first search fills the page cache.
    time_ripgrep(tree, "-F", "tcp_v4_do_rcv")
    if (tree / ".git").exists():
        measure_linux_tree(tree, "Linux, in git")
        return
    measure_linux_tree(tree, "Linux, without git")
    with commit_temporarily(tree):
        measure_linux_tree(tree, "Linux, in git")
