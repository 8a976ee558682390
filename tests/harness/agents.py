"""The real Codex and Pi from tests/agents, each with a private home and the scripted model."""

import base64
import json
import re
import subprocess
import sys
import threading
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
MODULES = REPOSITORY / "tests" / "agents" / "node_modules"
IS_WINDOWS = sys.platform == "win32"
EXE = ".exe" if IS_WINDOWS else ""
CODEX_PACKAGES = ["codex-new", "codex-min"]
PI_PACKAGES = ["pi-new"]


def get_launcher_path(package):
    """The script that npm would put on the PATH."""
    (script,) = json.loads((MODULES / package / "package.json").read_text())["bin"].values()
    return MODULES / package / script


def find_bundled_program(package, name):
    """Returns the path of the native program `name` in the Codex `package`.

    npm nests the platform package of one Codex version and hoists the other's, so both locations are searched.
    """
    for modules in (MODULES / package / "node_modules", MODULES):
        for path in modules.glob(f"@openai/codex-*/vendor/*/*/{name}{EXE}"):
            return path
    raise FileNotFoundError(f"{name} of {package} is missing. Run scripts/test.")


def configure_codex(home, model_url, model="gpt-5.5", top_level_toml="", extra_tables="", retries=0):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(f"""
{f'model = "{model}"' if model else ""}
{top_level_toml}
model_provider = "scripted"
check_for_update_on_startup = false
chatgpt_base_url = "{model_url}/backend-api"
analytics.enabled = false
features = {{ plugins = false, apps = false }}

[model_providers.scripted]
name = "scripted"
base_url = "{model_url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = {retries}
{extra_tables}
""")


def write_codex_login(home):
    """Writes a fake ChatGPT login to `home`, so that Codex requests the quota from the scripted backend."""
    claims = {"https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account"}}
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in ({"alg": "none"}, claims, 0))
    token = ".".join(part.rstrip("=") for part in parts)
    tokens = {"id_token": token, "access_token": token, "refresh_token": "unused", "account_id": "account"}
    home.mkdir(exist_ok=True)
    login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2999-01-01T00:00:00Z"}
    (home / "auth.json").write_text(json.dumps(login))


def configure_pi(home, model_url):
    home.mkdir(exist_ok=True)
    common = {"reasoning": True, "input": ["text", "image"], "contextWindow": 100000, "maxTokens": 4000}
    cost = {"input": 10, "output": 10, "cacheRead": 0, "cacheWrite": 0}
    models = [{"id": name, "cost": cost, **common} for name in ("first", "second:7b")]
    provider = {"baseUrl": f"{model_url}/v1", "api": "openai-responses", "apiKey": "unused", "models": models}
    (home / "models.json").write_text(json.dumps({"providers": {"scripted": provider}}))
    settings = {
        "defaultProvider": "scripted",
        "defaultModel": "first",
        "enableInstallTelemetry": False,
        "retry": {"baseDelayMs": 10, "provider": {"maxRetries": 0}},
        "compaction": {"keepRecentTokens": 1},
    }
    (home / "settings.json").write_text(json.dumps(settings))


class CodexServer:
    """`codex app-server` on a loopback port, which it keeps across restarts."""

    def __init__(self, package, directory, variables, arguments=(), port=0):
        self.package = package
        self.port = port
        self.process = None
        self._directory = directory
        self._variables = variables
        self._arguments = arguments
        self.start()

    @property
    def url(self):
        return f"ws://127.0.0.1:{self.port}"

    def start(self):
        command = [find_bundled_program(self.package, "codex"), "app-server", "--listen", self.url, *self._arguments]
        self.process = subprocess.Popen(
            command, cwd=self._directory, env=self._variables, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        stderr_output = b""
        for line in self.process.stderr:
            stderr_output += line
            if port := re.search(rb"ws://127\.0\.0\.1:(\d+)", line):
                self.port = int(port[1])
                threading.Thread(target=self.process.stderr.read, daemon=True).start()
                return
        raise RuntimeError(f"Codex did not start: {stderr_output.decode()}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()
