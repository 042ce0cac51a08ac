"""The tables of a study file, and the messages for what is wrong in them."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, model_validator

from tellapart.core.arrays import LARGEST, in_python
from tellapart.core.errors import TellapartError, is_whole, unknown

Number = Annotated[float, Field(allow_inf_nan=False, gt=-LARGEST, lt=LARGEST)]
Positive = Annotated[Number, Field(gt=0)]
Proportion = Annotated[Number, Field(ge=0, le=1)]


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, and whole ones as integers, which any numeric key takes."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if is_whole(value) and abs(value) < 2**53:
        return int(value)
    return in_python(value)


class Table(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            raise TellapartError(
                f"expected a table with {', '.join(cls.model_fields)}, not {given!r}"
            )
        for key in given:
            if key not in cls.model_fields:
                raise TellapartError(unknown("key", key, cls.model_fields))
        return {key: _plain(value) for key, value in given.items()}


class StudyTables(Table):
    task: dict[str, Any]
    models: dict[str, Any]
    design: dict[str, Any] = {}
    data: dict[str, Any] = {}


class RangeTable(Table):
    min: Number
    max: Number
    step: Positive | None = None
    gap: Positive | None = None


class ModelTable(Table):
    use: Any = None
    priors: dict[str, Any] = {}
    correlations: dict[str, dict[str, Annotated[Number, Field(gt=-1, lt=1)]]] = {}
    probability: Proportion | None = None
    share: Proportion | None = None
    constraint: str | None = None
    samples: Any = None
    jeffreys: bool = False
    likelihood: bool = True
    nuisance: list[str] = []


Checked = TypeVar("Checked", bound=Table)


def checked(table: type[Checked], given: Any) -> Checked:
    try:
        return table.model_validate(given)
    except ValidationError as failure:
        error = failure.errors()[0]
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "value_error":
        raise TellapartError(str(error["ctx"]["error"]))
    if error["type"] == "missing":
        raise TellapartError(f"{key} is missing")
    complaint = error["msg"].replace("Input should be", "must be").replace("a valid", "a")
    complaint = complaint.replace("a integer", "a whole number").replace("dictionary", "table")
    raise TellapartError(f"{key} {complaint}, not {error['input']!r:.80}")


def typed(given: Any, **keys: Any) -> Any:
    """The same for a small table, from each key's type and default."""
    return checked(create_model("Keys", __base__=Table, **keys), given)
