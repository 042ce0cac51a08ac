"""The HTTP face of a roster: routes, guards, and errors as JSON."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import anyio
from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tellapart.adaptive.database import StoreFailure
from tellapart.adaptive.roster import Refusal, Roster
from tellapart.adaptive.script import script, sources
from tellapart.core.errors import TellapartError

MOST_BYTES = 256 * 1024
_SECONDS_TO_SEND = 20
_THREADS = 4
"""Enough that a slow step holds nobody else up. More would only queue for the store."""

_log = logging.getLogger("uvicorn.error")
Form = type[BaseModel] | None
"""Of a request's body, if it has one."""


class Start(BaseModel, strict=True, extra="forbid"):
    participant: str | int | None = None


class Tell(BaseModel, strict=True, extra="forbid"):
    step: int = Field(ge=1)
    design: dict[str, Any]
    response: Any
    extra: dict[str, Any] | None = None


class Ask(BaseModel, strict=True, extra="forbid"):
    held: dict[str, Any]


class Undo(BaseModel, strict=True, extra="forbid"):
    step: int = Field(ge=1)


def make_app(roster: Roster, origins: Sequence[str], hostnames: Sequence[str]) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    client = script(*sources("tellapart.adaptive", "remote"))
    turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
    threads = asyncio.Semaphore(_THREADS)

    def add_route(method: str, path: str, work: Callable[..., Any], form: Form = None) -> None:
        """Calls for one session take turns."""

        async def route(request: Request) -> Response:
            given = dict(await _read(request, form)) if form else {}
            id = _bearer(request)
            async with turns.setdefault(id, asyncio.Lock()), threads:
                return JSONResponse(await anyio.to_thread.run_sync(lambda: work(id, **given)))

        app.add_api_route(path, route, methods=[method])

    add_route("PUT", "/session", roster.start, Start)
    add_route("GET", "/session", roster.status)
    add_route("POST", "/session/steps", roster.tell, Tell)
    add_route("POST", "/session/ask", roster.ask, Ask)
    add_route("POST", "/session/undo", roster.undo, Undo)
    add_route("GET", "/session/results", roster.results)
    add_route("GET", "/session/rows", roster.rows)

    @app.get("/tellapart.js")
    async def client_script() -> Response:
        return Response(client, media_type="text/javascript")

    @app.get("/access")
    async def access() -> Response:
        """A browser hides why a call failed. Any page may read the guard's reason here."""
        return JSONResponse({})

    @app.post("/ids")
    async def new_id() -> Response:
        return JSONResponse({"id": roster.new_id()})

    @app.middleware("http")
    async def guard(request: Request, route: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            _check_caller(request, origins, hostnames)
            response = await route(request)
        except Exception as error:
            response = _explained(request, error)
        response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
        if request.scope["path"] == "/access":
            response.headers["Access-Control-Allow-Origin"] = "*"
        return response

    app.add_exception_handler(HTTPException, _explained)
    # Added last, it is outermost, so that pages can read errors too.
    app.add_middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=["GET", "POST", "PUT"],
        allow_headers=["Authorization"],
        allow_private_network=True,  # For a public page that calls a server in the lab.
    )
    return app


def _check_caller(request: Request, origins: Sequence[str], hostnames: Sequence[str]) -> None:
    """CORS alone only hides replies, and another site can point its own name at this machine."""
    host = re.sub(r":\d+$", "", request.headers.get("host", "")).lower()
    if host not in hostnames and not re.fullmatch(r"localhost|[\d.]+|\[[0-9a-f:]+\]", host):
        raise Refusal(403, f"this server is not known as {host!r:.80}; add that with --hostname")
    if (origin := request.headers.get("origin")) is not None and origin not in origins:
        raise Refusal(403, f"pages from {origin!r:.80} may not call; allow them with --origin")


def _bearer(request: Request) -> str:
    scheme, _, id = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Refusal(401, 'send the session\'s id in a header: "Authorization: Bearer ID"')
    return id


async def _read(request: Request, form: type[BaseModel]) -> BaseModel:
    body = bytearray()
    try:
        with anyio.fail_after(_SECONDS_TO_SEND):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MOST_BYTES:
                    raise Refusal(413, f"the body is over the limit of {MOST_BYTES:,} bytes")
        return form.model_validate_json(body)
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, f"the body did not arrive within {_SECONDS_TO_SEND} seconds") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = first["loc"][0] if first["loc"] else "the body"
        raise Refusal(400, f"{place!s:.80}: {first['msg']}") from None


def _explained(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        status = error.status
        message = str(error)
    elif isinstance(error, HTTPException):
        status = error.status_code
        message = f"there is no {request.method} at this address"
    elif isinstance(error, StoreFailure):
        _log.error("%s", error)
        status = 503
        message = f"the server cannot use its store: {error.__cause__ or 'its log says why'}"
    elif isinstance(error, TellapartError):
        status, message = 400, str(error)
    else:
        _log.error("A request failed", exc_info=error)
        status = 500
        message = f"the server failed with {type(error).__name__}; its log says more"
    return JSONResponse({"error": message}, status)
