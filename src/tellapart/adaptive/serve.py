"""Run a study's sessions for participants on the web."""

import re
import shlex
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from typing import Any

from tellapart.adaptive.roster import Roster
from tellapart.core.errors import TellapartError, require_extra
from tellapart.study import Study

_HOSTNAME = r"[a-z0-9._-]+"
_ORIGIN = rf"(http(?!.*:80$)|https(?!.*:443$))://({_HOSTNAME}|\[[0-9a-f:]+\])(:\d+)?"
_CONNECTIONS = 4000
"""Open at once. Further requests are refused, so that memory stays bounded."""


def serve(
    study: Study,
    store: str | PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    origins: Sequence[str] = (),
    hostnames: Sequence[str] = (),
    max_sessions: int = 10_000,
    max_trials: int = 1000,
    **options: Any,
) -> None:
    """Serve adaptive sessions over HTTP, until interrupted.

    Parameters
    ----------
    study
        The task, the design's ranges and the models.
    store
        The SQLite file that keeps every participant's trials. It is made if it does not exist.
    host, port
        Where to listen. By default only this machine can call.
    origins
        The pages that may call, such as "https://lab.example.org".
    hostnames
        The names by which the server may be called, besides an IP address or localhost.
    max_sessions
        The most participants that the store may hold.
    max_trials, **options
        As for a `Session`.
    """
    require_extra("serve", "Serving sessions", "fastapi", "uvicorn")
    import uvicorn

    from tellapart.adaptive.connections import TimedHeaders
    from tellapart.adaptive.web import make_app

    _check("origin", origins, _ORIGIN, "https://lab.example.org or http://localhost:8080")
    _check("hostname", hostnames, _HOSTNAME, "lab.example.org")
    with _listen(host, port) as listener:
        roster = Roster(study, store, max_sessions, max_trials, **options)
        app = make_app(roster, origins, [host.lower(), *hostnames])
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(_next_steps(address, origins, hostnames, store), file=sys.stderr)
        config = uvicorn.Config(
            app, log_level="warning", limit_concurrency=_CONNECTIONS, http=TimedHeaders, ws="none"
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _next_steps(
    address: str, origins: Sequence[str], hostnames: Sequence[str], store: str | PathLike[str]
) -> str:
    public = re.sub(r"//(0\.0\.0\.0|\[::\]):", "//THIS-MACHINE:", address)
    if hostnames and "//127." in address:  # Only a proxy can bring others to this address.
        public = f"https://{hostnames[0]}"
    pages = f"Open your page from {' or '.join(origins)}, with ?participant=NAME"
    if not origins:
        pages = "No page may call yet. Restart with its site, as in --origin http://localhost:8080"
    flag = f"--store {shlex.quote(str(store))}"
    return (
        f"Serving at {address} until Ctrl-C. The same command then carries on. Next:\n"
        f'  1. In your page, load <script src="{public}/tellapart.js"></script>\n'
        f"  2. {pages}\n"
        f"  3. For the data, at any time: tellapart export {flag} --out data.csv\n"
        f"If someone changes browser: tellapart release NAME {flag}"
    )


def _check(kind: str, given: Sequence[str], pattern: str, example: str) -> None:
    if isinstance(given, str):
        raise TellapartError(f"{kind}s must be a list, such as [{given!r}]")
    for text in given:
        if not re.fullmatch(pattern, text):
            raise TellapartError(
                f"{kind} {text!r} would match nothing that a browser sends. Write it like "
                f"{example}: in lower case, with no wildcard, default port, path or closing slash"
            )


def _listen(host: str, port: int) -> socket.socket:
    if not host:
        raise TellapartError("the host is empty; give 127.0.0.1, or 0.0.0.0 for every network")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise TellapartError(f"cannot listen on {host}, port {port}: {error}") from None
    # Otherwise each reply's body would wait 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
