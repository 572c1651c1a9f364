"""Tables for Jupyter. Names and messages come from outside, so all text is escaped."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


def table(titles: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    head = "".join(_element("th", title) for title in titles)
    body = ""
    for row in rows:
        body += "<tr>" + "".join(_element("td", value) for value in row) + "</tr>"
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def paragraphs(texts: Iterable[object]) -> str:
    return "".join(_element("p", text) for text in texts)


def gibibytes(count: int | None) -> str | None:
    return None if count is None else f"{count / 2**30:.1f} GiB"


def whole(value: float | None, unit: str) -> str | None:
    return None if value is None else f"{value:.0f}{unit}"


def _element(tag: str, value: object) -> str:
    from html import escape

    text = "-" if value is None else escape(str(value))
    return f'<{tag} style="text-align: left">{text}</{tag}>'
