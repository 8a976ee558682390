"""The messages that echo and a Codex server exchange, checked against the server's schema."""

import base64
import json
import subprocess

import jsonschema
import pytest
from harness import agents
from harness.bare import BareCodex
from harness.model import HttpError, make_call_response, make_function_call_response, make_text_response
from harness.plans import make_plan, make_worker

from features.codex.helpers import create_mcp_server_config, rewind_check_turn


def generate_schemas(environment):
    """Generates the protocol schemas of the environment's Codex. Returns a function that loads one by name."""
    directory = environment.directory / "schema"
    codex = agents.find_bundled_program(environment.agent_package, "codex")
    command = [codex, "app-server", "generate-json-schema", "--experimental", "--out", directory]
    subprocess.run(command, env=environment.variables, check=True, capture_output=True)
    return lambda name: json.loads((directory / f"{name}.json").read_text())


def index_by_method(schema):
    return {method_schema["properties"]["method"]["enum"][0]: method_schema for method_schema in schema["oneOf"]}


def get_client_replies(proxy):
    messages = list(proxy.messages)
    return {message["id"]: message for sender, message in messages if sender == "client" and "method" not in message}


def test_every_request_fits_the_servers_own_schema(codex, make_proxy, editor):
    proxy = make_proxy()
    codex.model.queue_replies(make_text_response("One."), make_call_response("run", command="true"))
    codex.model.fallback_reply = make_text_response("Fine.")
    editor.start_chat()
    editor.run_palette_command("Model")
    editor.select_item(None)
    editor.run_turn("first", "One.")
    codex.write_file("AGENTS.md", "Changed.")
    proxy.drop_connections()
    editor.send_message("check")
    editor.wait_for_dialog()
    editor.send_message("steer")
    editor.run_palette_command("Stop")
    editor.wait_for_turn_end("Stopped.")
    editor.clear_view(editor.prompt)
    rewind_check_turn(editor)
    editor.run_palette_command("Plan Mode")
    editor.run_turn("plan", "Fine.")
    editor.run_palette_command("Compact")
    editor.wait_until(lambda: proxy.get_sent_messages("thread/compact/start"))

    schema = generate_schemas(codex)("ClientRequest")
    method_schemas = index_by_method(schema)
    requests = [
        message for sender, message in proxy.messages if sender == "client" and {"id", "method"} <= message.keys()
    ]
    # Every release answers getAuthStatus, but its generated schema leaves it out.
    assert {request["method"] for request in requests} - method_schemas.keys() <= {"thread/revert", "getAuthStatus"}
    for request in (request for request in requests if request["method"] in method_schemas):
        method_schema = method_schemas[request["method"]]
        jsonschema.Draft7Validator({**method_schema, "definitions": schema["definitions"]}).validate(request)
        # The server silently ignores unknown parameters, so check their names explicitly.
        params_schema = schema["definitions"].get(
            method_schema["properties"]["params"].get("$ref", "").rpartition("/")[2], {}
        )
        assert (request["params"] or {}).keys() <= params_schema.get("properties", {}).keys(), request


