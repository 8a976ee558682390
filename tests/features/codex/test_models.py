"""The requests that Codex sends to its models, and how echo reports the responses."""

import base64
import json
import random
import shlex
import struct
import sys
import zlib

import pytest
from harness import agents
from harness.environment import WORKSPACE_TOOL_NAMES
from harness.model import HttpError, make_call_response, make_function_call_response, make_text_response

DOTS_TOOLS = ["probe", "threads", "thread_read", "start", "status", "dispatch", "tune", "control", "finish"]
WORKSPACE_TOOLS = {f"local_workspace.{name}" for name in WORKSPACE_TOOL_NAMES}
ECHO_TOOLS = WORKSPACE_TOOLS | {f"dots.dots_{name}" for name in DOTS_TOOLS}


def get_reasoning(environment):
    return environment.model.last_request.body["reasoning"]


def make_noise_png(side):
    def make_chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rng = random.Random(0)
    rows = b"".join(b"\0" + rng.getrandbits(side * 24).to_bytes(side * 3, "big") for _ in range(side))
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    chunks = make_chunk(b"IHDR", header) + make_chunk(b"IDAT", zlib.compress(rows, 0)) + make_chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


@pytest.mark.parametrize(
    ("package", "model", "codex_tools"),
    [
        # `exec` has no shell, and `apply_patch` has no environment to act on.
        (
            "codex-new",
            None,
            {
                f"functions.{name}"
                for name in ("exec", "wait", "request_user_input_async", "send_message_to_user_async")
            },
        ),
        ("codex-new", "gpt-5.5", {"apply_patch", "tool_search"}),
        ("codex-min", "gpt-5.5", {"request_user_input", "skills.list", "skills.read", "update_plan"}),
    ],
)
def test_the_model_gets_exactly_the_expected_tools(environment, package, model, codex_tools):
    environment.use_private_server(package, model=model).model.queue_replies(make_text_response("Hello."))
    assert environment.run_sidecar("chat", "hi").returncode == 0
    assert environment.model.last_request.tool_names - ECHO_TOOLS == codex_tools
    assert environment.model.last_request.tool_names >= WORKSPACE_TOOLS


def test_the_scripted_model_makes_one_call_per_request_unless_it_may_batch(environment):
    environment.use_private_server(model=None).model.queue_replies(
        [make_call_response("pwd"), make_call_response("list")], make_text_response("Done.")
    )
    assert environment.run_sidecar("chat", "go").returncode == 0
    assert [len(request.results) for request in environment.model.requests] == [0, 1, 2]


