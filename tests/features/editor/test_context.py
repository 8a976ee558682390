"""What goes with a message, `@` completion, and links in the transcript."""

import base64
import unicodedata
import webbrowser

import pytest
from harness.model import make_text_response

from features.conformance.test_tools import PIXEL_PNG_BASE64
from features.editor.helpers import SOURCE


def send_and_get_prompt(environment, editor):
    environment.model.queue_replies(make_text_response("Done."))
    editor.run_turn("look", "Done.")
    return environment.model.last_request.prompts[-1]


def complete_text(editor, text):
    editor.clear_view(editor.prompt)
    editor.type_text(text, editor.prompt)
    return editor.get_completions()


def add_second_root(environment, editor):
    root = environment.home / "library"
    (root / "src").mkdir(parents=True)
    (root / "src/main.py").write_text(SOURCE)
    editor.window.set_project_data({"folders": [{"path": str(environment.project)}, {"path": str(root)}]})
    return root


def test_the_selection_is_shown_sent_and_can_be_left_out(latest_codex_env, editor):
    view = editor.open_file(latest_codex_env.write_file("a.py", SOURCE))
    editor.start_chat()
    editor.select_region(view, view.text_point(2, 0), view.text_point(5, 0))
    editor.wait_until(lambda: "Selected: a.py, lines 3-5" in editor.get_phantom_text(editor.prompt))
    prompt = send_and_get_prompt(latest_codex_env, editor)
    assert "Selected: root-1:a.py#L3-L5" in prompt
    assert "value_3" not in prompt
    assert "❯ look\n  [a.py#L3-L5]" in editor.transcript

    editor.click_link(editor.prompt, "Leave out")
    assert "Selected" not in editor.get_phantom_text(editor.prompt)
    assert "Selected" not in send_and_get_prompt(latest_codex_env, editor)
    editor.select_region(view, 0, 3)
    assert "Selected: root-1:a.py#L1\n" in send_and_get_prompt(latest_codex_env, editor)


def test_a_file_from_outside_is_attached_by_name_unless_it_is_denied(latest_codex_env, editor):
    for name in ("notes.txt", ".env"):
        (latest_codex_env.home / name).write_bytes("\ufeffcafé\r\n".encode("utf-16-le"))
        editor.run_palette_command("Attach File")
        editor.app.file_dialog(str(latest_codex_env.home / name))
    editor.wait_until(lambda: ".env is on the deny list" in editor.transcript)
    prompt = send_and_get_prompt(latest_codex_env, editor)
    assert '<attachment name="notes.txt">\ncafé\n' in prompt
    assert prompt.count("café") == 1
    assert str(latest_codex_env.home) not in prompt


def test_add_to_chat_works_on_an_image_tab(latest_codex_env, editor):
    editor.open_file(latest_codex_env.write_file("a.png", base64.b64decode(PIXEL_PNG_BASE64)))
    editor.run_menu_command("Tab Context", group=0, index=0)
    editor.wait_until(lambda: editor.prompt and editor.get_text(editor.prompt) == "@a.png ")


def test_completion_goes_on_in_any_path(latest_codex_env, editor):
    korean_name = unicodedata.normalize("NFD", "한글.md")
    for name in ("src/main.py", "my notes.md", "app/(auth)/page.tsx", "@scope/index.ts", korean_name):
        latest_codex_env.write_file(name, "")
    editor.start_chat()
    for typed_text, expected in [
        ("see @src/ma", "see @src/main.py"),
        ('@"my', '@"my notes.md"'),
        ('@"my no', '@"my notes.md"'),
        ("@app/(auth)/p", "@app/(auth)/page.tsx"),
        ("(@src/m", "(@src/main.py"),
        ("@@scope/i", "@@scope/index.ts"),
        ("@한", f"@{korean_name}"),
    ]:
        assert expected in complete_text(editor, typed_text)
    assert complete_text(editor, "plain words") == []
    editor.clear_view(editor.prompt)
    editor.type_text("@한글.md ", editor.prompt)
    assert f"@root-1:{korean_name}" in send_and_get_prompt(latest_codex_env, editor)


def test_the_name_of_a_root_works_where_its_id_does(latest_codex_env, editor):
    latest_codex_env.write_file("src/main.py", "")
    add_second_root(latest_codex_env, editor)
    editor.start_chat()
    assert complete_text(editor, "@src/ma") == ["@root-1:src/main.py", "@root-2:src/main.py"]
    assert complete_text(editor, "@root-1:src/ma") == ["@root-1:src/main.py"]
    assert complete_text(editor, "@library:src/ma") == ["@root-2:src/main.py"]
    assert complete_text(editor, "@libr")[0] == "@root-2:."
    editor.clear_view(editor.prompt)
    editor.type_text("@library:src/main.py#L3 ", editor.prompt)
    assert send_and_get_prompt(latest_codex_env, editor).startswith("@root-2:src/main.py#L3 look")


def test_a_symbol_completes_to_its_lines(latest_codex_env, editor):
    latest_codex_env.write_file("a.py", "import os\nclass Lexer:\n    def tokenize(self):\n        pass\n")
    editor.start_chat()
    assert complete_text(editor, "@token") == ["@a.py#L3-L4"]
    assert complete_text(editor, "@lex") == ["@a.py#L2-L4"]


def open_link(environment, editor, line, word):
    environment.model.queue_replies(make_text_response(line))
    editor.start_chat()
    editor.run_turn("where?", line)
    editor.window.focus_view(editor.transcript_view)
    editor.select_region(editor.transcript_view, editor.transcript.rindex(word))
    assert editor.press_keys("enter")


def assert_file_opens(editor, path):
    view = editor.wait_until(lambda: editor.window.find_open_file(str(path)))
    editor.wait_until(lambda: not view.is_loading() and view.rowcol(view.sel()[0].b)[0] == 2)
    assert editor.window.get_view_index(view)[0] == 0


@pytest.mark.parametrize(
    ("line", "word", "path"),
    [
        ("See first.py and `app/[id]/page.tsx:3`.", "page", "app/[id]/page.tsx"),
        ("See first.py and docs/my notes.md:3 too", "notes", "docs/my notes.md"),
        ("See first.py and Button.tsx:3.", "Button", "src/ui/Button.tsx"),
        ('first.py: File "a.py", line 3, in main', "a.py", "a.py"),
        ("first.py: a.cs(3,5): error", "a.cs", "a.cs"),
    ],
)
def test_a_link_opens_at_its_line(latest_codex_env, editor, line, word, path):
    latest_codex_env.write_file("first.py", SOURCE)
    expected_path = latest_codex_env.write_file(path, SOURCE)
    open_link(latest_codex_env, editor, line, word)
    assert_file_opens(editor, expected_path)


def test_a_path_that_two_roots_have_opens_a_picker(latest_codex_env, editor):
    latest_codex_env.write_file("src/main.py", SOURCE)
    root = add_second_root(latest_codex_env, editor)
    open_link(latest_codex_env, editor, "In src/main.py:3.", "main")
    editor.select_item("root-2:src/main.py")
    assert_file_opens(editor, root / "src/main.py")


def test_a_url_opens_in_the_browser(latest_codex_env, editor, monkeypatch):
    opened_urls = []
    monkeypatch.setattr(webbrowser, "open", opened_urls.append)
    open_link(latest_codex_env, editor, "Read [this](https://example.com/a_(b)?c=1).", "example")
    assert editor.wait_until(lambda: opened_urls) == ["https://example.com/a_(b)?c=1"]
