"""The sidecar process. Threads only move bytes; every callback but `read_diagnostics` runs on the main thread."""

from __future__ import annotations

import contextlib
import json
import queue
import subprocess
import threading
from functools import partial
from pathlib import Path
from typing import IO, Any, Callable, cast

import sublime

from . import protocol
from .binary import find_sidecar
from .request import Reply, Request

OnError = Callable[[str], object]

EXIT_TIMEOUT_SECONDS = 3
# The plugin host of build 4152 crashes in `subprocess.Popen`: https://github.com/sublimehq/sublime_text/issues/6070
MIN_BUILD = 4180


class Sidecar:
    def __init__(
        self,
        request_handler: protocol.SidecarRequestHandler,
        notification_handler: protocol.NotificationHandler,
        on_exit: OnError,
    ) -> None:
        """`on_exit` receives the reason why the process ended. It is not called after `close_connection`."""
        self._request_handler = request_handler
        self._notification_handler = notification_handler
        self._on_exit = on_exit
        self._outgoing_messages: queue.SimpleQueue[dict[str, object] | None] = queue.SimpleQueue()
        self._incoming_messages: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._pending_callbacks: dict[int, tuple[Callable[[Any], object] | None, OnError | None]] = {}
        self._last_id = 0
        self._last_log_line = ""
        self._is_closed = False
        self.send_request(protocol.HelloRequest(protocol=protocol.VERSION), on_error=self._handle_exit)
        _start_thread(self._run_process)

    def send_request(
        self,
        request: Request[Reply],
        on_result: Callable[[Reply], object] | None = None,
        on_error: OnError | None = None,
        chat_id: int | None = None,
    ) -> None:
        """Exactly one of the callbacks is called, also if the sidecar ends first."""
        self._last_id += 1
        self._pending_callbacks[self._last_id] = (on_result, on_error)
        self._outgoing_messages.put(request.to_message(self._last_id, chat_id))

    def close_connection(self, reason: str) -> None:
        self._is_closed = True
        self._outgoing_messages.put(None)
        callbacks = self._pending_callbacks
        self._pending_callbacks = {}
        for _, on_error in callbacks.values():
            if on_error:
                on_error(reason)

    def _handle_exit(self, reason: str) -> None:
        if not self._is_closed:
            self._on_exit(reason)
            self.close_connection(reason)

    def _run_process(self) -> None:
        is_windows = sublime.platform() == "windows"
        try:
            if int(sublime.version()) < MIN_BUILD:
                raise OSError(f"It needs Sublime Text build {MIN_BUILD} or later.")
            process = subprocess.Popen(
                [str(find_sidecar()), "serve", "--data-dir", get_data_directory()],
                # A build changes the working directory of the plugin host.
                cwd=get_data_directory(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                creationflags=subprocess.CREATE_NO_WINDOW if is_windows else 0,  # type: ignore[attr-defined, unused-ignore]
            )
        except OSError as error:
            sublime.set_timeout(partial(self._handle_exit, f"Cannot start echo's sidecar. {error}"))
            return
        _start_thread(self._write_messages, process, process.stdin)
        log_thread = _start_thread(self._relay_log, process.stderr)
        try:
            self._read_messages(cast(IO[bytes], process.stdout))
        finally:
            status = process.wait()
            log_thread.join(EXIT_TIMEOUT_SECONDS)
            reason = (
                f"echo's sidecar stopped (status {status}). The next message resumes the chat.\n{self._last_log_line}"
            )
            sublime.set_timeout(partial(self._handle_exit, reason.strip()))

    def _write_messages(self, process: subprocess.Popen[bytes], pipe: IO[bytes]) -> None:
        # If the sidecar has exited, the reader thread reports it.
        with contextlib.suppress(OSError), pipe:
            for message in iter(self._outgoing_messages.get, None):
                pipe.write(json.dumps(message, ensure_ascii=False).encode("utf-8", "replace") + b"\n")
                pipe.flush()
        try:
            process.wait(EXIT_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()

    def _read_messages(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                try:
                    self._incoming_messages.put(json.loads(line))
                    # Sublime does not promise to run callbacks in order, so each takes the oldest message.
                    sublime.set_timeout(lambda: self._handle_message(self._incoming_messages.get()))
                except ValueError:
                    print(f"echo: skipping a line that is not JSON: {line[:200]!r}")

    def _relay_log(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                self._last_log_line = line.decode("utf-8", "replace").strip()
                print(f"echo: {self._last_log_line}")

    def _handle_message(self, message: dict[str, Any]) -> None:
        if self._is_closed:
            return
        if "id" not in message:
            getattr(self._notification_handler, message["method"])(**message["params"])
            return
        if message.get("method") == "read_diagnostics":
            sublime.set_timeout_async(partial(self._handle_request, message))
            return
        if "method" in message:
            self._handle_request(message)
            return
        on_result, on_error = self._pending_callbacks.pop(message["id"], (None, print))
        if "error" in message and on_error:
            on_error(message["error"]["message"])
        elif "result" in message and on_result:
            on_result(message["result"])

    def _handle_request(self, message: dict[str, Any]) -> None:
        # A tool call waits for this reply, so one goes out even after an exception.
        reply: dict[str, object] = {"error": {"message": "The editor failed. Its console has the details."}}
        try:
            reply = {"result": getattr(self._request_handler, message["method"])(**message["params"])}
        except RequestRejectedError as rejection:
            reply = {"error": {"message": str(rejection)}}
        finally:
            self._outgoing_messages.put({"id": message["id"], **reply})


class RequestRejectedError(Exception):
    """Rejects a request from the sidecar. The model reads the message, so it must not contain a path."""


def get_data_directory() -> str:
    """Returns Sublime's data directory, in which the sidecar finds the user's settings."""
    return str(Path(sublime.packages_path()).parent)


def _start_thread(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, name="echo", daemon=True)
    thread.start()
    return thread
