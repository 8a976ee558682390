"""`chat` between pipes, and the `review` subcommand."""

import json
import subprocess

import pytest
from harness.model import DEFAULT_TIMEOUT_SECONDS, make_call_response, make_text_response


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_piped_input_is_sent_with_the_prompt(latest_codex_env, encoding):
    latest_codex_env.model.queue_replies(make_text_response("Fine."))
    sidecar = latest_codex_env.spawn_sidecar("chat", "explain")
    sidecar.communicate(f"é failed\r\nin {latest_codex_env.project}/a.py\r\n".encode(encoding))
    assert sidecar.returncode == 0
    (prompt,) = latest_codex_env.model.last_request.prompts
    assert prompt.startswith("explain\n")
    assert '"standard input">\né failed\nin root-1:a.py\n' in prompt


def test_an_input_that_stays_open_and_empty_is_not_waited_for(latest_codex_env):
    latest_codex_env.model.queue_replies(make_text_response("Fine."))
    with latest_codex_env.spawn_sidecar("chat", "go") as sidecar:
        assert sidecar.wait(DEFAULT_TIMEOUT_SECONDS) == 0
    assert latest_codex_env.model.last_request.prompts == ["go"]


def test_too_much_input_is_refused(latest_codex_env):
    result = latest_codex_env.run_sidecar("chat", "go", input="x" * 900_001)
    assert (result.returncode, "over 900000 bytes" in result.stderr) == (1, True)


def test_a_piped_line_never_runs_a_shell_command(latest_codex_env):
    latest_codex_env.model.queue_replies(make_text_response("Fine."))
    latest_codex_env.run_sidecar("chat", input="!touch ran\n").check_returncode()
    assert latest_codex_env.model.last_request.prompts == ["!touch ran"]


def test_the_turn_finishes_after_the_reader_has_exited(latest_codex_env):
    model = latest_codex_env.model
    barrier = model.create_barrier()
    model.queue_replies(
        [make_text_response("One\n", barrier, "Two\n"), make_call_response("create", path="a.txt", content="a")],
        make_call_response("create", path="b.txt", content="b"),
        make_text_response("Done."),
    )
    command = latest_codex_env.build_command("chat", "--approve", "all", "go")
    options = {"cwd": latest_codex_env.project, "env": latest_codex_env.variables}
    sidecar = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, **options)
    sidecar.stdout.readline()
    sidecar.stdout.close()
    barrier.open()
    assert sidecar.wait(DEFAULT_TIMEOUT_SECONDS) == 0
    assert sorted(latest_codex_env.read_project_files()) == ["a.txt", "b.txt"]


def test_hunks_are_listed_kept_and_reverted(latest_codex_env):
    def list_hunks(*arguments):
        result = latest_codex_env.run_sidecar("review", "--json", *arguments)
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    source = "one\n" + "-\n" * 20 + "two\n"
    latest_codex_env.write_file("a.txt", source)
    replacements = [{"old": "one", "new": "1"}, {"old": "two", "new": "2"}]
    latest_codex_env.model.queue_replies(
        make_call_response("read", path="a.txt"),
        make_call_response("write", path="a.txt", replacements=replacements),
        make_text_response("Done."),
    )
    latest_codex_env.run_sidecar("chat", "--approve", "all", "go").check_returncode()
    first, second = list_hunks()
    assert (second["path"], second["line"]) == ("a.txt", 22)
    assert second["text"].startswith("@@")
    assert second["text"].endswith("-two\n+2\n")
    assert f"Hunk {first['id']}" in latest_codex_env.run_sidecar("review", "--chat").stdout
    assert latest_codex_env.run_sidecar("review", "--revert", first["id"], "--keep", "unknown").returncode == 1
    assert list_hunks("--revert", first["id"], "--keep", second["id"]) == []
    assert latest_codex_env.read_file("a.txt") == source.replace("two", "2")
