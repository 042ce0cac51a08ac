"""A result as one HTML page that needs no other file."""

import base64
import io
import warnings
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tellapart import plots
from tellapart.core.progress import announce
from tellapart.core.text import printable
from tellapart.plots.canvas import house_style
from tellapart.report.summary import summarise


def page(result: Any) -> str:
    summary = summarise(result)
    pages = Environment(
        loader=PackageLoader("tellapart.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(str(value)),
        trim_blocks=True,
    )
    names = [section.plot for section in summary.sections if section.plot]
    images: dict[str, tuple[str, float]] = {}
    for name in names:
        announce("Drawing the report", len(images) / len(names))
        images[name] = _image(name, result)
    return pages.get_template("page.html").render(summary=summary, images=images)


def _image(name: str, result: Any) -> tuple[str, float]:
    """An SVG as Base64, and its width in inches. As an image it can run nothing."""
    figure = getattr(plots, name)(result)
    svg = io.BytesIO()
    with house_style(), warnings.catch_warnings():
        # The text stays text, so the browser's fonts draw what Matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return base64.b64encode(svg.getvalue()).decode(), figure.get_figwidth()
