"""Process inspection. This module is separate because it needs psutil, which the demo does not install."""

import contextlib

import psutil


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def get_child_processes(parent_pid):
    """Maps the pid of each running child of `parent_pid` to its command line."""
    command_lines = {}
    for child in psutil.Process(parent_pid).children():
        with contextlib.suppress(psutil.NoSuchProcess):
            command_lines[child.pid] = " ".join(child.cmdline())
    return {pid: command for pid, command in command_lines.items() if is_running(pid)}


def list_sleep_processes(directory):
    """Lists the `sleep` processes in `directory`. A process id from within the sandbox means nothing outside."""
    processes = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.name() == "sleep" and process.cwd() == str(directory):
                processes.append(process)
    return processes
