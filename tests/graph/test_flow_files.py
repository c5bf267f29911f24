"""The readers of DIMACS and BK files."""

import pytest

from partita.graph import max_flow, read_bk, read_dimacs

DIMACS_TEXT = "c café\np max 3 4\nn 1 s\nn 3 t\na 1 2 4\na 2 3 2\na 2 3 1\na 1 3 5\n"
BK_TEXT = "c café\np 2 1\nn 0 9 1\nn 1 0 7\na 0 1 4 6\n"


def write_file(directory, text, encoding="utf-8"):
    path = directory / "graph"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize(
    "replacement", [("\n", "\n"), ("\n", " \r\n\r\n  "), ("\n", "\r"), (" ", "\t")]
)
def test_encodings_and_whitespace(tmp_path, replacement, encoding):
    problem = read_dimacs(write_file(tmp_path, DIMACS_TEXT.replace(*replacement), encoding))
    assert problem.capacities.toarray().tolist() == [[0, 4, 5], [0, 0, 3], [0, 0, 0]]
    assert max_flow(*problem).flow == 8
    problem = read_bk(write_file(tmp_path, BK_TEXT.replace(*replacement), encoding))
    assert problem.capacities.toarray()[:3].tolist() == [[0, 4, 0, 1], [6, 0, 0, 7], [9, 0, 0, 0]]
    assert max_flow(*problem).flow == 5


@pytest.mark.parametrize(("capacity", "expected_flow"), [("0.5", 3.5), (str(2**60 + 1), 2**60 + 4)])
def test_capacity_precision(tmp_path, capacity, expected_flow):
    text = DIMACS_TEXT.replace("1 3 5", f"1 3 {capacity}")
    assert max_flow(*read_dimacs(write_file(tmp_path, text))).flow == expected_flow


@pytest.mark.parametrize(
    ("original", "replacement", "message"),
    [
        ("a 1 3 5\n", "", "4 arc lines that its header declares, got 3"),
        ("a 2 3 2", "a 2 4 2", "line 6 .* nodes from 1 to 3"),
        ("a 2 3 2", "a 0 3 2", "line 6"),
        ("a 2 3 2", "a 2 3", "line 6"),
        ("a 2 3 2", "a 2 3 2 2", "line 6"),
        ("a 2 3 2", "a 2 3 -2", "line 6"),
        ("a 2 3 2", "a 2 3 2,5", "line 6"),
        ("a 2 3 2", "x 2 3 2", "line 6"),
        ("n 3 t\n", "", "source and a sink"),
        ("n 3 t", "n 3 s", "line 4"),
        ("p max 3 4", "p 3 4", "p max NODES ARCS"),
        ("p max 3 4", "p max 99999999999 4", "at most"),
        (DIMACS_TEXT, "", "no header line"),
    ],
)
def test_malformed_file(tmp_path, original, replacement, message):
    with pytest.raises(ValueError, match=message):
        read_dimacs(write_file(tmp_path, DIMACS_TEXT.replace(original, replacement)))
