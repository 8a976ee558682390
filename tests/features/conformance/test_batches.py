"""A whole step in one call, with every agent and in both front ends."""

import pytest
from harness.model import make_call_response, make_text_response
from harness.schema import make_null, make_zero_value

RENAME = {"glob": "*.py", "replacements": [{"old": "old", "new": "new", "wholeWord": True, "all": True}]}


def queue_rename(environment):
    environment.write_file("a.py", "def old(): pass\n")
    environment.write_file("b.py", "old()\n")
    environment.model.queue_replies(
        make_call_response("search", query="old"),
        make_call_response("write", changes=[RENAME, {"path": "c.py", "content": ""}], postCommand="cat a.py b.py"),
        make_text_response("Renamed."),
    )


@pytest.mark.parametrize("make_filler", [None, make_null, make_zero_value])
def test_a_rename_with_its_test_takes_two_calls(agent, make_filler):
    agent.model.make_filler = make_filler
    agent.run_sidecar("permissions", "allow-sandboxed").check_returncode()
    queue_rename(agent)
    result = agent.run_sidecar("chat", "--approve", "edits", "rename it")
    assert result.returncode == 0, result.stderr
    assert agent.model.last_request.results[-1] == (
        "Edited root-1:a.py (+1 −1)\nEdited root-1:b.py (+1 −1)\nCreated root-1:c.py (+0 −0)\n"
        "postCommand: exit 0\ndef new(): pass\nnew()\n"
    )


def test_one_file_is_rejected_in_the_editor(agent, editor):
    queue_rename(agent)
    view = editor.open_file(agent.project / "a.py")
    editor.start_chat()
    editor.send_message("rename it")
    assert "◆ 2. Edit b.py" in editor.wait_for_dialog("Change 3 files")
    editor.click_link(editor.wait_until(lambda: editor.preview), "Next")
    editor.wait_until(lambda: editor.preview.name() == "b.py (proposed)")
    assert editor.press_keys("primary+k primary+o")
    assert "Approve all but 1" in editor.get_phantom_text(editor.panel)
    editor.approve_dialog()
    editor.wait_for_turn_end("Changed 2 files")
    assert agent.read_project_files() == {"a.py": b"def new(): pass\n", "b.py": b"old()\n", "c.py": b""}
    assert editor.get_text(view) == "def new(): pass\n"
    assert "rejected the change to root-1:b.py.]\n[postCommand was not run" in agent.model.last_request.results[-1]


def test_files_are_rejected_by_number_in_the_terminal(latest_codex_env):
    queue_rename(latest_codex_env)
    result = latest_codex_env.run_sidecar("chat", "--approve", "ask", "rename it", input="x 4\nx\nx 1, 3\n")
    assert "x NUMBERS: Approve all but these files" in result.stdout
    assert latest_codex_env.read_project_files() == {"a.py": b"def old(): pass\n", "b.py": b"new()\n"}


def test_claude_files_and_skills_are_named_but_not_loaded(agent):
    for path in ("CLAUDE.md", ".agents/skills/release/SKILL.md", ".claude/skills/lint/SKILL.md"):
        agent.write_file(path, "Private wording.")
    agent.model.queue_replies(make_text_response("Hello."))
    assert agent.run_sidecar("chat", "hi").returncode == 0
    text = agent.model.last_request.text
    assert "root-1:CLAUDE.md, root-1:.agents/skills/release/SKILL.md, root-1:.claude/skills/lint/SKILL.md" in text
    assert "Private wording" not in text


def test_a_rewind_clears_what_the_model_was_shown(latest_codex_env, editor):
    environment = latest_codex_env
    environment.write_file("a.txt", "text\n")
    environment.model.queue_replies(
        make_call_response("read", path="a.txt"),
        make_text_response("Read."),
        make_call_response("write", changes=[{"path": "a.txt", "content": "other\n"}]),
        make_text_response("Tried."),
    )
    editor.start_chat()
    editor.run_turn("look", "Read.")
    editor.run_palette_command("Rewind")
    editor.select_item("look")
    editor.select_item("Keep")
    editor.wait_until(lambda: editor.get_text(editor.prompt) == "look")
    editor.run_turn("", "Tried.")
    assert "You have not been shown root-1:a.txt" in environment.model.last_request.results[-1]
