"""What all the plain data has in common."""

from __future__ import annotations

from . import html

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from datetime import datetime
    from typing import Any, ClassVar

    from .._types import Json


class Record:
    """A value that does not change, made from a piece of the library's JSON."""

    if TYPE_CHECKING:
        _parts: ClassVar[dict[str, Callable[[Any], object]]]
        _headline: ClassVar[tuple[str, ...]]

    # What makes each field, or each item of it, that is more than a number or text.
    _parts = {}
    # The fields that `repr` shows. With none, it shows all that are known.
    _headline = ()

    def __init__(self, fields: Json) -> None:
        own = self.__dict__
        own.update(fields)
        for name, make in self._parts.items():
            value = own.get(name)
            if isinstance(value, list):
                own[name] = [make(item) for item in value]
            elif value is not None:
                own[name] = make(value)

    def to_dict(self) -> Json:
        """Returns its JSON, as dicts and lists."""
        return self._json()

    def _json(self) -> Json:
        return {name: plain(value) for name, value in self.__dict__.items()}

    def __reduce__(self) -> tuple[type[Record], tuple[Json]]:
        return type(self), (self._json(),)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.__dict__ == self.__dict__

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        known = [name for name, value in self.__dict__.items() if value is not None]
        shown = [f"{name}={self.__dict__[name]!r}" for name in self._headline or known]
        if self._headline:
            shown.append("...")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str:
        return html.table([type(self).__name__, ""], self.__dict__.items())

    # A type checker would take this for leave to set any name.
    if not TYPE_CHECKING:

        def __setattr__(self, name: str, value: object) -> None:
            raise AttributeError(f"a {type(self).__name__} cannot be changed")


def json_of(value: Record, kind: type[Record]) -> Json:
    """The JSON of an argument that must be one of our results."""
    if not isinstance(value, kind):
        raise TypeError(f"expected a {kind.__name__}, not a {type(value).__name__}")
    return value._json()


def plain(value: Any) -> Any:
    """A copy of a field's value, as JSON has it."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, Record):
        return value._json()
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return dict(value)
    return value.strftime("%Y-%m-%dT%H:%M:%SZ")


def moment(text: str) -> datetime:
    from datetime import datetime

    # Before Python 3.11, `fromisoformat` does not know the Z.
    return datetime.fromisoformat(text.replace("Z", "+00:00"))