def test_the_scripted_model_rejects_a_call_that_does_not_fit_its_schema(latest_codex_env):
    latest_codex_env.model.queue_replies(make_call_response("read", path="a.txt", startLine="1", lines=2))
    assert latest_codex_env.run_sidecar("chat", "go").returncode == 1
    assert latest_codex_env.model.schema_violations.pop() == (
        "read: arguments.startLine is '1'; expected integer, arguments.lines is not in the schema"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap supplies the private /etc")
@pytest.mark.parametrize(
    ("name", "content", "key"),
    [
        ("requirements.toml", "[features]\ngoals = true", "features.goals"),
        ("managed_config.toml", 'web_search = "live"', "web_search"),
        ("managed_config.toml", "features.shell_tool = true", "features.shell_tool"),
        ("managed_config.toml", "features.shell_tool = false", None),
        ("requirements.toml", 'allowed_web_search_modes = ["live"]', None),
    ],
)
def test_a_managed_configuration_that_turns_a_tool_on_is_refused(private_codex, name, content, key):
    environment = private_codex
    (environment.directory / "etc/codex").mkdir(parents=True)
    (environment.directory / "etc/codex" / name).write_text(content)
    bubblewrap = [
        agents.find_bundled_program("codex-new", "bwrap"),
        "--dev-bind",
        "/",
        "/",
        "--bind",
        environment.directory / "etc",
        "/etc",
    ]
    launcher = environment.bin_directory / "managed-codex"
    command = shlex.join(map(str, [*bubblewrap, agents.find_bundled_program(environment.agent_package, "codex")]))
    launcher.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    launcher.chmod(0o755)
    environment.set_setting("providers.codex.cli_path", str(launcher))
    environment.model.fallback_reply = make_text_response("Hello.")
    result = environment.run_sidecar("chat", "hi")
    if key:
        assert f"managed configuration turns on {key}," in result.stderr
        assert not environment.model.requests
    else:
        assert result.returncode == 0
        assert "web_search" not in environment.model.last_request.tool_names


def test_a_refused_configuration_is_not_retried_with_fewer_restrictions(latest_codex_env, make_proxy):
    proxy = make_proxy()
    error = {"code": -32600, "message": "failed to load configuration: unknown key"}
    proxy.schedule_fault(
        lambda message: {"id": message["id"], "error": error},
        lambda _sender, message: "sandbox" in message.get("result", {}),
    )
    result = latest_codex_env.run_sidecar("chat", "hi")
    assert "failed to load configuration" in result.stderr
    assert len(proxy.get_sent_messages("thread/start")) == 1


@pytest.mark.parametrize(
    ("next_model", "is_resumed"), [("gpt-6.3-astra", False), ("gpt-5.5", False), ("gpt-5.5", True)]
)
def test_selecting_a_model_without_an_effort_resets_the_effort(environment, next_model, is_resumed):
    environment.use_private_server(model=None).model.fallback_reply = make_text_response("Fine.")
    assert environment.run_sidecar("chat", "--model", next_model, "baseline").returncode == 0
    default_effort = get_reasoning(environment)["effort"]
    first_turn = "/model gpt-6.3-astra max\nfirst\n"
    second_turn = f"/model {next_model}\nsecond\n"
    if is_resumed:
        environment.run_sidecar("chat", input=first_turn)
        environment.run_sidecar("chat", "--resume", "last", input=second_turn)
    else:
        environment.run_sidecar("chat", input=first_turn + second_turn)
    assert environment.model.requests[1].body["reasoning"]["effort"] == "max" != default_effort
    assert environment.model.last_request.prompts[-1] == "second"
    assert get_reasoning(environment)["effort"] == default_effort


@pytest.mark.parametrize(
    ("top_level_toml", "expected"), [("", "auto"), ('model_reasoning_summary = "detailed"', "detailed")]
)
def test_a_reasoning_summary_is_requested_unless_the_user_has_set_one(environment, top_level_toml, expected):
    environment.use_private_server(model=None, top_level_toml=top_level_toml).model.queue_replies(
        make_text_response("Fine.")
    )
    assert environment.run_sidecar("chat", "hi").returncode == 0
    assert get_reasoning(environment)["summary"] == expected


def test_codex_warnings_are_shown_once(environment):
    environment.use_private_server(model="unknown-model")
    (environment.codex_home / "rules").mkdir()
    (environment.codex_home / "rules" / "broken.rules").write_text("not a rule(")
    environment.model.fallback_reply = make_text_response("Fine.")
    output = environment.run_sidecar("chat", input="first\nsecond\n").stdout
    assert output.count("Model metadata for `unknown-model` not found") == 1
    assert output.count("Error parsing rules") == 1


def test_a_reroute_to_another_model_is_reported(environment):
    environment.use_private_server(model="unknown-model")
    environment.model.response_headers["openai-model"] = "another-model"
    environment.model.queue_replies(make_text_response("Fine."))
    output = environment.run_sidecar("chat", "hi").stdout
    assert "to another-model instead of unknown-model" in output


def test_the_default_models_question_is_shown_once(environment):
    question = {"title": "Which store?", "options": ["SQLite", "Postgres"]}
    environment.use_private_server(model=None)
    environment.model.queue_replies(
        make_function_call_response("request_user_input_async", {"questions": [question]}), make_text_response("Done.")
    )
    output = environment.run_sidecar("chat", "go").stdout
    assert [output.count(text) for text in ("Which store?", "SQLite", "Postgres")] == [1, 1, 1]


@pytest.mark.parametrize("package", agents.CODEX_PACKAGES)
def test_a_retry_status_includes_the_error_message(environment, package):
    environment.use_private_server(package, retries=2).model.queue_replies(
        *[HttpError(502, "The pool is full")] * 2, make_text_response("Fine.")
    )
    updates = map(json.loads, environment.run_sidecar("chat", "--json", "hi").stdout.splitlines())
    status_lines = [update["line"] for update in updates if update["type"] == "status"]
    assert any("Reconnecting" in line and "The pool is full" in line for line in status_lines), status_lines


@pytest.mark.parametrize("is_private", [True, False])
def test_a_call_over_the_message_limit_fails_without_ending_the_chat(environment, editor, is_private):
    # The oldest supported Codex is not tested, because it takes 30 seconds to parse a response of this size.
    if is_private:
        environment.use_private_server("codex-new")
    else:
        environment.use_agent("codex-new")
    environment.model.queue_replies(
        make_call_response("create", path="a.txt", content="x" * 9_000_000), make_text_response("Too large.")
    )
    environment.model.fallback_reply = make_text_response("Fine.")
    editor.start_chat()
    editor.run_turn("go", "Too large.")
    assert "the limit is 8388608" in environment.model.last_request.results[0]
    assert environment.read_project_files() == {}
    editor.run_turn("again", "Fine.")
    editor.restart_with_hot_exit()
    editor.send_message("after a restart")
    editor.wait_until(lambda: editor.transcript.endswith("❯ after a restart\n\nFine."))


def test_a_message_over_the_limit_returns_to_the_prompt_without_ending_the_chat(private_codex, editor):
    image = make_noise_png(1290)
    assert len(base64.b64encode(image)) < 7 << 20
    private_codex.model.queue_replies(make_text_response("Fine."))
    editor.start_chat()
    editor.run_palette_command("Attach Image")
    editor.app.file_dialog(str(private_codex.write_file("noise.png", image)))
    editor.wait_until(lambda: "Attached: noise.png" in editor.get_phantom_text(editor.prompt))
    editor.send_message("界" * 900_000)
    editor.wait_for_turn_end("the limit is 8388608")
    editor.wait_until(lambda: editor.prompt.size() == 900_000)
    editor.clear_view(editor.prompt)
    editor.run_turn("look", "Fine.")
    assert "input_image" in private_codex.model.last_request.text
