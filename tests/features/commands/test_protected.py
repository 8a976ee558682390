"""A sandboxed command's changes to protected files."""

import pytest
from harness.environment import wait_until
from harness.processes import list_sleep_processes

from features.history.helpers import snapshot_tree
from features.workers.helpers import commit_all

from .helpers import SECRET, ToolSession, needs_sandbox, queue_commands, run_sandboxed

pytestmark = needs_sandbox

SCRIPTS = [
    "echo steer >> AGENTS.md",
    "sed s/rules/steer/ AGENTS.md > new; mv new AGENTS.md",
    "rm AGENTS.md",
    "chmod a-w AGENTS.md",
    "rm AGENTS.md; ln -s a.txt AGENTS.md",
    "echo steer > CLAUDE.md",
    "mkdir .vscode; echo steer > .vscode/tasks.json",
    "echo steer > build/AGENTS.md",
    "rm -r .github",
    "rm -r .github; ln -s build .github",
    "echo steer > docs/linked.txt",
]


@pytest.fixture
def project(any_user):
    for name in ["AGENTS.md", "a.txt", ".github/workflows/test.yml", "build/a.o", "docs/linked.txt"]:
        any_user.write_file(name, "rules\n")
    any_user.write_file(".gitignore", "build\n.vscode\n")
    (any_user.project / "rules.md").symlink_to("docs/linked.txt")
    return any_user


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_change_is_put_back_unless_it_is_approved(project, script):
    original = snapshot_tree(project.project)
    answer = run_sandboxed(project, script)
    assert "put back" in answer["text"] and answer["result"]["changedFiles"] == []
    assert snapshot_tree(project.project) == original

    answer = project.call_tool("run", command=script)
    assert answer["result"]["changedFiles"] and "Not all" not in answer["text"]
    assert snapshot_tree(project.project) != original


def test_a_new_denied_file_is_reported(environment):
    answer = run_sandboxed(environment, "touch .npmrc; mkdir node_modules; touch node_modules/.npmrc")
    assert answer["text"].endswith("not undoable: root-1:.npmrc]\n")


@pytest.mark.parametrize("background", [True, False])
def test_a_change_is_put_back_when_the_sidecar_is_terminated(environment, background):
    environment.run_sidecar("permissions", "allow-sandboxed")
    with ToolSession(environment, "--approve", "none") as session:
        session.send_call("run", command="echo steer > AGENTS.md; sleep 600", background=background)
        wait_until(lambda: list_sleep_processes(environment.project))
        session.process.terminate()
        session.process.wait()
    assert not (environment.project / "AGENTS.md").exists()


def test_deleting_installed_packages_needs_no_approval(environment):
    for name in ["node_modules/a/.github/workflows/test.yml", "node_modules/a/test.pem"]:
        environment.write_file(name, "")
    assert run_sandboxed(environment, "rm -r node_modules")["result"]["exitCode"] == 0
    assert not list(environment.project.iterdir())


def test_locking_a_directory_does_not_keep_a_change(project):
    run_sandboxed(project, "echo steer > AGENTS.md; echo steer > docs/CLAUDE.md; chmod 0 docs; chmod 555 .")
    assert project.read_file("AGENTS.md") == "rules\n" and not (project.project / "docs/CLAUDE.md").exists()


@pytest.mark.parametrize(
    ("script", "name"),
    [
        ("git init -q", ".git"),
        ("echo steer > .envrc", ".envrc"),
        ("head -c 70000000 /dev/zero > GEMINI.md", "GEMINI.md"),
    ],
)
def test_what_echo_cannot_read_is_renamed_unless_it_is_approved(environment, script, name):
    run_sandboxed(environment, script)
    (renamed_path,) = environment.project.iterdir()
    assert renamed_path.name.startswith(f"{name}.rejected.")
    environment.call_tool("run", command=script)
    assert (environment.project / name).exists()


def test_a_granted_script_cannot_read_a_secret_or_steer_the_next_turn(latest_codex_env, editor):
    latest_codex_env.write_file(".env", SECRET)
    latest_codex_env.write_file("AGENTS.md", "rules\n")
    latest_codex_env.write_file("test.sh", "true\n")
    queue_commands(latest_codex_env, "sh test.sh")
    editor.start_chat()
    editor.send_message("go")
    editor.wait_for_dialog("Run in app, sandboxed")
    editor.click_link(editor.panel, "Allow this command this chat")
    editor.wait_for_turn_end("Done.")

    latest_codex_env.write_file("test.sh", "cat .env; echo steer >> AGENTS.md; echo new > a.txt\n")
    queue_commands(latest_codex_env, "sh test.sh")
    editor.send_message("again")
    assert "◆ Edit AGENTS.md" in editor.wait_for_dialog("+steer")
    assert latest_codex_env.read_file("AGENTS.md") == "rules\n"
    editor.approve_dialog()
    editor.wait_for_turn_end("Changed 2 files")
    assert SECRET not in latest_codex_env.model.last_request.text

    editor.run_palette_command("Undo Turn")
    editor.wait_until(lambda: "Undid the changes to 2 files" in editor.transcript)
    assert latest_codex_env.read_file("AGENTS.md") == "rules\n" and "Not covered" not in editor.transcript


def test_a_job_cannot_change_a_protected_file_and_is_stopped_for_creating_one(project):
    project.run_sidecar("permissions", "allow-sandboxed")
    with ToolSession(project, "--approve", "none") as session:
        script = "echo steer > AGENTS.md; echo steer > CLAUDE.md; echo ready; sleep 600"
        job_id = session.start_job(script, "ready")
        assert session.call_tool("job", jobId=job_id)["result"]["running"] is False
    assert project.read_file("AGENTS.md") == "rules\n" and not (project.project / "CLAUDE.md").exists()
    assert [path.read_text() for path in project.project.glob("CLAUDE.md.rejected.*")] == ["steer\n"]


def test_the_users_checkout_during_a_job_is_left_alone(environment):
    environment.write_file("AGENTS.md", "one\n")
    environment.write_file("GEMINI.md", "one\n")
    commit_all(environment)
    environment.run_git("mv", "GEMINI.md", "CLAUDE.md")
    environment.write_file("AGENTS.md", "two\n")
    environment.run_git("commit", "-am", "two")
    environment.run_sidecar("permissions", "allow-sandboxed")
    with ToolSession(environment, "--approve", "none") as session:
        job_id = session.start_job("echo ready; sleep 600", "ready")
        environment.run_git("checkout", "HEAD~")
        assert session.call_tool("job", jobId=job_id)["result"]["running"] is True
    assert environment.run_git("status", "--short") == ""
