"""Readers for maximum flow problems in the DIMACS and BK text formats."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from partita.graph._capacities import as_capacity_matrix

_LINES_PER_BATCH = 1 << 16
_MAX_NODE_COUNT = 2**31 - 3
#: Nodes that occur on no line still use memory, and a header can declare any number of them.
_MAX_UNREFERENCED_NODE_COUNT = 2**24
_MAX_QUOTED_CHARACTERS = 80

#: The line number, from 1, and the text.
type _Line = tuple[int, str]
#: The tail nodes, the head nodes and the capacities.
type _Arcs = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[Any]]
#: The node indices and the capacities, with one row per line.
type _Records = tuple[NDArray[np.int32], NDArray[Any]]


class FlowProblem(NamedTuple):
    """A maximum flow problem, as the positional arguments of `max_flow`."""

    capacities: sparse.csr_array[np.int64 | np.float64]
    source: int
    sink: int


def read_dimacs(path: str | os.PathLike[str]) -> FlowProblem:
    """Read a maximum flow problem from a DIMACS file.

    Parameters
    ----------
    path : str or path-like
        A text file with the lines ``p max NODES ARCS``, ``n NODE s``, ``n NODE t`` and
        ``a FROM TO CAPACITY``, and comments that start with ``c``.

    Returns
    -------
    problem : FlowProblem
        The nodes are numbered from 0, whereas the file numbers them from 1. The capacities of
        duplicate arcs are summed.

    Raises
    ------
    ValueError
        If the file is malformed.
    OSError
        If the file cannot be opened.

    See Also
    --------
    read_bk, max_flow

    Examples
    --------
    >>> import partita as pt, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "tiny.max")
    ...     _ = path.write_text("p max 2 1\\nn 1 s\\nn 2 t\\na 1 2 7\\n")
    ...     pt.graph.max_flow(*pt.graph.read_dimacs(path)).flow
    7
    """
    parser = _FlowFileParser(path, "p max NODES ARCS", first_node=1)
    arcs: list[_Arcs] = []
    for lines in parser.read_arc_batches():
        endpoints, capacities = parser.parse_records("a FROM TO CAPACITY", lines, 2)
        arcs.append((endpoints[:, 0], endpoints[:, 1], capacities[:, 0]))
    terminals: dict[str, int] = {}
    for line_number, text in parser.node_lines:
        role = text.split()[-1].lower()
        if role not in ("s", "t") or role in terminals:
            raise parser.create_error(line_number, text, "a unique 'n NODE s' or 'n NODE t'")
        text_without_role = text.rsplit(maxsplit=1)[0]
        nodes, _ = parser.parse_records("n NODE", [(line_number, text_without_role)], 1)
        terminals[role] = int(nodes[0, 0])
    if len(terminals) < 2:
        raise ValueError(f"{parser.path} must declare a source and a sink: 'n NODE s', 'n NODE t'")
    if terminals["s"] == terminals["t"]:
        raise ValueError(
            f"{parser.path} must declare different nodes as the source and the sink, "
            f"got node {terminals['s'] + 1} for both"
        )
    matrix = parser.build_matrix(arcs, parser.node_count)
    return FlowProblem(matrix, terminals["s"], terminals["t"])


def read_bk(path: str | os.PathLike[str]) -> FlowProblem:
    """Read a maximum flow problem from a Boykov-Kolmogorov (BK) text file.

    Parameters
    ----------
    path : str or path-like
        A text file with the lines ``p NODES EDGES``, ``n NODE SOURCE SINK`` and
        ``a FROM TO FORWARD BACKWARD``, and comments that start with ``c``. Its nodes are numbered
        from 0.

    Returns
    -------
    problem : FlowProblem
        The source and the sink are appended as the last two nodes. The capacities of duplicate
        lines are summed.

    Raises
    ------
    ValueError
        If the file is malformed.
    OSError
        If the file cannot be opened.

    See Also
    --------
    read_dimacs, max_flow

    Examples
    --------
    >>> import partita as pt, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "tiny.bk")
    ...     _ = path.write_text("p 2 1\\nn 0 9 0\\nn 1 0 9\\na 0 1 4 0\\n")
    ...     pt.graph.max_flow(*pt.graph.read_bk(path)).flow
    4
    """
    parser = _FlowFileParser(path, "p NODES EDGES", first_node=0)
    arcs: list[_Arcs] = []
    for lines in parser.read_arc_batches():
        endpoints, capacities = parser.parse_records("a FROM TO FORWARD BACKWARD", lines, 2)
        arcs.append((endpoints[:, 0], endpoints[:, 1], capacities[:, 0]))
        arcs.append((endpoints[:, 1], endpoints[:, 0], capacities[:, 1]))
    source = parser.node_count
    sink = parser.node_count + 1
    if parser.node_lines:
        node_column, capacities = parser.parse_records("n NODE SOURCE SINK", parser.node_lines, 1)
        nodes = node_column[:, 0]
        arcs.append((np.full_like(nodes, source), nodes, capacities[:, 0]))
        arcs.append((nodes, np.full_like(nodes, sink), capacities[:, 1]))
    return FlowProblem(parser.build_matrix(arcs, parser.node_count + 2), source, sink)


class _FlowFileParser:
    """Parses the structure that both formats share: a header, node lines and arc lines."""

    def __init__(self, path: str | os.PathLike[str], header_format: str, first_node: int) -> None:
        self.path = os.fspath(path)
        self.node_count = -1
        self.node_lines: list[_Line] = []
        self._header_format = header_format
        self._first_node = first_node

    def create_error(self, line_number: int, text: str, expected: str) -> ValueError:
        excerpt = text[:_MAX_QUOTED_CHARACTERS]
        return ValueError(f"line {line_number} of {self.path} must be {expected}, got {excerpt!r}")

    def read_arc_batches(self) -> Iterator[Sequence[_Line]]:
        """Yield the arc lines in batches, and set `node_count` and `node_lines`."""
        # Only comments can contain non-ASCII characters, so their encoding is irrelevant.
        with Path(self.path).open(encoding="utf-8-sig", errors="replace") as file:
            yield from batched(self._read_arc_lines(file), _LINES_PER_BATCH, strict=False)

    def parse_records(
        self, line_format: str, lines: Sequence[_Line], nodes_per_line: int
    ) -> _Records:
        """Parse the first `nodes_per_line` fields as nodes, and the others as capacities."""
        capacities_per_line = len(line_format.split()) - 1 - nodes_per_line
        try:
            texts = [text for _, text in lines]
            return self._parse_fields(texts, nodes_per_line, capacities_per_line)
        except ValueError:
            # Bisection finds the first invalid line.
            if len(lines) > 1:
                middle = len(lines) // 2
                self.parse_records(line_format, lines[:middle], nodes_per_line)
                self.parse_records(line_format, lines[middle:], nodes_per_line)
        last_node = self._first_node + self.node_count - 1
        raise self.create_error(
            *lines[0],
            f"'{line_format}' with nodes from {self._first_node} to {last_node} "
            "and non-negative capacities",
        )

    def build_matrix(self, arcs: list[_Arcs], node_count: int) -> sparse.csr_array[Any]:
        shape = (node_count, node_count)
        if not arcs:
            return sparse.csr_array(shape, dtype=np.int64)
        tails, heads, capacities = map(np.concatenate, zip(*arcs, strict=True))
        is_positive = capacities > 0
        coordinates = (tails[is_positive], heads[is_positive])
        coo = sparse.coo_array((capacities[is_positive], coordinates), shape=shape)
        return as_capacity_matrix(self.path, coo)

    def _read_arc_lines(self, file: Iterable[str]) -> Iterator[_Line]:
        declared_arc_count = None
        arc_count = 0
        for line_number, text in enumerate(map(str.strip, file), 1):
            line_type = text[:1].lower()
            if line_type in ("", "c"):
                continue
            if declared_arc_count is None:
                self.node_count, declared_arc_count = self._parse_header(line_number, text)
            elif line_type == "a":
                arc_count += 1
                yield line_number, text
            elif line_type == "n":
                self.node_lines.append((line_number, text))
            else:
                raise self.create_error(line_number, text, "a line that starts with a, n or c")
        if declared_arc_count is None:
            raise ValueError(f"{self.path} has no header line '{self._header_format}'")
        if arc_count != declared_arc_count:
            raise ValueError(
                f"{self.path} must have the {declared_arc_count} arc lines that its header "
                f"declares, got {arc_count}"
            )
        max_referenced_count = 2 * arc_count + len(self.node_lines)
        if self.node_count > max_referenced_count + _MAX_UNREFERENCED_NODE_COUNT:
            raise ValueError(
                f"{self.path} must declare at most {_MAX_UNREFERENCED_NODE_COUNT} nodes that "
                f"occur on no line, got a header with {self.node_count} nodes"
            )

    def _parse_header(self, line_number: int, text: str) -> tuple[int, int]:
        """Return the declared numbers of nodes and of arcs."""
        fields = text.lower().split()
        has_keywords = fields[:-2] == self._header_format.split()[:-2]
        has_counts = all(re.fullmatch(r"[0-9]{1,30}", field) for field in fields[-2:])
        if not (has_keywords and has_counts):
            raise self.create_error(line_number, text, f"'{self._header_format}'")
        node_count, arc_count = map(int, fields[-2:])
        if node_count > _MAX_NODE_COUNT:
            expected = f"a header with at most {_MAX_NODE_COUNT} nodes"
            raise self.create_error(line_number, text, expected)
        return node_count, arc_count

    def _parse_fields(
        self, texts: list[str], nodes_per_line: int, capacities_per_line: int
    ) -> _Records:
        record_dtype = np.dtype(
            [
                ("type", "U2"),
                ("nodes", float, (nodes_per_line,)),
                ("capacities", float, (capacities_per_line,)),
            ]
        )
        records = np.loadtxt(texts, record_dtype, comments=None, ndmin=1)
        nodes = records["nodes"] - self._first_node
        capacities = records["capacities"].copy()
        is_valid_node = (nodes >= 0) & (nodes < self.node_count) & (nodes == np.floor(nodes))
        is_valid_type = np.strings.str_len(records["type"]) == 1
        if not (is_valid_node.all() and (capacities >= 0).all() and is_valid_type.all()):
            raise ValueError
        return nodes.astype(np.int32), _restore_integers(capacities, texts)


def _restore_integers(capacities: NDArray[np.float64], texts: list[str]) -> NDArray[Any]:
    """Return the capacities as exact int64 if `texts` writes all as integers that fit."""
    has_float_literal = re.search("[.eEiI]", "".join(texts))
    if has_float_literal:
        return capacities
    if capacities.max(initial=0) < 2**53:
        return capacities.astype(np.int64)
    capacities_per_line = capacities.shape[1]
    try:
        return np.array([text.split()[-capacities_per_line:] for text in texts], np.int64)
    except OverflowError, ValueError:
        return capacities
