"""Minimal Codex and Pi clients: the baselines of the benchmarks, and a second client in tests."""

import contextlib
import json
import subprocess

from websockets.sync.client import connect

INITIALIZE_PARAMS = {"clientInfo": {"name": "bare", "version": "1"}, "capabilities": {"experimentalApi": True}}


@contextlib.contextmanager
def start_bare_private_codex(program, directory, variables):
    """Starts `codex app-server`, and yields once it has answered `initialize`."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, "app-server"], cwd=directory, env=variables, **pipes) as process:
        process.stdin.write(json.dumps({"id": 1, "method": "initialize", "params": INITIALIZE_PARAMS}).encode() + b"\n")
        process.stdin.flush()
        assert "result" in json.loads(process.stdout.readline())
        yield
        process.communicate()


class BareCodex:
    def __init__(self, url):
        self._socket = connect(url, max_size=None, compression=None)
        self._last_id = 0
        self.send_request("initialize", INITIALIZE_PARAMS)

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self._socket.close()

    def send_request(self, method, params):
        self._last_id += 1
        self._socket.send(json.dumps({"id": self._last_id, "method": method, "params": params}))
        responses = (message for message in self._receive_messages() if "method" not in message)
        response = next(response for response in responses if response.get("id") == self._last_id)
        return response["result"]

    def run_turn(self, thread, text, tool_result, environments=()):
        """Runs a turn with the prompt `text`, and answers each tool call with `tool_result`."""
        self.send_request(
            "turn/start", {"threadId": thread, "input": [{"type": "text", "text": text}], "environments": environments}
        )
        for message in self._receive_messages():
            if message.get("method") == "item/tool/call":
                result = {"success": True, "contentItems": [{"type": "inputText", "text": tool_result}]}
                self._socket.send(json.dumps({"id": message["id"], "result": result}))
            elif message.get("method") == "turn/completed":
                return

    def _receive_messages(self):
        while True:
            yield json.loads(self._socket.recv())


class BarePi:
    def __init__(self, command, directory, variables):
        self._process = subprocess.Popen(
            command, cwd=directory, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self._process.communicate()

    def run_turn(self, text, tool_result):
        self._send_command({"type": "prompt", "message": text})
        for line in map(json.loads, self._process.stdout):
            if line.get("method") == "input":
                self._send_command(
                    {
                        "type": "extension_ui_response",
                        "id": line["id"],
                        "value": json.dumps({"succeeded": True, "text": tool_result}),
                    }
                )
            elif line["type"] == "agent_settled":
                return

    def _send_command(self, command):
        self._process.stdin.write(json.dumps(command).encode() + b"\n")
        self._process.stdin.flush()
