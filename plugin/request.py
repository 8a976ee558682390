"""The base classes of the requests in `protocol.py`."""

from __future__ import annotations

from typing import Callable, Generic, Protocol, TypeVar

Reply = TypeVar("Reply")


class Request(Generic[Reply]):
    """A request to the sidecar. `Reply` is the type of its result."""

    def __init__(self, method: str, /, **params: object) -> None:
        self._method = method
        self._params = params

    def to_message(self, request_id: int, chat_id: int | None) -> dict[str, object]:
        params = self._params if chat_id is None else {"chat": chat_id, **self._params}
        return {"id": request_id, "method": self._method, "params": params}


class ActionRequest(Request[Reply]):
    """An action of a chat. If it fails, the sidecar also shows the error in the transcript."""

    def __init__(self, name: str, /, **fields: object) -> None:
        super().__init__("act", action={"action": name, **fields})


class DotsRequest(Request[Reply]):
    """A request about background runs or the server's threads."""

    def __init__(self, name: str, /, **fields: object) -> None:
        super().__init__("dots", task={"task": name, **fields})


class TmuxRequest(Request[Reply]):
    """A request about tmux workers."""

    def __init__(self, name: str, /, **fields: object) -> None:
        super().__init__("tmux", task={"task": name, **fields})


class RequestSender(Protocol):
    """Sends a request on behalf of one chat."""

    def __call__(
        self,
        request: Request[Reply],
        on_result: Callable[[Reply], object] | None = None,
        on_error: Callable[[str], object] | None = None,
    ) -> None: ...
