"""Pi without a login, and during a token refresh."""

import json

from harness import agents
from harness.environment import wait_until
from harness.model import DEFAULT_TIMEOUT_SECONDS, make_text_response

from features.pi.helpers import add_extension


def test_a_missing_login_is_reported(pi):
    (pi.pi_home / "models.json").unlink()
    assert "/login" in pi.expect_chat_error()


def test_a_missing_login_is_reported_when_the_chat_opens_and_a_later_one_is_used(pi, editor):
    (pi.pi_home / "models.json").unlink()
    editor.start_chat()
    editor.wait_until(lambda: "/login" in editor.transcript and "offline" in editor.status)
    agents.configure_pi(pi.pi_home, pi.model.url)
    pi.model.queue_replies(make_text_response("Hello."))
    editor.run_turn("hi", "Hello.")


def test_ending_echo_during_a_refresh_keeps_the_rotated_token(pi, login_service):
    refresh = f"""async ({{ refresh }}) => {{
        const body = JSON.stringify({{ refresh_token: refresh }});
        const reply = await (await fetch('{login_service.url}', {{ method: 'POST', body }})).json();
        return {{ refresh: reply.refresh_token, access: 'new', expires: Date.now() + 1e9 }};
    }}"""
    oauth = (
        f"{{ name: 'test', login: async () => ({{}}), refreshToken: {refresh}, getApiKey: (login) => login.access }}"
    )
    provider = json.loads((pi.pi_home / "models.json").read_text())["providers"]["scripted"]
    del provider["apiKey"]
    provider["models"] = [{"name": model["id"], **model} for model in provider["models"]]
    (pi.pi_home / "models.json").unlink()
    add_extension(pi, f"pi.registerProvider('scripted', {{ ...{json.dumps(provider)}, oauth: {oauth} }});")
    auth_file = pi.pi_home / "auth.json"
    auth_file.write_text(
        json.dumps({"scripted": {"type": "oauth", "refresh": "original", "access": "old", "expires": 1}})
    )
    pi.model.fallback_reply = make_text_response("Hello.")
    chat = pi.spawn_sidecar("chat", "hi")
    assert login_service.barrier.reached.wait(DEFAULT_TIMEOUT_SECONDS)
    chat.terminate()
    chat.communicate(timeout=DEFAULT_TIMEOUT_SECONDS)
    login_service.barrier.open()
    wait_until(lambda: "rotated" in auth_file.read_text())
