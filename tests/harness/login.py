"""A fake OAuth service whose refresh tokens are single-use, like ChatGPT's."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .model import StreamBarrier

FAR_FUTURE_SECONDS = 4_000_000_000


def make_access_token(expiry_seconds):
    claims = {
        "exp": expiry_seconds,
        "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account"},
    }
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in ({"alg": "none"}, claims, 0))
    return ".".join(part.rstrip("=") for part in parts)


class LoginService:
    """Each refresh request blocks at `barrier`, after its token has been marked as used."""

    def __init__(self):
        self.barrier = StreamBarrier()
        self.used_tokens = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/oauth/token"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def write_expired_codex_login(self, environment):
        token = make_access_token(1)
        tokens = {"id_token": token, "access_token": token, "refresh_token": "original", "account_id": "account"}
        login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}
        (environment.codex_home / "auth.json").write_text(json.dumps(login))
        environment.variables["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = self.url

    def close(self):
        self.barrier.open()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_arguments):
        pass

    def do_POST(self):
        service = self.server.service
        refresh_token = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["refresh_token"]
        is_reused = refresh_token in service.used_tokens
        service.used_tokens.append(refresh_token)
        service.barrier()
        token = make_access_token(FAR_FUTURE_SECONDS)
        reply = {"id_token": token, "access_token": token, "refresh_token": "rotated"}
        body = json.dumps({"error": {"code": "refresh_token_reused"}} if is_reused else reply).encode()
        self.send_response(401 if is_reused else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
