"""TLS and bearer tokens for a remote server. Every connection goes to a loopback address."""

import datetime
import json
import ssl

import pytest
import trustme
from harness import agents
from harness.model import make_call_response, make_text_response

TOKEN = "t0ken-that-must-not-leak"


@pytest.fixture
def authority(environment):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(environment.directory / "ca.pem")
    return authority


def create_server_context(authority, name="localhost", **options):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name, **options).configure_cert(context)
    return context


def test_a_private_ca_is_trusted_through_the_system_store_or_ca_file(codex, make_proxy, authority):
    make_proxy(create_server_context(authority))
    codex.model.fallback_reply = make_text_response("Hello.")
    # Nothing listens on this proxy port, so the test also shows that loopback connections bypass the proxy.
    codex.variables["HTTPS_PROXY"] = "http://127.0.0.1:1"
    assert "unknown authority" in codex.expect_chat_error()
    result = codex.run_sidecar("chat", "hi", env={**codex.variables, "SSL_CERT_FILE": str(codex.directory / "ca.pem")})
    assert result.stdout == "Hello.\n"
    codex.set_server(ca_file=str(codex.directory / "ca.pem"))
    assert codex.run_sidecar("chat", "hi").stdout == "Hello.\n"


def test_a_missing_ca_file_is_reported(codex, make_proxy, authority):
    make_proxy(create_server_context(authority))
    codex.set_server(ca_file=str(codex.directory / "missing.pem"))
    assert "missing.pem" in codex.expect_chat_error()


def test_invalid_certificates_are_rejected(codex, make_proxy, authority):
    codex.set_server(ca_file=str(codex.directory / "ca.pem"))
    expired = create_server_context(authority, not_after=datetime.datetime(2020, 1, 1))
    wrong_name = create_server_context(authority, "other.example")
    for context, expected_error in [(expired, "expired"), (wrong_name, "not valid for name")]:
        proxy = make_proxy(context)
        assert expected_error in codex.expect_chat_error()
        assert not proxy.handshakes


def test_an_invalid_certificate_is_accepted_only_while_tls_verify_is_off(codex, make_proxy, authority, editor):
    make_proxy(create_server_context(authority, "other.example"))
    codex.set_server(ca_file=str(codex.directory / "ca.pem"), tls_verify=False)
    codex.model.queue_replies(make_text_response("Hello."))
    editor.start_chat()
    editor.run_turn("hi", "Hello.")
    assert "⚠ TLS not verified" in editor.status
    codex.set_server(tls_verify=True)
    editor.run_turn("again", "not valid for name")


def test_plain_ws_to_another_machine_is_refused_before_connecting(latest_codex_env, make_proxy):
    # The proxy tunnels every host name to the loopback server, so `codex.invalid` is never resolved.
    proxy = make_proxy()
    latest_codex_env.variables["HTTP_PROXY"] = f"http://user:pass@127.0.0.1:{proxy.port}"
    latest_codex_env.set_server(url="ws://codex.invalid:4500")
    assert "allow_insecure_ws" in latest_codex_env.expect_chat_error()
    assert not proxy.handshakes
    latest_codex_env.set_server(allow_insecure_ws=True)
    latest_codex_env.model.queue_replies(make_text_response("Hello."))
    assert latest_codex_env.run_sidecar("chat", "hi").stdout == "Hello.\n"
    assert proxy.handshakes[0].startswith("CONNECT codex.invalid:4500 ")
    assert "Basic dXNlcjpwYXNz" in proxy.handshakes[0]


@pytest.mark.parametrize("package", agents.CODEX_PACKAGES)
def test_the_bearer_token_is_required_and_never_leaks(environment, make_proxy, authority, package):
    (environment.directory / "token").write_text(TOKEN)
    environment.use_agent(
        package, arguments=["--ws-auth", "capability-token", "--ws-token-file", str(environment.directory / "token")]
    )
    proxy = make_proxy(create_server_context(authority))
    environment.set_server(ca_file=str(environment.directory / "ca.pem"))
    environment.set_setting("log_level", "debug")
    assert "bearer_token_env" in environment.expect_chat_error()
    environment.set_server(bearer_token_env="GATEWAY_TOKEN")
    assert "GATEWAY_TOKEN, named in" in environment.expect_chat_error()
    environment.variables["GATEWAY_TOKEN"] = TOKEN + "-wrong"
    assert "refused the token in GATEWAY_TOKEN" in environment.expect_chat_error()
    assert TOKEN not in environment.expect_chat_error()
    environment.variables["GATEWAY_TOKEN"] = TOKEN
    environment.model.queue_replies(make_call_response("run", command="env"), make_text_response("Hello."))
    result = environment.run_sidecar("chat", "--approve", "all", "hi")
    stored_state = b"".join(
        path.read_bytes() for path in environment.state_directory.rglob("*") if path.is_file()
    ).decode("latin-1")
    assert result.returncode == 0
    assert "turn/start" in result.stderr
    assert "PATH=" in environment.model.last_request.results[0]
    assert TOKEN not in result.stdout + result.stderr + stored_state + json.dumps(proxy.messages)


def test_request_fields_go_into_requests_but_not_replies(codex, make_proxy, editor):
    proxy = make_proxy()
    codex.set_server(request_fields={"employeeId": "A1", "threadId": "not ours", "environments": "none"})
    codex.model.queue_replies(make_call_response("pwd"), make_text_response("One."), make_text_response("Two."))
    editor.start_chat()
    editor.run_turn("first", "One.")
    client_messages = [message for sender, message in proxy.messages if sender == "client"]
    for message in client_messages:
        takes_fields = message.get("method") not in (None, "account/rateLimits/read", "configRequirements/read")
        assert ("employeeId" in json.dumps(message)) == takes_fields, message
    codex.set_server(request_fields={"employeeId": "B2"})
    editor.run_turn("second", "Two.")
    first, second = (message["params"] for message in proxy.get_sent_messages("turn/start"))
    assert first["environments"] == []
    assert first["threadId"] == second["threadId"]
    assert second["employeeId"] == "B2"
