"""The standard proxy variables. The proxy tunnels every host name to the loopback server, so none is resolved."""

import base64
import re
import select
import socket
import socketserver
import threading

import pytest
from harness.model import make_text_response

HOST = "gateway.invalid"
PROXY_VARIABLES = [("http_proxy", "http"), ("ALL_PROXY", "socks5h")]


class TunnelHandler(socketserver.BaseRequestHandler):
    def handle(self):
        client = self.request
        handshake = client.recv(4096)
        authenticate = self.authenticate_http if handshake.startswith(b"CONNECT") else self.authenticate_socks
        if not authenticate(handshake):
            return
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as server:
            while True:
                readable, _, _ = select.select([client, server], [], [])
                source = readable[0]
                data = source.recv(65536)
                if not data:
                    return
                destination = server if source is client else client
                destination.sendall(data)

    def authenticate_http(self, handshake):
        self.server.connect_requests.append(handshake)
        header = re.search(rb"(?i)proxy-authorization: basic (\S+)", handshake)
        is_authenticated = (header and base64.b64decode(header[1])) == self.server.credentials
        self.request.sendall(b"HTTP/1.1 %s\r\n\r\n" % (b"200 OK" if is_authenticated else b"407 Log In"))
        return is_authenticated

    def authenticate_socks(self, handshake):
        client = self.request
        # SOCKS5 authentication method 2 is username and password.
        offers_credentials = 2 in handshake[2:]
        client.sendall(b"\x05\x02" if offers_credentials else b"\x05\x00")
        if offers_credentials:
            _version, length, *rest = client.recv(4096)
            is_authenticated = bytes(rest[:length]) + b":" + bytes(rest[length + 1 :]) == self.server.credentials
            client.sendall(b"\x01\x00" if is_authenticated else b"\x01\x01")
            if not is_authenticated:
                return False
        self.server.connect_requests.append(client.recv(4096))
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        return True


@pytest.fixture
def proxy(latest_codex_env):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), TunnelHandler) as proxy:
        proxy.target_port = latest_codex_env.server.port
        proxy.connect_requests = []
        proxy.credentials = None
        proxy.address = f"127.0.0.1:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        latest_codex_env.set_server(url=f"ws://{HOST}:{proxy.target_port}", allow_insecure_ws=True)
        latest_codex_env.model.fallback_reply = make_text_response("Through.")
        yield proxy
        proxy.shutdown()


def assert_turn_succeeds(environment):
    result = environment.run_sidecar("chat", "hello")
    assert result.returncode == 0, result.stderr
    assert result.stdout == "Through.\n", result.stderr


@pytest.mark.parametrize(("variable", "scheme"), PROXY_VARIABLES)
def test_a_turn_goes_through_the_proxy(latest_codex_env, proxy, variable, scheme):
    latest_codex_env.variables[variable] = f"{scheme}://{proxy.address}"
    assert_turn_succeeds(latest_codex_env)
    assert HOST.encode() in proxy.connect_requests[0]


@pytest.mark.parametrize(("variable", "scheme"), PROXY_VARIABLES)
def test_proxy_credentials_are_sent_but_never_shown(latest_codex_env, proxy, variable, scheme):
    proxy.credentials = b"me:p@ss:word"
    latest_codex_env.variables[variable] = f"{scheme}://me:wrong-word@{proxy.address}"
    result = latest_codex_env.run_sidecar("chat", "hello")
    assert result.returncode == 1
    assert f"through the proxy {scheme}://{proxy.address}" in result.stderr
    assert re.search("(?i)authoriz|authentic|credentials", result.stderr)
    assert "wrong-word" not in result.stderr
    latest_codex_env.variables[variable] = f"{scheme}://me:p%40ss%3Aword@{proxy.address}"
    assert_turn_succeeds(latest_codex_env)


@pytest.mark.parametrize(
    ("variable", "value", "is_direct"),
    [
        ("NO_PROXY", "other.invalid, ::ffff:127.0.0.1", True),
        ("no_proxy", "::ffff:127.0.0.0/120", True),
        ("NO_PROXY", "*", True),
        ("NO_PROXY", "other.invalid", False),
    ],
)
def test_no_proxy_bypasses_the_proxy_for_matching_hosts(latest_codex_env, proxy, variable, value, is_direct):
    # This IPv4-mapped address also reaches the loopback server, but only `variable` can make it bypass the proxy.
    latest_codex_env.set_server(url=f"ws://[::ffff:127.0.0.1]:{proxy.target_port}")
    latest_codex_env.variables.update({"HTTP_PROXY": f"http://{proxy.address}", variable: value})
    assert_turn_succeeds(latest_codex_env)
    assert len(proxy.connect_requests) == (0 if is_direct else 1)
