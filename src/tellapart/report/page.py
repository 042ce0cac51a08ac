"""A result as one HTML page that needs no other file."""

import base64
import io
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tellapart import plots
from tellapart.core.progress import announce
from tellapart.plots.canvas import house_style
from tellapart.report.summary import summarise
from tellapart.report.terminal import printable


def page(result: Any) -> str:
    summary = summarise(result)
    pages = Environment(
        loader=PackageLoader("tellapart.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(str(value)),
        trim_blocks=True,
    )
    names, images = [section.plot for section in summary.sections if section.plot], {}
    for name in names:
        announce("Drawing the report", len(images) / len(names))
        images[name] = _image(name, result)
    return pages.get_template("page.html").render(summary=summary, images=images)


def _image(name: str, result: Any) -> tuple[str, float]:
    """An SVG as Base64, and its width in inches. As an image it can run nothing."""
    figure, svg = getattr(plots, name)(result), io.BytesIO()
    with house_style():
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return base64.b64encode(svg.getvalue()).decode(), figure.get_figwidth()
