"""What the routes of both tasks share: a table with its options, and the field to blame."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator

from keras_seq.data.series import SeriesReading
from keras_seq.errors import InputError
from keras_seq.tasks.base.option_help import option_help
from keras_seq.tasks.base.view import Response

_HELP = option_help(SeriesReading)
Text = Annotated[str, Field(max_length=200)]


def _option(name: str, **limits: Any) -> Any:
    return Field(default=None, description=_HELP[name], **limits)


class TableRequest(BaseModel, strict=True, extra="forbid"):
    table: str = Field(description="CSV, with the columns of the run's table.")
    csv: bool = Field(default=False, description="Also give the figures as CSV.")
    time_column: Text | int | list[Text] | None = _option("time_column")
    id_column: Text | int | None = _option("id_column")
    time_format: Text | None = _option("time_format")
    timezone: Text | None = _option("timezone")
    day_first: bool | None = _option("day_first")
    decimal: Literal[".", ","] | None = _option("decimal")
    header: bool | None = _option("header")
    wide: bool | None = _option("wide")
    missing_values: list[Text | float] | None = _option("missing_values", max_length=100)

    @field_validator("timezone")
    @classmethod
    def _refuse_path(cls, zone: str | None) -> str | None:
        if zone and zone.startswith("dateutil/"):  # pandas opens any file that is named so
            raise ValueError("Give a name such as 'Europe/Paris', or an offset such as '+01:00'")
        return zone

    @property
    def reading(self) -> dict[str, Any]:
        """The options for reading that were given. The others stay as the run has them."""
        return self.model_dump(include=set(vars(SeriesReading())), exclude_none=True)


class TableResponse(Response):
    csv: str | None = Field(description="If asked for. No text in it runs as a formula.")


def describe_options() -> dict[str, str]:
    """The help of each option for reading, for the page."""
    return {name: _HELP[name] for name in TableRequest.model_fields if name in _HELP}


@contextmanager
def blame(field: str) -> Iterator[None]:
    """Start an error with the request's field, by which the page finds the box to mark."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{field}: {error}") from error
