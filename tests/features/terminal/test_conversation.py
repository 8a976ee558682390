"""`echo-sidecar chat` on a terminal."""

import os
import pty
import select
import subprocess
import termios

import pytest
from harness.environment import wait_until
from harness.model import DEFAULT_TIMEOUT_SECONDS, make_call_response, make_text_response

from features.terminal.helpers import queue_edit_replies


class TerminalChat:
    """An `echo-sidecar chat` process on a pseudo-terminal."""

    def __init__(self, environment, *arguments):
        self._master, slave = pty.openpty()
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        self.process = subprocess.Popen(
            environment.build_command("chat", *arguments), cwd=environment.project, env=environment.variables, **streams
        )
        os.close(slave)
        self._unread = b""

    def wait_for_output(self, text):
        """Consumes the output up to and including `text`, and returns the part before `text`."""
        while text.encode() not in self._unread:
            assert select.select([self._master], [], [], DEFAULT_TIMEOUT_SECONDS)[0], self._unread.decode()
            self._unread += os.read(self._master, 65536)
        text_before, _, self._unread = self._unread.partition(text.encode())
        return text_before.decode()

    def press_keys(self, keys):
        with open(self._master, "wb", closefd=False) as keyboard:
            keyboard.write(keys.encode())

    def enter_line(self, line, until="❯ "):
        """Enters `line`, and returns the output between its echo and `until`."""
        self.press_keys(line + "\n")
        self.wait_for_output("\n")
        return self.wait_for_output(until)

    def is_echo_enabled(self):
        return termios.tcgetattr(self._master)[3] & termios.ECHO

    def exit_chat(self):
        os.write(self._master, b"\x04")
        assert self.process.wait(DEFAULT_TIMEOUT_SECONDS) == 0
        os.close(self._master)


def start_terminal_chat(environment):
    """Starts a chat on a pseudo-terminal and waits for its first prompt."""
    terminal = TerminalChat(environment)
    terminal.wait_for_output("❯ ")
    return terminal


@pytest.mark.parametrize(("text_before", "text_after"), [("no need to touch ", "the docs"), ("yes", "")])
@pytest.mark.parametrize("arguments", [[], ["go"]], ids=["conversation", "one turn"])
def test_text_typed_before_a_dialog_stays_a_message(latest_codex_env, arguments, text_before, text_after):
    barrier = latest_codex_env.model.create_barrier()
    latest_codex_env.model.queue_replies(
        [make_text_response("Working", barrier), make_call_response("create", path="a.txt", content="x")],
        make_text_response("Done."),
    )
    latest_codex_env.model.fallback_reply = make_text_response("Done.")
    terminal = TerminalChat(latest_codex_env, *arguments)
    if not arguments:
        terminal.wait_for_output("❯ ")
        terminal.press_keys("go\n")
    terminal.wait_for_output("Working")
    terminal.press_keys(text_before)
    terminal.wait_for_output(text_before)
    barrier.open()
    terminal.wait_for_output("? ")
    terminal.press_keys(text_after + "\n")
    terminal.wait_for_output("taken as a message")
    assert latest_codex_env.read_project_files() == {}
    terminal.press_keys("y\n")
    wait_until(lambda: latest_codex_env.model.last_request.prompts == ["go", text_before + text_after])
    assert latest_codex_env.model.last_request.results[0].startswith("Created")
    terminal.process.terminate()
    terminal.process.wait(DEFAULT_TIMEOUT_SECONDS)


