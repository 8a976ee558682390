"""A loopback proxy to Codex that can add TLS, and close, stall or half-close the connection at any message."""

import asyncio
import contextlib
import json
import threading

TEXT_OPCODE = 1


def encode_frame(payload):
    size = len(payload)
    if size < 126:
        length = bytes([size])
    elif size < 65536:
        length = b"\x7e" + size.to_bytes(2, "big")
    else:
        length = b"\x7f" + size.to_bytes(8, "big")
    return b"\x81" + length + payload


async def read_frame(reader):
    """Returns the raw bytes of the next WebSocket frame, and its parsed JSON (None unless it is a text frame)."""
    header = await reader.readexactly(2)
    size = header[1] & 0x7F
    extended_length = await reader.readexactly({126: 2, 127: 8}.get(size, 0))
    mask = await reader.readexactly(4 if header[1] & 0x80 else 0)
    body = await reader.readexactly(int.from_bytes(extended_length, "big") if extended_length else size)
    key = int.from_bytes((mask * (len(body) // 4 + 1))[: len(body)], "big")
    payload = (int.from_bytes(body, "big") ^ key).to_bytes(len(body), "big")
    return header + extended_length + mask + body, json.loads(payload) if header[0] & 0x0F == TEXT_OPCODE else None


class Proxy:
    """Calls `fault_hook(sender, message)` for each message, where `sender` is "client" or "server".

    The hook's return value selects the fault:
    - None: forward the message.
    - "cut": drop the message and close the connection.
    - "cut after": forward the message and close the connection.
    - "stall": drop the message and all later ones.
    - "half-close": drop the message and shut down writing to the client.
    - A dict: forward the dict instead of the message.
    """

    def __init__(self, upstream_port, tls=None):
        self.fault_hook = lambda sender, message: None
        self.messages = []
        self.handshakes = []
        self.is_refusing = False
        self._upstream_port = upstream_port
        self._connections = []
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._server = self._run_coroutine(asyncio.start_server(self._handle_connection, "127.0.0.1", 0, ssl=tls))
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"wss://localhost:{self.port}" if tls else f"ws://127.0.0.1:{self.port}"

    def schedule_fault(self, action, predicate):
        """Applies `action` to the first message for which `predicate(sender, message)` is true.

        `action` is a return value of `fault_hook`, or a function from the message to such a value. Returns an event
        that is set when the fault is triggered.
        """
        fault_triggered = threading.Event()

        def trigger_once(sender, message):
            if fault_triggered.is_set() or not predicate(sender, message):
                return None
            fault_triggered.set()
            return action(message) if callable(action) else action

        self.fault_hook = trigger_once
        return fault_triggered

    def get_sent_messages(self, method):
        return [message for sender, message in self.messages if sender == "client" and message.get("method") == method]

    def inject_messages(self, *messages):
        """Sends `messages` to the client on the latest connection, as if they came from the server."""
        data = b"".join(
            encode_frame(text if isinstance(text, bytes) else json.dumps(text).encode()) for text in messages
        )
        self._loop.call_soon_threadsafe(self._connections[-1][0].write, data)

    def drop_connections(self):
        async def abort_all():
            while self._connections:
                for writer in self._connections.pop():
                    writer.transport.abort()

        self._run_coroutine(abort_all())

    def close(self):
        async def cancel_tasks():
            self._server.close()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        self.drop_connections()
        self._run_coroutine(cancel_tasks())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run_coroutine(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _handle_connection(self, client_reader, client):
        connection = [client]
        with contextlib.suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            request = await client_reader.readuntil(b"\r\n\r\n")
            if request.startswith(b"CONNECT"):
                # Act as a forward proxy that tunnels every requested host to the loopback server.
                self.handshakes.append(request.decode())
                client.write(b"HTTP/1.1 200 OK\r\n\r\n")
                request = await client_reader.readuntil(b"\r\n\r\n")
            self.handshakes.append(request.decode())
            if self.is_refusing:
                raise ConnectionRefusedError
            server_reader, server = await asyncio.open_connection("127.0.0.1", self._upstream_port)
            connection.append(server)
            self._connections.append(connection)
            server.write(request)
            client.write(await server_reader.readuntil(b"\r\n\r\n"))
            stalled = asyncio.Event()
            relays = [
                asyncio.ensure_future(self._relay_frames("client", client_reader, server, client, stalled)),
                asyncio.ensure_future(self._relay_frames("server", server_reader, client, client, stalled)),
            ]
            await asyncio.wait(relays, return_when=asyncio.FIRST_COMPLETED)
            for relay in relays:
                relay.cancel()
        for writer in connection:
            writer.close()

    async def _relay_frames(self, sender, reader, writer, client, stalled):
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):
            while True:
                data, message = await read_frame(reader)
                action = self.fault_hook(sender, message) if message and not stalled.is_set() else None
                if action == "cut":
                    return
                if action in ("stall", "half-close"):
                    stalled.set()
                if action == "half-close":
                    client.write_eof()
                if stalled.is_set():
                    continue
                if message:
                    self.messages.append((sender, message))
                writer.write(encode_frame(json.dumps(action).encode()) if isinstance(action, dict) else data)
                await writer.drain()
                if action == "cut after":
                    return
