"""uvicorn's HTTP connection, with limits on what a slow or silent caller can hold."""

import asyncio
from heapq import nsmallest
from operator import attrgetter
from typing import Any, cast

import httptools
from starlette.responses import Response
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from logitd.service.http.sending import refusal_response
from logitd.service.refusals import Refusal, refusal
from logitd.service.settings import Settings
from logitd.service.telemetry.metrics import DROPPED_CONNECTIONS
from logitd.service.workers.transfers import STEP_BYTES

# httptools has no limits of its own, but for 64 kB in the URL.
_HEAD_BYTES, _MOST_HEADERS = 96 * 1024, 200
_MOST_PIPELINED = 128
# A search goes over all connections, so each frees enough that this many would free them all.
_SEARCHES = 50


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._settings: Settings = self.app_state["runtime"].settings
        self.app_state = self.app_state | {"hang_up": self.hang_up}
        # A reply's memory is free only once its last byte has left.
        transport.set_write_buffer_limits(high=STEP_BYTES, low=0)
        #: When the caller last did its part, or had none to do.
        self.waiting_since = self.loop.time()
        self._head_bytes = self._body_bytes = 0
        #: Between two requests.
        self._is_resting = False
        #: The request being answered. With pipelining, uvicorn's `cycle` is a later one.
        self._answering: RequestResponseCycle | None = None
        self._timer = self.loop.call_later(self._settings.stall_seconds, self._check_stall)
        if len(self.connections) > self._settings.max_connections:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._end_request()
        super().connection_lost(exc)
        # Requests refer back to their connection, and cycles would wait for a full collection.
        self.app_state, self._answering = {}, None
        self.scope = self.cycle = None  # type: ignore[assignment]
        self.pipeline.clear()

    def data_received(self, data: bytes | memoryview) -> None:
        if self._is_resting:
            self._is_resting, self.waiting_since = False, self.loop.time()
        self._head_bytes += len(data)
        try:
            self._parse(bytes(data))
        except httptools.HttpParserError:
            self.hang_up(refusal(400, "invalid_http", "the request is not valid HTTP/1.1"))
            return
        if self._head_bytes > _HEAD_BYTES or len(self.headers or ()) > _MOST_HEADERS:
            message = f"the headers pass {_HEAD_BYTES:,} bytes or {_MOST_HEADERS} lines"
            self.hang_up(refusal(431, "headers_too_large", message))

    def _parse(self, data: bytes) -> None:
        """Java and curl offer an upgrade to HTTP/2, and httptools then skips their body.

        So such a request is parsed again, without its offer.
        """
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as offer:
                data = self._head_without_upgrade() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)

    def _should_upgrade(self) -> bool:
        """Keeps uvicorn from starting a request that will be parsed again."""
        return True

    def _head_without_upgrade(self) -> bytes:
        lines = [b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        if len(lines) == len(self.headers):
            raise httptools.HttpParserError("CONNECT asks for a tunnel")
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, b"".join(lines))

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._body_bytes += len(body)
        if self._body_bytes >= STEP_BYTES:
            self._body_bytes, self.waiting_since = 0, self.loop.time()
        if len(body) >= STEP_BYTES and not self.cycle.body:
            # uvicorn copies a chunk into its bytearray and out again, but passes bytes on.
            self.cycle.body = b""  # type: ignore[assignment]
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if len(self.pipeline) > _MOST_PIPELINED:
            raise httptools.HttpParserError("too many requests wait on this connection")
        super().on_message_complete()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering = cycle
        super()._start_asgi_task(cycle, app)

    def on_response_complete(self) -> None:
        self.waiting_since = self.loop.time()
        if self._answering and self._answering.body:
            # A refused upload's first chunk would stay for as long as its connection does.
            self._answering.body = bytearray()
        if self.pipeline:
            super().on_response_complete()
        else:
            # uvicorn would set a timer for each request. The one for stalls does its job.
            self._is_resting = True
            self.flow.resume_reading()

    def pause_writing(self) -> None:
        self.waiting_since = self.loop.time()
        super().pause_writing()

    def waits_for_caller(self) -> bool:
        cycle = self._answering
        if cycle is None or cycle.response_complete or self.transport.get_write_buffer_size():
            return True
        return cycle.more_body and not cycle.waiting_for_100_continue and not self.flow.read_paused

    def _check_stall(self) -> None:
        now, seconds = self.loop.time(), self._settings.stall_seconds
        rests = self._is_resting and not self.transport.get_write_buffer_size()
        if not self.waits_for_caller():
            self.waiting_since = now
        elif rests and now - self.waiting_since >= self.timeout_keep_alive:
            self.transport.close()
        elif not rests and now - self.waiting_since >= seconds:
            message = f"the request stalled for {seconds:g} seconds (stall_seconds)"
            self.hang_up(refusal(408, "timeout", message))
        self._timer = self.loop.call_later(seconds / 8, self._check_stall)

    def _make_room(self) -> None:
        """The callers that have been awaited longest give way, so silent ones keep nobody out."""
        most = self._settings.max_connections
        others = cast("set[Connection]", self.connections - {self})
        waiting = filter(Connection.waits_for_caller, others)
        slowest = nsmallest(1 + most // _SEARCHES, waiting, key=attrgetter("waiting_since"))
        message = f"the service has {most:,} connections (max_connections): try again"
        for connection in slowest or [self]:
            connection.hang_up(refusal(503, "too_many_connections", message))

    def hang_up(self, error: Refusal) -> None:
        """Close the connection, and say why unless that would be taken for part of a reply."""
        DROPPED_CONNECTIONS.labels(error.details[0].type).inc()
        self.connections.discard(self)
        cycle = self._answering
        is_replying = (
            cycle and cycle.response_started and (cycle.more_body or not cycle.response_complete)
        )
        self._end_request()
        if self.transport.is_closing() or self.transport.get_write_buffer_size() or is_replying:
            self.transport.abort()
            return
        if not self._is_resting:
            self.transport.write(_last_words(refusal_response(error, self.scope or {})))
        self.transport.close()

    def _end_request(self) -> None:
        if self._answering and not self._answering.response_complete:
            self._answering.disconnected = True
            self._answering.message_event.set()


def _last_words(response: Response) -> bytes:
    headers = b"".join(b"%b: %b\r\n" % header for header in response.raw_headers)
    return b"%b%bconnection: close\r\n\r\n%b" % (
        STATUS_LINE[response.status_code],
        headers,
        bytes(response.body),
    )