def test_a_conversation_on_a_terminal(latest_codex_env):
    queue_edit_replies(latest_codex_env)
    latest_codex_env.model.fallback_reply = make_text_response("Fine.")
    terminal = TerminalChat(latest_codex_env)
    terminal.wait_for_output("❯ ")
    assert "\x1b[32m+new" in terminal.enter_line("fix it", until="? ")
    terminal.enter_line("", until="? ")
    assert latest_codex_env.read_file("a.txt") == "old\n"
    assert "Done." in terminal.enter_line("y")
    assert "Undid" in terminal.enter_line("/undo")
    assert latest_codex_env.read_file("a.txt") == "old\n"
    assert "Redid" in terminal.enter_line("/redo")
    assert "gpt-5.5" in terminal.enter_line("/model")
    terminal.enter_line("/model gpt-5.5 low")
    assert "Plan mode is on" in terminal.enter_line("/plan")
    assert "/implement" in terminal.enter_line("/tmp is a path, not a command")
    assert latest_codex_env.model.last_request.body["reasoning"]["effort"] == "low"
    assert "2. fix it" in terminal.enter_line("/rewind")
    terminal.enter_line("/rewind 2 files", until="❯ fix it")
    assert latest_codex_env.read_file("a.txt") == "old\n"
    terminal.enter_line(" again", until="Fine.")
    terminal.wait_for_output("❯ ")
    assert "✓ compact" in terminal.enter_line("/compact")
    terminal.exit_chat()

    terminal = TerminalChat(latest_codex_env)
    terminal.wait_for_output("❯ ")
    assert "fix it" in terminal.enter_line("/resume")
    terminal.enter_line("/resume last", until="❯ fix it again")
    terminal.wait_for_output("❯ ")
    terminal.exit_chat()


def test_a_bracketed_paste_is_sent_as_one_message(latest_codex_env):
    latest_codex_env.model.fallback_reply = make_text_response("Fine.")
    terminal = start_terminal_chat(latest_codex_env)
    paste = "Traceback:\n  " + "x" * 6000
    terminal.enter_line(f"\x1b[200~{paste}\x1b[201~", until="Fine.")
    assert latest_codex_env.model.last_request.prompts[-1] == paste
    terminal.wait_for_output("❯ ")
    terminal.exit_chat()


def test_the_prompt_supports_line_editing_keys(latest_codex_env):
    left = "\x1b[D"
    up = "\x1b[A"
    ctrl_c = "\x03"
    latest_codex_env.model.fallback_reply = make_text_response("Fine.")
    terminal = start_terminal_chat(latest_codex_env)
    for keys, expected_prompt in [(f"ac{left}b", "abc"), (f"{up}!", "abc!")]:
        terminal.enter_line(keys, until="Fine.")
        assert latest_codex_env.model.last_request.prompts[-1] == expected_prompt
        terminal.wait_for_output("❯ ")
    terminal.press_keys(f"half a thought{ctrl_c}")
    terminal.wait_for_output("❯ ")
    terminal.enter_line("whole", until="Fine.")
    assert latest_codex_env.model.last_request.prompts[-1] == "whole"
    terminal.wait_for_output("❯ ")
    terminal.exit_chat()


def test_sigterm_at_the_prompt_restores_terminal_echo(latest_codex_env):
    latest_codex_env.model.queue_replies(make_text_response("Fine."))
    terminal = start_terminal_chat(latest_codex_env)
    terminal.enter_line("go", until="Fine.")
    terminal.wait_for_output("❯ ")
    assert not terminal.is_echo_enabled()
    terminal.process.terminate()
    assert terminal.process.wait(DEFAULT_TIMEOUT_SECONDS) == 1
    assert terminal.is_echo_enabled()


def test_lines_pasted_during_a_turn_stay_together_and_approve_nothing(latest_codex_env):
    latest_codex_env.model.queue_replies(
        make_call_response("create", path="a", content=""), make_text_response("Fine.")
    )
    terminal = TerminalChat(latest_codex_env)
    terminal.wait_for_output("❯ ")
    terminal.enter_line("go", until="? ")
    terminal.enter_line("x\ny\nz", until="? ")
    terminal.enter_line("no, see:\nTraceback\n  line 2", until="Fine.")
    assert latest_codex_env.model.last_request.results[-1].endswith("Their note: see:\nTraceback\n  line 2")
    assert not latest_codex_env.read_project_files()
    terminal.wait_for_output("❯ ")
    terminal.exit_chat()


