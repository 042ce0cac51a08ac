"""A result as a folder of files."""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from tellapart.planning.results import plain
from tellapart.writing.atomic import check_writable, replace_together
from tellapart.writing.tables import rows_text

_TABLES = ("design", "session", "participants", "power", "sensitivity", "dry-run")
_STUDY = "inferred-study.toml"
_NAMES = (*(f"{name}.csv" for name in _TABLES), _STUDY, "result.json", "report.html")

Rows = list[dict[str, Any]]


def save(result: Any, folder: str | PathLike[str]) -> list[Path]:
    """Write result.json, report.html and the result's tables, in place of any earlier result."""
    from tellapart.report.page import page

    folder = Path(folder)
    earlier = check_folder(folder)
    report = page(result)
    record = result.to_dict()
    if recovery := getattr(result, "recovery", None):
        record["recovery"] = plain(vars(recovery))
    files = {f"{name}.csv": _csv(rows) for name, rows in _tables(record).items() if rows}
    if getattr(result, "pilot", None) and result.study.path:
        from tellapart.writing.study import study_text

        files[_STUDY] = study_text(result.study, folder)
    record["files"] = [*files, "result.json", "report.html"]
    files["result.json"] = json.dumps(record, indent=2, allow_nan=False) + "\n"
    files["report.html"] = report
    paths = {folder / name: text for name, text in files.items()}
    replace_together(paths, stale=[path for path in earlier if path not in paths])
    return list(paths)


def check_folder(folder: Path, inputs: Iterable[Path | str] = ()) -> list[Path]:
    """Raise unless a result can be saved here. Returns the earlier result's files."""
    for name in _NAMES:
        check_writable(folder / name, inputs)
    try:
        listed = json.loads((folder / "result.json").read_bytes())["files"]
        return [folder / name for name in _NAMES if name in listed]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _tables(record: Mapping[str, Any]) -> dict[str, Rows | None]:
    people = record.get("participants")
    return {
        "design": record.get("design"),
        "session": record.get("session"),
        "participants": people if isinstance(people, list) else None,
        "power": record.get("rows"),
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


def _csv(rows: Rows) -> str:
    return rows_text([_flat(row) for row in rows])
