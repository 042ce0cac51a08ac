"""The script that a page loads, put together from the files of JavaScript that ship here."""

from importlib.resources import files


def sources(package: str, *names: str) -> list[str]:
    return [(files(package) / "js" / f"{name}.js").read_text("utf-8") for name in names]


def script(*parts: str) -> str:
    """The client, then `parts`, which define `start`. All share a scope that no page can see."""
    client = sources("tellapart.adaptive", "client", "timeline")
    exports = "globalThis.tellapart = { start, timeline };"
    return "\n".join(["(() => {", '"use strict";', *client, *parts, exports, "})();\n"])
