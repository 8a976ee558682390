"""Demonstrates a bug fix in the terminal, with real Codex and a scripted model."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.environment import IsolatedEnvironment
from harness.model import make_call_response, make_edit_response, make_reasoning_response, make_text_response

SAMPLE_SOURCE = '''"""Prices for a small shop."""


def total(prices, discount_percent):
    """The sum of the prices, less the discount."""
    return sum(prices) * (1 + discount_percent / 100)


if __name__ == "__main__":
    print(total([40, 60], 10))
'''
PROMPT = "The discount makes things dearer. Fix @src/main.py#L6"


def main():
    is_interactive = sys.stdin.isatty()

    def make_paced_response(text):
        def pause_between_words():
            time.sleep(0.04 if is_interactive else 0)

        return make_text_response(*(chunk for word in text.split() for chunk in (f"{word} ", pause_between_words)))

    def make_final_response(request):
        if request.results[-1].startswith("FAILED"):
            return make_paced_response("You rejected the edit, so the file is as it was.")(request)
        return make_paced_response("Fixed `src/main.py:6`: the discount is now subtracted.")(request)

    directory = tempfile.mkdtemp()
    environment = IsolatedEnvironment(Path(directory)).use_private_server(model=None)
    try:
        environment.write_file("src/main.py", SAMPLE_SOURCE)
        environment.model.queue_replies(
            [
                make_reasoning_response("The reference points at line 6."),
                make_call_response("read", path="src/main.py"),
            ],
            [
                make_paced_response("Line 6 adds the discount."),
                make_edit_response("src/main.py", "1 + discount", "1 - discount"),
            ],
            make_final_response,
        )
        print("This is real Codex with a SCRIPTED MODEL: the replies are fixed, and no account is used.")
        print("" if is_interactive else "No terminal is attached, so the edit is approved automatically.\n")
        print(f"❯ {PROMPT}\n", flush=True)
        command = environment.build_command("chat", "--approve", "ask" if is_interactive else "edits", PROMPT)
        status = subprocess.run(command, cwd=environment.project, env=environment.variables).returncode
        print("\n$ python3 src/main.py", flush=True)
        subprocess.run([sys.executable, "src/main.py"], cwd=environment.project, check=True)
        return status
    finally:
        environment.close()
        # Codex may still be exiting, and writing to its home.
        shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(main())