@pytest.mark.parametrize("package", agents.CODEX_PACKAGES)
def test_every_reply_fits_the_servers_own_schema(environment, make_proxy, editor, package):
    environment.use_agent(package, model="unknown-model", extra_tables=create_mcp_server_config(environment, "notes"))
    environment.set_setting("providers.codex.server_tools", ["mcp"])
    environment.write_file("dot.gif", base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"))
    proxy = make_proxy()

    def make_question_call(name):
        options = [{"label": label, "description": ""} for label in "AB"]
        question = {"id": name, "header": name, "question": f"{name}?", "options": options}
        return make_function_call_response("request_user_input", {"questions": [question]})

    def make_fetch_call(**question):
        return make_function_call_response("fetch", question, namespace="mcp__notes")

    def answer_dialog(question, choice):
        editor.wait_for_dialog(question)
        editor.click_link(editor.panel, "Answer" if choice else "Skip")
        if choice:
            editor.select_item(choice)

    form = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    environment.model.queue_replies(
        [make_call_response("read", path="dot.gif"), make_call_response("read", path="missing")],
        make_question_call("first"),
        make_fetch_call(),
        make_question_call("second"),
        make_fetch_call(mode="url", message="Sign in.", url="https://notes.invalid/login", elicitationId="1"),
        make_fetch_call(message="Who are you?", requestedSchema=form),
        make_text_response("Done."),
    )
    editor.start_chat()
    editor.run_palette_command("Plan Mode")
    editor.send_message("go")
    for question, choice in [("first?", "B"), ("notes:", "No"), ("second?", None), ("elicitationId", "Yes")]:
        answer_dialog(question, choice)
    answer_dialog("Sign in.\n  https://notes.invalid/login", "Yes")
    answer_dialog("requestedSchema", "Yes")
    editor.wait_for_turn_end("Done.")
    signed_in, filled_in = environment.model.last_request.results[-2:]
    assert "accept" in signed_in
    assert "decline" in filled_in
    assert "asked for a form" in editor.transcript

    schema = generate_schemas(environment)
    method_schemas = index_by_method(schema("ServerRequest"))
    replies = get_client_replies(proxy)
    requests = [
        message for sender, message in proxy.messages if sender == "server" and message.get("method") in method_schemas
    ]
    assert len(requests) == 9
    assert "inputImage" in json.dumps(replies)
    for request in requests:
        params = method_schemas[request["method"]]["properties"]["params"]["$ref"].rpartition("/")[2]
        jsonschema.validate(replies[request["id"]]["result"], schema(params.replace("Params", "Response")))


def test_each_kind_of_request_is_refused_unless_it_is_another_clients(codex, make_proxy, editor):
    proxy = make_proxy()
    schema = generate_schemas(codex)
    requests = schema("ServerRequest")
    codex.model.queue_replies(make_text_response("Working", codex.model.create_barrier()))
    editor.start_chat()
    editor.send_message("go")
    editor.wait_until(lambda: "Working" in editor.transcript)
    own_turn = next(message["params"] for _, message in proxy.messages if message.get("method") == "item/started")
    for owner, thread in [("other", "another"), ("own", own_turn["threadId"])]:
        turn_ids = {"threadId": thread, "conversationId": thread, "turnId": own_turn["turnId"]}
        for method, method_schema in index_by_method(requests).items():
            fields = requests["definitions"][method_schema["properties"]["params"]["$ref"].rpartition("/")[2]]
            params = {key: value for key, value in turn_ids.items() if key in fields.get("properties", {})}
            if params or owner == "own":
                proxy.inject_messages({"id": f"{owner} {method}", "method": method, "params": params})
    proxy.inject_messages({"id": "last", "method": "unknown"})
    editor.wait_until(lambda: "last" in get_client_replies(proxy))

    replies = get_client_replies(proxy)
    rejected_methods = index_by_method(requests).keys() - {"account/chatgptAuthTokens/refresh"}
    assert replies.keys() == {"last", *(f"own {method}" for method in rejected_methods)}
    assert replies.pop("own item/tool/call")["result"]["contentItems"][0]["text"].startswith("FAILED")
    for reply in replies.values():
        jsonschema.validate(reply, schema("JSONRPCError"))


@pytest.mark.parametrize("package", agents.CODEX_PACKAGES)
def test_a_token_refresh_for_another_clients_login_is_not_answered(environment, make_proxy, editor, package):
    agents.write_codex_login(environment.directory / "host")
    token = json.loads((environment.directory / "host" / "auth.json").read_text())["tokens"]["access_token"]
    login = {"accessToken": token, "chatgptAccountId": "account"}
    environment.use_agent(package, extra_tables="requires_openai_auth = true")
    proxy = make_proxy()
    environment.model.queue_replies(HttpError(401), make_text_response("Renewed."))

    class LoginOwner(BareCodex):
        def send_reply(self, request, result):
            self._socket.send(json.dumps({"id": request["id"], "result": result}))

    def get_refresh_requests():
        return [message for _, message in list(proxy.messages) if message.get("method", "").endswith("Tokens/refresh")]

    with LoginOwner(environment.server.url) as host:
        host.send_request("account/login/start", {"type": "chatgptAuthTokens", **login})
        editor.start_chat()
        editor.send_message("go")
        request = editor.wait_until(get_refresh_requests)[0]
        # echo handles requests in order, so its reply to this one proves that it has handled the refresh request.
        proxy.inject_messages({"id": "last", "method": "unknown"})
        editor.wait_until(lambda: "last" in get_client_replies(proxy))
        host.send_reply(request, login)
        editor.wait_for_turn_end("Renewed.")
        # Drain the socket with one more request: closing it is slow while it has unread messages.
        host.send_request("thread/loaded/list", {})


def test_on_an_adopted_thread_only_requests_of_the_workers_own_turn_are_answered(latest_codex_env, make_proxy, editor):
    proxy = make_proxy()
    latest_codex_env.model.queue_replies(make_text_response("Their answer."))
    with BareCodex(latest_codex_env.server.url) as owner:
        thread = owner.send_request("thread/start", {"cwd": str(latest_codex_env.server_directory)})["thread"]["id"]
        owner.run_turn(thread, "their question", "")
    latest_codex_env.model.queue_replies(
        make_call_response("dots_start", proposal=make_plan(make_worker("w", existingThreadId=thread))),
        make_text_response("Started."),
    )
    latest_codex_env.model.worker_replies["w"].append(
        make_text_response("other turn", "own turn", latest_codex_env.model.create_barrier())
    )

    def turn_deltas_into_requests(_sender, message):
        params = message.get("params") or {}
        if params.get("delta") not in ("other turn", "own turn"):
            return None
        turn_ids = {"threadId": thread, "turnId": params["turnId"] if params["delta"] == "own turn" else "another"}
        return {"id": params["delta"], "method": "item/commandExecution/requestApproval", "params": turn_ids}

    proxy.fault_hook = turn_deltas_into_requests
    editor.start_chat()
    editor.run_palette_command("Codex Threads")
    editor.select_item("their question")
    editor.select_item("Hand to")
    editor.answer_input_panel("finish it")
    editor.approve_dialog()
    editor.approve_dialog()
    editor.wait_until(lambda: "own turn" in get_client_replies(proxy))
    assert "other turn" not in get_client_replies(proxy)
