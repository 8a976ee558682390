import os
import platform
import subprocess
import sys

from . import chat, commands, cost, main_thread, redaction, search, sizes, soak, tmux, transcripts, undo, workers

BENCHMARKS = {
    "start": chat.measure_startup,
    "private": chat.measure_private_startup,
    "redaction": redaction.measure_redaction,
    "turn": chat.measure_codex_turn,
    "pi": chat.measure_pi_turn,
    "stream": chat.measure_streaming,
    "resume": chat.measure_resume,
    "storage": transcripts.measure_storage,
    "chats": transcripts.measure_chat_search,
    "search": search.measure_search,
    "complete": search.measure_completion,
    "workers": workers.measure_workers,
    "tmux": tmux.measure_wait,
    "undo": undo.measure_undo,
    "commands": commands.measure_commands,
    "cost": cost.measure_cost,
    "main_thread": main_thread.measure_main_thread,
    **sizes.BENCHMARKS,
    "soak": soak.run_soak_test,
}

names = sys.argv[1:] or list(BENCHMARKS)
if not set(names) <= set(BENCHMARKS):
    sys.exit(f"Benchmarks: {' '.join(BENCHMARKS)}")
if len(names) > 1:
    # Run each benchmark in its own process: spawning gets slower with the memory that earlier benchmarks leave
    # allocated.
    statuses = [subprocess.run([sys.executable, "-m", "bench", name]).returncode for name in names]
    sys.exit(any(statuses))
machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
print(f"\n## {names[0]} ({machine})", flush=True)
BENCHMARKS[names[0]]()
