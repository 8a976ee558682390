"""`tmux wait` against polling `capture-pane` twice a second."""

import random
import subprocess
import sys
import time

from harness.tmux import Tmux

from .measure import create_environment, get_cpu_ticks, measure_medians, print_comparison

POLL_SCRIPT = 'until tmux -S "$0" capture-pane -p -J -t a -S -1000 | grep -q "$1"; do sleep 0.5; done'


def measure_wait():
    rng = random.Random(1)
    with create_environment() as environment:
        tmux = Tmux(environment)
        tmux.create_session("a", "echo 'ready>'; cat")
        terminal = tmux.run_tmux("display", "-p", "#{pane_tty}")

        def measure_delay(command):
            """Returns the seconds from the output to the exit of `command`.

            The output is written at a random point in the polling cycle.
            """
            marker = f"mark{rng.randrange(sys.maxsize)}"
            waiter = subprocess.Popen([*command, marker], env=environment.variables)
            time.sleep(0.2 + rng.random() / 2)
            with open(terminal, "w") as screen:
                print(marker, file=screen)
                started = time.perf_counter()
            assert waiter.wait() == 0
            return time.perf_counter() - started

        wait_command = tmux.build_command("wait", "--session", "a", "--pattern")
        delays = measure_medians(
            lambda: measure_delay(wait_command),
            lambda: measure_delay(["sh", "-c", POLL_SCRIPT, tmux.socket]),
            rounds=21,
        )
        print_comparison("Delay", *delays, target=1 / 20)
        waiter = subprocess.Popen([*wait_command, "never"], env=environment.variables)
        time.sleep(1)
        initial_ticks = get_cpu_ticks(waiter.pid)
        time.sleep(5)
        print(f"CPU ticks in 5 s of waiting: {get_cpu_ticks(waiter.pid) - initial_ticks}")
        waiter.kill()
        tmux.close()
