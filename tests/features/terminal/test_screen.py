"""What `echo-sidecar chat` draws, in a real tmux pane of 80 columns."""

import shlex

import pytest
from harness.environment import wait_until
from harness.model import make_call_response, make_text_response
from harness.tmux import Tmux

pytestmark = pytest.mark.unix


class Screen:
    def __init__(self, environment):
        self.tmux = Tmux(environment)
        command = shlex.join(environment.build_command("chat"))
        self.tmux.run_tmux("new-session", "-d", "-x", "80", "-y", "40", "-s", "chat", command)
        self.wait_for_end("❯")

    def get_text(self):
        return self.tmux.run_tmux("capture-pane", "-p", "-t", "chat").rstrip()

    def press_keys(self, *keys):
        self.tmux.run_tmux("send-keys", "-t", "chat", *keys)

    def wait_for_end(self, text):
        wait_until(lambda: self.get_text().endswith(text))
        return self.get_text()


@pytest.fixture
def screen(latest_codex_env):
    screen = Screen(latest_codex_env)
    yield screen
    print(screen.get_text())
    screen.tmux.close()


def test_tab_completes_references_and_commands(latest_codex_env, screen):
    latest_codex_env.write_file("src/parser.py", "")
    screen.press_keys("see @src/pa", "Tab")
    screen.wait_for_end("❯ see @src/parser.py")
    screen.press_keys("C-u", "/perm", "Tab")
    screen.wait_for_end("❯ /permissions")


def test_typing_shows_beside_the_spinner_and_escape_stops(latest_codex_env, screen):
    model = latest_codex_env.model
    model.queue_replies(make_text_response("**First** line\nsecond", model.create_barrier()))
    screen.press_keys("go", "Enter")
    wait_until(lambda: "second" in screen.get_text())
    screen.wait_for_end("Esc stops")
    screen.press_keys("later界")
    screen.wait_for_end("❯ later界")
    screen.press_keys("BSpace")
    screen.wait_for_end("❯ later")
    screen.press_keys("Escape")
    screen.wait_for_end("❯ go\n**First** line\nsecond\n◆ Stopped.\n❯ later")


def test_a_dialog_rings_and_long_output_is_folded(latest_codex_env, screen):
    latest_codex_env.model.queue_replies(make_call_response("run", command="seq 342"), make_text_response("Done."))
    screen.tmux.run_tmux("set-hook", "-g", "alert-bell", "set -g @has_rung yes")
    screen.press_keys("go", "Enter")
    screen.wait_for_end("?")
    wait_until(lambda: screen.tmux.run_tmux("show", "-gv", "@has_rung") == "yes")
    screen.press_keys("y", "Enter")
    text = screen.wait_for_end("Done.\n❯")
    assert "? y\n  ┆ 334 earlier lines, which `echo-sidecar export` prints\n  │ 335\n" in text
    assert "\n1\n2\n" in latest_codex_env.run_sidecar("export").stdout


def test_a_message_typed_before_a_dialog_can_be_the_note(latest_codex_env, screen):
    model = latest_codex_env.model
    barrier = model.create_barrier()
    create = make_call_response("create", path="a.txt", content="x")
    model.queue_replies([make_text_response("Working", barrier), create], make_text_response("Done."))
    screen.press_keys("go", "Enter")
    screen.wait_for_end("Esc stops")
    screen.press_keys("y")
    screen.wait_for_end("❯ y")
    barrier.open()
    screen.wait_for_end("? y")
    screen.press_keys("ours is b", "Enter")
    wait_until(lambda: "as the note, answer n" in screen.get_text())
    screen.press_keys("n", "Enter")
    screen.wait_for_end("Done.\n❯")
    assert model.last_request.results[0].endswith("Their note: yours is b")
