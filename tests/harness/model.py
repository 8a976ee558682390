"""A scripted model: a loopback server for the Responses API, which both real Codex and real Pi use."""

import collections
import itertools
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .schema import fill_optional_arguments, find_violations

DEFAULT_TIMEOUT_SECONDS = float(os.environ.get("ECHO_TEST_TIMEOUT", 60))
_ids = itertools.count(1)


def make_text_response(*chunks):
    """Streams `chunks` as one message. A callable chunk is not sent: it is called when the stream reaches it."""

    def generate_events(_request):
        output_item = {"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "content": []}
        location = {"item_id": output_item["id"], "content_index": 0}
        yield "output_item.added", {"item": output_item}
        yield "content_part.added", {**location, "part": {"type": "output_text", "text": "", "annotations": []}}
        for chunk in chunks:
            if callable(chunk):
                chunk()
            else:
                yield "output_text.delta", {**location, "delta": chunk}
        text = "".join(chunk for chunk in chunks if not callable(chunk))
        content = [{"type": "output_text", "text": text, "annotations": []}]
        yield "output_item.done", {"item": {**output_item, "status": "completed", "content": content}}

    return generate_events


def make_reasoning_response(text):
    def generate_events(_request):
        output_item = {"type": "reasoning", "id": f"rs_{next(_ids)}", "summary": []}
        location = {"item_id": output_item["id"], "summary_index": 0}
        yield "output_item.added", {"item": output_item}
        yield "reasoning_summary_part.added", {**location, "part": {"type": "summary_text", "text": ""}}
        yield "reasoning_summary_text.delta", {**location, "delta": text}
        yield "output_item.done", {"item": {**output_item, "summary": [{"type": "summary_text", "text": text}]}}

    return generate_events


def make_item_response(**fields):
    def generate_events(_request):
        yield "output_item.added", {"item": fields}
        yield "output_item.done", {"item": fields}

    return generate_events


def make_function_call_response(name, arguments, call_id=None, **fields):
    number = next(_ids)
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    call_id = call_id or f"call_{number}"
    return make_item_response(
        type="function_call", id=f"fc_{call_id}", call_id=call_id, name=name, arguments=text, **fields
    )


def make_call_response(tool, call_id=None, raw=None, **arguments):
    """Calls `tool`, one of echo's tools, by the name that the agent declared for it.

    `arguments` must match the tool's schema in the request. `raw` is sent instead of them and is not validated.
    """

    def generate_events(request):
        namespace = "dots" if tool.startswith("dots_") else "local_workspace"
        # Pi has no namespaces.
        flat_name = tool if namespace == "dots" else f"{namespace}_{tool}"
        if flat_name in request.tool_names:
            name = flat_name
            fields = {}
        else:
            name = tool
            fields = {"namespace": namespace}
        is_deferred = namespace == "dots" and bool(fields) and f"dots.{tool}" not in request.tool_names
        if is_deferred and "functions.exec" in request.tool_names:
            return make_script_response(f"text(await tools.dots__{tool}({json.dumps(raw or arguments)}))")(request)
        if is_deferred and "tool_search" in request.tool_names and not request.has_searched_tools:
            raise DeferredTool
        if raw is not None:
            return make_function_call_response(name, raw, call_id, **fields)(request)
        schema = request.tool_schemas.get(f"{namespace}.{name}" if fields else name)
        violations = find_violations(arguments, schema) if schema else ["the tool was not offered"]
        if violations:
            raise SchemaViolation(f"{tool}: {', '.join(violations)}")
        values = fill_optional_arguments(arguments, schema, request.make_filler) if request.make_filler else arguments
        return make_function_call_response(name, values, call_id, **fields)(request)

    return generate_events


def make_script_response(script):
    """Calls `exec`, through which a code-mode model reaches the deferred tools."""
    call_id = f"call_{next(_ids)}"
    return make_item_response(type="custom_tool_call", id=f"ctc_{call_id}", call_id=call_id, name="exec", input=script)


def make_tool_search_response(query):
    arguments = {"query": query, "limit": 20}
    fields = {"call_id": f"call_{next(_ids)}", "execution": "client", "status": "completed", "arguments": arguments}
    return make_item_response(type="tool_search_call", **fields)


def make_edit_response(path, old, new):
    """Calls `write` to replace `old` with `new`, passing the latest SHA-256 in the request's tool results."""

    def generate_events(request):
        latest_hash = re.findall(r"sha256=(\w{64})", "\n".join(request.results))[-1]
        replacements = [{"old": old, "new": new}]
        response = make_call_response("write", path=path, expectedSha256=latest_hash, replacements=replacements)
        return response(request)

    return generate_events


def end_at_output_limit(_request):
    """Ends the response as incomplete, as a model service does when it reaches `max_output_tokens`."""
    details = {"reason": "max_output_tokens"}
    yield (
        "incomplete",
        {"response": {"id": f"resp_{next(_ids)}", "status": "incomplete", "incomplete_details": details}},
    )


class SchemaViolation(Exception):
    """The script has a call that a real model could not make."""


class DeferredTool(Exception):
    """The script calls a tool that a real model would have to search for first."""


class HttpError:
    """A reply with an HTTP error `status`. `body` replaces the default JSON body; a string is sent verbatim."""

    def __init__(self, status, message="scripted failure", body=None):
        self.status = status
        self.body = body or {"error": {"message": message}}


class Request:
    """A request that the agent sent to the model."""

    def __init__(self, body, make_filler=None):
        self.make_filler = make_filler
        self.byte_count = len(body)
        self.body = json.loads(body)
        self.text = json.dumps(self.body, ensure_ascii=False)

    def get_messages_by_role(self, *roles):
        return [
            _extract_text(entry["content"])
            for entry in self.body["input"]
            if entry.get("role") in roles and "content" in entry
        ]

    @property
    def prompts(self):
        return [text for text in self.get_messages_by_role("user") if not text.startswith("<environment_context>")]

    @property
    def results(self):
        return [
            _extract_text(entry["output"])
            for entry in self.body["input"]
            if entry.get("type", "").endswith("call_output")
        ]

    @property
    def tool_names(self):
        return set(self.tool_schemas)

    @property
    def tool_schemas(self):
        # Code-mode models declare their tools in the input.
        declared_tools = [entry["tools"] for entry in self.body["input"] if entry.get("type") == "additional_tools"]
        tools = [*self.body.get("tools", []), *(declared_tools[-1] if declared_tools else [])]
        tools += [tool for entry in self._list_tool_search_outputs() for tool in entry["tools"]]
        schemas = {}
        for tool in tools:
            if tool["type"] == "namespace":
                schemas.update(
                    {f"{tool['name']}.{member['name']}": member.get("parameters") for member in tool["tools"]}
                )
            else:
                schemas[tool.get("name", tool["type"])] = tool.get("parameters")
        return schemas

    @property
    def has_searched_tools(self):
        return bool(self._list_tool_search_outputs())

    def _list_tool_search_outputs(self):
        return [entry for entry in self.body["input"] if entry.get("type") == "tool_search_output"]


def _extract_text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class Model:
    def __init__(self):
        self.replies = collections.deque()
        # The replies for each background worker, by its name.
        self.worker_replies = collections.defaultdict(collections.deque)
        self.requests = []
        self.unscripted_request_count = 0
        self.schema_violations = []
        # `schema.make_null` or `schema.make_zero_value`, for a model that fills in every optional argument.
        self.make_filler = None
        self.response_headers = {}
        self.fallback_reply = None
        self.quota = None
        self.input_tokens = 1000
        self._barriers = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def queue_replies(self, *replies):
        """Queues one reply per expected request. A reply is a response, a list of responses, or an HttpError."""
        self.replies.extend(replies)

    def set_quota(self, percent_used):
        """Makes the usage endpoint report a single quota window of one week, with `percent_used` consumed."""
        window = {
            "used_percent": percent_used,
            "limit_window_seconds": 604800,
            "reset_after_seconds": 60,
            "reset_at": 2_000_000_000,
        }
        self.quota = {
            "plan_type": "plus",
            "rate_limit": {"allowed": True, "limit_reached": False, "primary_window": window},
        }

    def create_barrier(self):
        """Returns a chunk for `make_text_response` that blocks the stream until its `open` method is called."""
        self._barriers.append(StreamBarrier())
        return self._barriers[-1]

    @property
    def last_request(self):
        return self.requests[-1]

    def close(self):
        for barrier in self._barriers:
            barrier.open()
        self._server.shutdown()
        self._server.server_close()


class StreamBarrier:
    def __init__(self):
        self.reached = threading.Event()
        self._opened = threading.Event()
        self.open = self._opened.set

    def __call__(self):
        self.reached.set()
        self._opened.wait(DEFAULT_TIMEOUT_SECONDS)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_arguments):
        pass

    def do_GET(self):
        quota = self.server.model.quota if self.path.endswith("/wham/usage") else None
        self._send_json(200 if quota else 404, quota or {})

    def do_POST(self):
        model = self.server.model
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.endswith("/responses"):
            return self._send_json(404, {})
        request = Request(body, model.make_filler)
        model.requests.append(request)
        worker = re.search(r"You are ([\w-]+), a background worker", request.text)
        request.worker = worker and worker[1]
        replies = model.worker_replies[request.worker] if worker else model.replies
        if replies:
            reply = replies.popleft()
        elif model.fallback_reply:
            reply = model.fallback_reply
        else:
            model.unscripted_request_count += 1
            reply = HttpError(400, "no scripted reply is left")
        if isinstance(reply, HttpError):
            return self._send_json(reply.status, reply.body)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        for name, value in model.response_headers.items():
            self.send_header(name, value)
        self.end_headers()
        response = {"id": f"resp_{next(_ids)}"}
        usage = {"input_tokens": model.input_tokens, "output_tokens": 10, "total_tokens": model.input_tokens + 10}
        try:
            self._send_event("created", {"response": response})
            outputs = reply if isinstance(reply, list) else [reply]
            for index, output in enumerate(outputs):
                has_call = False
                try:
                    events = output(request)
                    is_postponed = False
                except DeferredTool:
                    replies.appendleft(outputs[index:])
                    events = make_tool_search_response("dots background workers")(request)
                    is_postponed = True
                for name, fields in events:
                    self._send_event(name, {"output_index": index, **fields})
                    if name == "incomplete":
                        return None
                    has_call |= "call_id" in fields.get("item", {})
                if is_postponed:
                    break
                # Without parallel tool calls, the remaining outputs become the reply to the next request.
                if has_call and request.body.get("parallel_tool_calls") is False and outputs[index + 1 :]:
                    replies.appendleft(outputs[index + 1 :])
                    break
            self._send_event("completed", {"response": {**response, "status": "completed", "usage": usage}})
        except SchemaViolation as violation:
            model.schema_violations.append(str(violation))
            self._send_event("failed", {"response": {**response, "error": {"message": str(violation)}}})
        except ConnectionError:
            pass  # The turn was stopped.
        return None

    def _send_event(self, name, fields):
        self.wfile.write(
            f"event: response.{name}\ndata: {json.dumps({'type': f'response.{name}', **fields})}\n\n".encode()
        )

    def _send_json(self, status, value):
        body = (value if isinstance(value, str) else json.dumps(value)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
