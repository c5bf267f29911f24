"""HTML tables and inline images for notebooks."""

import base64
from collections.abc import Sequence
from html import escape

_MAX_ROW_COUNT = 40
_MAX_CELL_CHARACTERS = 120


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """Format a table whose first row and first column are headers. All cells are escaped."""
    header, *body = rows
    if len(body) > _MAX_ROW_COUNT:
        omitted_count = len(body) - _MAX_ROW_COUNT + 1
        body = [*body[: _MAX_ROW_COUNT - 2], [f"{omitted_count:,} more"], body[-1]]
    header_html = f"<tr>{_format_cells('th', header)}</tr>"
    body_html = "".join(
        f"<tr>{_format_cells('th', row[:1])}{_format_cells('td', row[1:])}</tr>" for row in body
    )
    # The classes stop MathJax from treating dollar signs as formula delimiters.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<thead>{header_html}</thead><tbody>{body_html}</tbody></table>"
    )


def format_image(data: bytes, mime_subtype: str, alt_text: str) -> str:
    """Format an ``img`` element that embeds an encoded image as a data URI."""
    data_uri = f"data:image/{mime_subtype};base64,{base64.b64encode(data).decode()}"
    return f'<img src="{data_uri}" alt="{escape(alt_text)}" style="max-width: 100%">'


def _format_cells(tag: str, values: Sequence[object]) -> str:
    return "".join(f"<{tag}>{escape(_format_value(value))}</{tag}>" for value in values)


def _format_value(value: object) -> str:
    text = f"{value:.4f}" if isinstance(value, float) else str(value)
    if len(text) > _MAX_CELL_CHARACTERS:
        return f"{text[:_MAX_CELL_CHARACTERS]}..."
    return text
