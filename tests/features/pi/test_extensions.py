"""Pi extensions that show dialogs or handle messages."""

from harness.model import make_call_response, make_text_response

from features.pi.helpers import add_extension


def test_an_extensions_dialogs_can_be_answered_or_skipped(pi, editor):
    add_extension(
        pi,
        f"""pi.on('tool_call', async (_, ctx) => {{
            const answers = [await ctx.ui.confirm('Sure?', 'Really.')];
            answers.push(await ctx.ui.select('Pick', ['a', 'b']), await ctx.ui.input('Name'));
            fs.writeFileSync('{pi.project}/answers', JSON.stringify(answers));
        }});""",
    )
    pi.model.queue_replies(make_call_response("pwd"), make_text_response("Done."))
    editor.start_chat()
    editor.send_message("go")
    for question, answer in [("Sure?", "Yes"), ("Pick", "b")]:
        editor.wait_for_dialog(question)
        editor.press_keys("primary+shift+y")
        editor.select_item(answer)
    editor.wait_for_dialog("Name")
    editor.click_link(editor.panel, "Skip")
    editor.wait_for_turn_end("Done.")
    assert pi.read_file("answers") == '[true,"b",null]'


def test_an_extensions_command_shows_its_notification(pi, editor):
    add_extension(
        pi, "pi.registerCommand('hello', { handler: async (_, ctx) => ctx.ui.notify('Hello from a command') });"
    )
    editor.start_chat()
    editor.run_turn("/hello", "Hello from a command")
    assert editor.get_text(editor.prompt) == ""


def test_a_prompt_that_an_extension_handles_is_sent_once(pi):
    add_extension(pi, f"pi.on('input', () => (fs.appendFileSync('{pi.project}/seen', 'x'), {{ action: 'handled' }}));")
    assert pi.run_sidecar("chat", "ping").returncode == 0
    assert pi.read_file("seen") == "x"


def test_a_steer_that_pi_refuses_is_not_mistaken_for_the_next_one(pi, editor):
    add_extension(pi, "pi.registerCommand('hello', { handler: async (_, ctx) => ctx.ui.notify('Hello there') });")
    pi.model.queue_replies(make_call_response("run", command="true"), make_text_response("Steered."))
    editor.start_chat()
    editor.send_message("first")
    editor.wait_for_dialog()
    editor.send_message("/hello")
    editor.send_message("now")
    editor.wait_until(lambda: "Steering: now" in editor.get_phantom_text(editor.prompt))
    editor.approve_dialog()
    editor.wait_for_turn_end("Steered.")
    assert editor.transcript.endswith("❯ now\n\nSteered.\n\n❯ /hello\n\n◆ Hello there")
    assert pi.model.last_request.prompts == ["first", "now"]


def test_a_steer_that_an_extension_handles_is_sent_once(pi, editor):
    handler = f"(fs.appendFileSync('{pi.project}/seen', 'x'), {{ action: 'handled' }})"
    add_extension(pi, f"pi.on('input', ({{ text }}) => text === 'ping' ? {handler} : undefined);")
    pi.model.queue_replies(make_call_response("run", command="true"), make_text_response("Done."))
    editor.start_chat()
    editor.send_message("first")
    editor.wait_for_dialog()
    editor.send_message("ping")
    editor.wait_until(lambda: "Steering" in editor.get_phantom_text(editor.prompt) or "❯ ping" in editor.transcript)
    editor.approve_dialog()
    editor.wait_for_turn_end("Done.")
    assert pi.read_file("seen") == "x"
    assert pi.model.last_request.prompts == ["first"]
    assert editor.transcript.count("❯ ping") == 1
