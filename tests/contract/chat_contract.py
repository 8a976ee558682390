"""The plugin with its real sidecar, and no agent."""

import json
import os
import socket
import threading
from unittest import mock

from contract_case import ContractCase, append_text, misuses_the_api
from echo.plugin import protocol, sidecar
from echo.plugin.chat_manager import chat_manager
from echo.plugin.editing import get_text
from echo.plugin.widgets import is_in_front


def find_closed_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def get_pipe_threads():
    return {thread for thread in threading.enumerate() if thread.name == "echo"}


class Chats(ContractCase):
    def setUp(self):
        """Isolates the sidecar's settings and state, so that it uses neither the user's data nor the user's server."""
        super().setUp()
        chat_manager.shut_down()
        self.url = f"ws://127.0.0.1:{find_closed_port()}"
        settings = self.directory / "Packages" / "User" / "echo.sublime-settings"
        settings.parent.mkdir(parents=True)
        settings.write_text(json.dumps({"providers": {"codex": {"app_server": {"url": self.url}}}}))
        for patch in (
            mock.patch.object(sidecar, "get_data_directory", lambda: str(self.directory)),
            mock.patch.dict(os.environ, ECHO_STATE_DIR=str(self.directory / "state")),
        ):
            patch.start()
            self.addCleanup(patch.stop)
        self.threads = get_pipe_threads()
        self.layout = self.window.layout()

    def tearDown(self):
        for chat in chat_manager.list_chats(self.window):
            if chat.status:
                chat.pane.close_views()
        yield
        chat_manager.shut_down()
        # The pipe threads end when the sidecar exits, which it must do when its stdin closes.
        yield lambda: get_pipe_threads() <= self.threads

    def start_chat(self, **arguments):
        self.window.run_command("echo_start_chat", {"new": True, **arguments})
        chat = chat_manager.find_current_chat(self.window)
        yield lambda: "⚠" in get_text(chat.pane.transcript)
        self.assertIn(f"codex app-server --listen {self.url}", get_text(chat.pane.transcript))
        yield lambda: chat.status and "use_private_server" in chat.status["offers"]
        return chat

    def test_the_sidecar_starts_and_answers(self):
        replies = []
        chat_manager.get_sidecar().send_request(protocol.ProvidersRequest(), replies.append, replies.append)
        yield lambda: replies
        self.assertIsInstance(replies[0], list, replies[0])
        self.assertIn("codex", [provider["id"] for provider in replies[0]])

    def test_the_handshake_refuses_another_version(self):
        reasons = []
        with mock.patch.object(protocol, "VERSION", 0):
            chat_manager.get_sidecar().send_request(protocol.ProvidersRequest(), reasons.append, reasons.append)
        yield lambda: reasons
        self.assertIn("Install echo again", reasons[0])

    def test_a_chat_without_a_server_reports_offline_and_restores_the_prompt(self):
        pane = (yield from self.start_chat()).pane
        self.assertTrue(pane.transcript.is_read_only() and all(map(is_in_front, pane.views)))
        self.assertEqual(self.window.active_view(), pane.prompt)
        self.assertIn("offline", pane.prompt.get_status("echo"))
        append_text(pane.prompt, "héllo 😀")
        self.window.run_command("echo_send")
        self.assertEqual(pane.get_prompt_text(), "")
        yield lambda: pane.get_prompt_text() == "héllo 😀"

    def test_closing_one_tab_closes_the_chat_and_its_column(self):
        chat = yield from self.start_chat()
        chat.pane.prompt.close()
        yield lambda: not chat.pane.transcript.is_valid()
        self.assertNotIn(chat, chat_manager.chats)
        self.assertEqual(self.window.layout(), self.layout)

    @misuses_the_api
    def test_an_argument_named_event_never_reaches_a_command(self):
        chat = yield from self.start_chat(event={"x": 0, "y": 0})
        self.assertIn(chat.pane.prompt, self.window.views())
