"""A mock of Anthropic's Messages API that bills input by the documented rules of its prompt cache."""

import hashlib
import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

BYTES_PER_TOKEN = 4
SHORTEST_PREFIX = 1024
LOOKBACK_BLOCKS = 20
LIFETIME_SECONDS = 300
WRITE_FACTOR = 1.25
# Claude Code's first system block differs between conversations. It is taken to be outside the prefix.
BILLING_HEADER = "x-anthropic-billing-header"


@dataclass
class Bill:
    requests: int = 0
    fresh: int = 0
    written: int = 0
    read: int = 0

    def cost(self, read_factor: float) -> float:
        """In units of one uncached input token."""
        return self.fresh + self.written * WRITE_FACTOR + self.read * read_factor


def blocks_of(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def prompt_blocks(request: Json) -> Iterator[Json]:
    """In the order in which they are cached: tools, system, messages."""
    yield from request.get("tools", [])
    yield from (b for b in blocks_of(request.get("system", [])) if not b["text"].startswith(BILLING_HEADER))
    for message in request["messages"]:
        yield from ({**block, "role": message["role"]} for block in blocks_of(message["content"]))


class Cache:
    """Entries are written at breakpoints alone, and are found at or shortly before a breakpoint."""

    def __init__(self) -> None:
        self.bill = Bill()
        self.expiry: dict[bytes, float] = {}
        self.lock = threading.Lock()

    def charge(self, request: Json) -> Json:
        digest = hashlib.sha256(request["model"].encode())
        prefixes: list[tuple[bytes, int]] = []
        breakpoints: list[int] = []
        total = 0
        for index, block in enumerate(prompt_blocks(request)):
            text = json.dumps({k: v for k, v in block.items() if k != "cache_control"}, sort_keys=True)
            digest.update(text.encode())
            total += len(text) // BYTES_PER_TOKEN
            prefixes.append((digest.digest(), total))
            if "cache_control" in block and total >= SHORTEST_PREFIX:
                breakpoints.append(index)
        now = time.monotonic()
        with self.lock:
            near = (
                prefixes[at] for end in breakpoints for at in range(max(0, end - LOOKBACK_BLOCKS), end + 1)
            )
            hits = [(key, size) for key, size in near if self.expiry.get(key, 0) > now]
            read = max((size for _, size in hits), default=0)
            written = max((prefixes[end][1] for end in breakpoints), default=0) - read
            for key, _ in (*hits, *(prefixes[end] for end in breakpoints)):
                self.expiry[key] = now + LIFETIME_SECONDS
            self.bill.requests += 1
            self.bill.read += read
            self.bill.written += written
            self.bill.fresh += total - read - written
        return {
            "input_tokens": total - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": 1,
        }


def events(model: str, block: Json, usage: Json) -> Iterator[Json]:
    name = uuid.uuid4().hex
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    if "text" in block:
        start: Json = {"type": "text", "text": ""}
        delta, reason = {"type": "text_delta", "text": block["text"]}, "end_turn"
    else:
        start = {"type": "tool_use", "id": f"toolu_{name}", "name": block["name"], "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}, "tool_use"
    yield {"type": "content_block_start", "index": 0, "content_block": start}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 1}}
    yield {"type": "message_stop"}


def serve(cache: Cache, answer: Callable[[Json], Json]) -> ThreadingHTTPServer:
    """`answer` gives a request's reply: `{text}` or a tool call, `{name, input}`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"]))
            if not self.path.partition("?")[0].endswith("/messages"):
                self.send_error(404)
                return
            request = json.loads(body)
            stream = events(request["model"], answer(request), cache.charge(request))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.wfile.write(
                "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in stream).encode()
            )

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