def test_a_mistyped_slash_command_gets_a_suggestion_and_starts_no_turn(latest_codex_env):
    terminal = start_terminal_chat(latest_codex_env)
    for line, usage in [
        ("/stauts", "/status?"),
        ("/Help", "/help?"),
        ("/plan on", "/plan [edit]?"),
        ("/undo 2", "/undo [past]?"),
    ]:
        assert f"Did you mean {usage}" in terminal.enter_line(line)
    terminal.exit_chat()
    assert not latest_codex_env.model.requests


def test_an_unknown_model_or_effort_is_reported(latest_codex_env):
    terminal = start_terminal_chat(latest_codex_env)
    assert "not in the list" in terminal.enter_line("/model gpt-55")
    assert "lists only these efforts" in terminal.enter_line("/model gpt-5.5 hgh")
    terminal.enter_line("/model gpt-5.5")
    terminal.exit_chat()


def test_text_after_no_is_the_rejection_note(latest_codex_env):
    latest_codex_env.model.queue_replies(
        make_call_response("create", path="a", content=""), make_text_response("Fine.")
    )
    terminal = start_terminal_chat(latest_codex_env)
    terminal.enter_line("go", until="? ")
    terminal.enter_line("no, use b")
    assert latest_codex_env.model.last_request.results[-1].endswith("Their note: use b")
    terminal.exit_chat()


def test_the_private_command_changes_no_setting_in_a_chat_bound_to_a_server(latest_codex_env):
    latest_codex_env.model.queue_replies(make_text_response("Fine."))
    terminal = start_terminal_chat(latest_codex_env)
    terminal.enter_line("go", until="Fine.")
    terminal.wait_for_output("❯ ")
    settings = latest_codex_env.settings_file.read_text()
    assert "nothing was changed" in terminal.enter_line("/private")
    assert latest_codex_env.settings_file.read_text() == settings
    terminal.exit_chat()


def run_two_chats(environment, second_prompt):
    """Runs one turn, starts another chat with /new, sends `second_prompt` and exits."""
    environment.model.queue_replies(make_text_response("Fine."), make_text_response("Sent."))
    terminal = start_terminal_chat(environment)
    terminal.enter_line("go", until="Fine.")
    terminal.wait_for_output("❯ ")
    terminal.enter_line("/new")
    terminal.enter_line(second_prompt, until="Sent.")
    terminal.wait_for_output("❯ ")
    terminal.exit_chat()


def test_a_slash_command_with_a_leading_space_is_sent_as_a_message(latest_codex_env):
    run_two_chats(latest_codex_env, " /plan on")
    assert [prompt.strip() for prompt in latest_codex_env.model.last_request.prompts] == ["/plan on"]


def test_an_undo_with_a_conflict_asks_on_the_terminal(latest_codex_env):
    queue_edit_replies(latest_codex_env)
    terminal = start_terminal_chat(latest_codex_env)
    terminal.enter_line("fix it", until="? ")
    terminal.enter_line("y")
    latest_codex_env.write_file("a.txt", "mine\n")
    for answer, expected in [("n", "No file was changed"), ("y", "Conflicts, left as they are")]:
        assert "a.txt was edited since" in terminal.enter_line("/undo", until="Reject")
        terminal.wait_for_output("? ")
        assert expected in terminal.enter_line(answer)
    assert latest_codex_env.read_file("a.txt") == "mine\n"
    terminal.exit_chat()


def test_resume_last_ignores_chats_of_another_agent(latest_codex_env):
    latest_codex_env.model.queue_replies(make_text_response("Fine."))
    assert latest_codex_env.run_sidecar("chat", "go").returncode == 0
    result = latest_codex_env.run_sidecar("chat", "--resume", "last", "--provider", "pi", "x")
    assert "no chat with the current agent" in result.stderr


def test_the_models_can_be_listed_after_one_that_does_not_exist(pi):
    terminal = TerminalChat(pi)
    terminal.wait_for_output("❯ ")
    terminal.enter_line("/model no-such-model")
    terminal.enter_line("go", until="❯ go")
    assert "scripted/first  off minimal" in terminal.enter_line("\x15/model", until="scripted/second")
    terminal.wait_for_output("❯ ")
    terminal.exit_chat()
