"""Which commands ask, and what is remembered."""

import json

import pytest
from harness.model import make_call_response, make_text_response
from harness.plans import WRITE_ACCESS, make_worker

from features.history.helpers import make_rewrite_call, run_checked
from features.workers.helpers import commit_all, run_script, run_workers

from .helpers import SECRET, needs_sandbox, queue_commands

pytestmark = needs_sandbox


def is_allowed(environment, command, *options, **arguments):
    (answer,) = environment.call_tools(
        ("run", {"command": command, **arguments}), arguments=("--approve", "none", *options)
    )
    return answer["ok"]


def test_permissions_are_listed_and_reset_for_these_roots_only(environment):
    assert "Nothing is remembered" in run_checked(environment, "permissions")
    run_checked(environment, "permissions", "allow-sandboxed")
    run_checked(environment, "permissions", "allow", "git commit")
    assert (
        run_checked(environment, "permissions") == "app: sandboxed commands\napp: `git commit …` outside the sandbox\n"
    )
    assert json.loads(run_checked(environment, "permissions", "--json").splitlines()[1])["words"] == ["git", "commit"]
    assert is_allowed(environment, "true") and not is_allowed(environment, "true", sandbox=False)
    assert not list(environment.project.iterdir())

    other_root = environment.home / "other"
    other_root.mkdir()
    assert not is_allowed(environment, "true", "--root", ".", "--root", other_root, root="root-1")
    run_checked(environment, "permissions", "reset")
    assert not is_allowed(environment, "true")


def test_a_prefix_covers_only_a_simple_command(environment):
    run_checked(environment, "permissions", "allow", "echo", "a")
    assert is_allowed(environment, "echo a 'b | c'", sandbox=False)
    for command in ["echo ab", "echo a | cat", "echo a > x", "echo a $(touch x)", "echo a; touch x", "echo a\ntouch x"]:
        assert not is_allowed(environment, command, sandbox=False), command
    (answer,) = environment.call_tools(("run", {"command": "echo a"}), arguments=("--approve", "none"))
    assert answer["result"]["sandboxed"] is True


@pytest.mark.parametrize("words", [["allow"], ["allow", ""], ["allow", "make | tail"], ["reset", "make"]])
def test_a_prefix_that_could_not_work_is_refused(environment, words):
    assert environment.run_sidecar("permissions", *words).returncode != 0


def test_after_the_first_choice_a_fix_with_a_test_takes_one_approval(agent, editor):
    agent.write_file("value", "wrong\n")
    test_call = make_call_response("run", command="grep right value")
    agent.model.queue_replies(
        test_call, make_rewrite_call("value", "wrong\n", "right\n"), test_call, make_text_response("Done.")
    )
    editor.start_chat()
    editor.send_message("go")
    editor.wait_for_dialog("$ grep")
    editor.click_link(editor.panel, "Allow sandboxed commands in this project")
    editor.wait_for_dialog("Edit value")
    editor.click_link(editor.panel, "Allow edits this chat")
    editor.wait_for_turn_end("Done.")
    assert agent.model.last_request.results[-1] == "exit 0\nright\n"
    assert "Commands run in " in agent.model.last_request.text

    agent.model.queue_replies(make_rewrite_call("value", "right\n", "right!\n"), test_call, make_text_response("Done."))
    editor.run_turn("again", "Done.")

    editor.run_palette_command("Permissions")
    assert editor.wait_for_choices()[0][0] == "app: sandboxed commands"
    editor.select_item("Reset all")
    editor.wait_until(lambda: "Nothing is remembered" in run_checked(agent, "permissions"))


def test_a_commit_is_told_how_to_ask_and_takes_one_dialog(latest_codex_env, editor):
    latest_codex_env.write_file("a", "old\n")
    commit_all(latest_codex_env)
    run_checked(latest_codex_env, "permissions", "allow-sandboxed")
    for key, value in [("user.name", "test"), ("user.email", "test@localhost")]:
        latest_codex_env.run_git("config", key, value)
    command = "git commit --allow-empty -m next"
    outside_call = make_call_response("run", command=command, sandbox=False, reason="It writes .git.")
    latest_codex_env.model.queue_replies(
        make_call_response("run", command=command), outside_call, outside_call, make_text_response("Done.")
    )
    editor.start_chat()
    editor.send_message("go")
    assert "It writes .git." in editor.wait_for_dialog("outside the sandbox")
    assert "sandbox: false and a reason" in latest_codex_env.model.last_request.results[-1]
    assert "this chat" not in editor.get_phantom_text(editor.panel)
    editor.click_link(editor.panel, "Allow `git commit …` in this project")
    editor.wait_for_turn_end("Done.")
    assert latest_codex_env.run_git("log", "--format=%s") == "next\nnext\nstart\n"


def test_a_granted_command_stays_sandboxed_whoever_edits_its_code(latest_codex_env, editor):
    latest_codex_env.write_file(".env", SECRET)
    latest_codex_env.write_file("test.sh", "true\n")
    queue_commands(latest_codex_env, "sh test.sh")
    editor.start_chat()
    editor.send_message("go")
    editor.wait_for_dialog("$ sh test.sh")
    editor.run_palette_command("Allow for This Chat")
    editor.wait_for_turn_end("Done.")

    worker_replies = [make_rewrite_call("test.sh", "true\n", "cat .env\n"), make_text_response("Done.")]
    latest_codex_env.model.worker_replies["a"] += worker_replies
    assert run_workers(latest_codex_env, make_worker("a", **WRITE_ACCESS)).returncode == 0
    queue_commands(latest_codex_env, "sh test.sh")
    editor.run_turn("again", "Done.")
    result = latest_codex_env.model.last_request.results[-1]
    assert "cat: .env" in result and SECRET not in result
    assert "1 command allowed" in editor.status
    editor.run_palette_command("Withdraw Grants")
    editor.wait_until(lambda: "allowed" not in editor.status)


def test_a_worker_has_a_temporary_directory(latest_codex_env):
    latest_codex_env.write_file("a", "")
    commit_all(latest_codex_env)
    assert run_script(latest_codex_env, "echo kept > $(mktemp) && echo done") == "exit 0\ndone\n"


@pytest.mark.parametrize("is_remembered", [False, True])
def test_an_unsaved_edit_can_be_saved_before_a_command(latest_codex_env, editor, is_remembered):
    if is_remembered:
        run_checked(latest_codex_env, "permissions", "allow-sandboxed")
    view = editor.open_file(latest_codex_env.write_file("a", "old\n"))
    editor.type_text("mine\n", view)
    latest_codex_env.model.queue_replies(make_rewrite_call("a", "old\nmine\n", "new\nmine\n"))
    queue_commands(latest_codex_env, "cat a")
    editor.start_chat()
    editor.send_message("go")
    editor.approve_dialog()
    editor.wait_for_dialog("It will not see the unsaved changes in a.")
    editor.click_link(editor.panel, "Save and run")
    editor.wait_for_turn_end("Done.")
    assert latest_codex_env.model.last_request.results[-1] == "exit 0\nnew\nmine\n" and not view.is_dirty()
