"""A result as a folder of files."""

import io
import json
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tellapart.core.errors import TellapartError
from tellapart.planning.results import plain
from tellapart.writing.atomic import check_writable, replace_together, restore
from tellapart.writing.tables import rows_text

_TABLES = ("design", "session", "participants", "power", "verdicts", "sensitivity", "dry-run")
_TABLES_OF_FITS = ("estimates", "group", "effects", "correlations", "recovery")
_DRAWS = "draws.npz"
_STUDY = "inferred-study.toml"
_CSV_FILES = [f"{name}.csv" for name in (*_TABLES, *_TABLES_OF_FITS)]
_NAMES = (*_CSV_FILES, _DRAWS, _STUDY, "result.json", "report.html")

Rows = list[dict[str, Any]]


def save(result: Any, folder: str | PathLike[str]) -> list[Path]:
    """Write result.json, report.html and the result's tables, in place of any earlier result.

    Parameters
    ----------
    result
        What `design`, `compare`, `power` or another such function returned.
    folder
        Where to write. Files there that tellapart did not write are never replaced.

    Returns
    -------
    list of Path
        The files written.
    """
    from tellapart.report.page import page

    folder = Path(folder)
    report = page(result)
    record = result.to_dict() | {"kind": type(result).__name__}
    if recovery := getattr(result, "recovery", None):
        record["recovery"] = plain(vars(recovery))
    files: dict[str, str | bytes] = {
        f"{name}.csv": rows_text([*map(_flat, rows)])
        for name, rows in _tables(record).items()
        if rows
    }
    if draws := getattr(result, "draws", None):
        archive = io.BytesIO()
        np.savez(archive, **draws)
        files[_DRAWS] = archive.getvalue()
    if getattr(result, "pilot", None) and result.study.path:
        from tellapart.writing.study import study_text

        files[_STUDY] = study_text(result.study, folder)
    names = [*files, "result.json", "report.html"]
    check_folder(folder, names=names)
    # A design's old session would mislead beside a new design, but a comparison must not cost it.
    others = {name: kind for name, kind in _written(folder).items() if name not in names}
    stale = [folder / name for name, kind in others.items() if kind == record["kind"]]
    record["files"] = names
    record["kept"] = {name: kind for name, kind in others.items() if kind != record["kind"]}
    files["report.html"] = report
    files["result.json"] = json.dumps(record, indent=2, allow_nan=False) + "\n"
    replace_together({folder / name: text for name, text in files.items()}, stale)
    return [folder / name for name in names]


def check_folder(
    folder: Path, inputs: Iterable[Path | str] = (), names: Iterable[str] = _NAMES
) -> None:
    """Raise unless files with these names can be saved here."""
    restore(folder)
    written = _written(folder)
    for name in names:
        check_writable(folder / name, inputs)
        if (folder / name).exists() and name not in written:
            raise TellapartError(
                f"{folder / name} has the name of a result's file, but tellapart did not write it; "
                "move it, or save to another folder"
            )


def _written(folder: Path) -> dict[str, str]:
    """The files that earlier results left here, each with its kind of result."""
    try:
        record = json.loads((folder / "result.json").read_bytes())
        kinds = record.get("kept", {}) | dict.fromkeys(record["files"], record.get("kind"))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}
    return {name: kinds[name] for name in _NAMES if name in kinds}


def _tables(record: Mapping[str, Any]) -> dict[str, Rows | None]:
    people = record.get("participants")
    if record["kind"] == "ParameterFit":
        return {"estimates": people} | {k: record[k] for k in ("group", "effects", "correlations")}
    if record["kind"] == "ParameterRecovery":
        return {"design": record["design"], "recovery": record["rows"]}
    return {
        "design": record.get("design"),
        "session": record.get("session"),
        "participants": people if isinstance(people, list) else None,
        "power": record.get("rows"),
        "verdicts": record.get("mixed", {}).get("rows"),
        "sensitivity": [
            {key: value for key, value in each.items() if key not in ("priors", "best_design")}
            for each in record.get("scenarios", ())
        ],
        "dry-run": [
            {"strategy": name, "step": step, "trials": trials}
            | {key: values[step] for key, values in _flat(course).items() if key != "median_steps"}
            for name, course in record.get("strategies", {}).items()
            for step, trials in enumerate(record["trials"])
        ],
    }


def _flat(row: Mapping[str, Any]) -> dict[str, Any]:
    """A column for each entry of a dict, such as posterior.wsls."""
    cells: dict[str, Any] = {}
    for key, value in row.items():
        is_dict = isinstance(value, Mapping)
        cells |= {f"{key}.{k}": v for k, v in value.items()} if is_dict else {key: value}
    return cells
