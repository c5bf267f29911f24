"""Any file gives a result or a short ValueError. PARTITA_FUZZ multiplies the number of cases."""

import json
import os
import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save

import partita as pt
from helpers.synthetic_images import make_voronoi_image

fuzz_settings = settings(max_examples=60 * int(os.environ.get("PARTITA_FUZZ", "1")))

MAX_PEAK_BYTES = 300e6
MAX_MESSAGE_CHARACTERS = 400
LIMITS = [2**power + offset for power in (8, 16, 24, 31, 32, 53, 63, 64) for offset in (-3, -1, 0)]
NUMBERS = [0, 1, 2, 3, 7, -1, 0.5, 20_000, 500_000_000, 1e-320, 1e-30, 1e30, 1e308, *LIMITS]
TOKENS = [
    *(str(number).encode() for number in NUMBERS),
    *(b"9" * 5000, b"x" * 5000),
    *"nan inf -inf -0 +1 1_0 0x1 ² ٣ a n p c s t max data width height format #".encode().split(),
    *(b"", b" ", b"\n", b"\r", b"\t", b"\0", b"\x0b", b"\x1c"),
    *(b"\xff", b"\xc2\x85", b"\xef\xbb\xbf"),
]
tokens = st.sampled_from(TOKENS) | st.binary(max_size=4)
json_scalars = st.sampled_from(
    [*NUMBERS, None, True, "", "F16", "x" * 5000, np.nan, np.inf, 10**400]
)
json_values = (
    json_scalars | st.lists(json_scalars, max_size=3) | st.dictionaries(st.just("1"), json_scalars)
)

SEG = b"format ascii cr\nwidth 3\nheight 2\ndata\n0 0 0 1\n1 0 2 2\n1 1 0 2\n"
DIMACS = b"c note\np max 3 3\nn 1 s\nn 3 t\na 1 2 4\na 2 3 2\na 2 3 1\n"
BK = b"p 2 1\nn 0 9 1\nn 1 0 7\na 0 1 4 6\n"
PNM = [b"P1 2 2 0 1 1 0", b"P2 # note\n2 1 15 3 9", b"P3 1 1 300 1 2 3", b"P4 9 1 ab"]
PNM += [b"P5 2 1 255 ab", b"P6 1 1 65535 abcdef", b"Pf 1 1 -1.0 abcd", b"PF 1 1 1 abcdefghijkl"]
IMAGE = make_voronoi_image((8, 9), 1)[..., 0]


@st.composite
def mutate_text(draw, text):
    """Return `text` with a few tokens replaced, inserted or repeated, and sometimes truncated."""
    parts = re.split(rb"(\s)", text)
    if draw(st.booleans()):  # A changed number passes the syntax checks.
        number_indices = [index for index, part in enumerate(parts) if part.isdigit()]
        index = draw(st.sampled_from(number_indices))
        parts[index] = str(draw(st.sampled_from(NUMBERS))).encode()
        return b"".join(parts)
    for _ in range(draw(st.integers(1, 3))):
        index = draw(st.integers(0, len(parts) - 1))
        token = draw(tokens)
        original = parts[index]
        repetition = b"".join(parts[index : index + 9]) + original
        parts[index] = draw(st.sampled_from([token, token, original + token, repetition]))
    end = draw(st.sampled_from([None, None, None, -1, len(text) // 2]))
    return b"".join(parts)[:end]


@st.composite
def mutate_json(draw, document):
    """Return `document` with one value, at any depth, replaced, repeated or removed."""
    if not isinstance(document, dict | list) or not document or draw(st.integers(0, 7)) == 7:
        return draw(json_values)
    mutated = document.copy()
    is_list = isinstance(document, list)
    key = draw(st.sampled_from(range(len(mutated)) if is_list else sorted(mutated)))
    match draw(st.integers(0, 9)):
        case 9:
            del mutated[key]
        case 8 if is_list:
            mutated.append(mutated[key])
        case 8:
            mutated[draw(json_scalars.map(str))] = mutated[key]
        case _:
            mutated[key] = draw(mutate_json(mutated[key]))
    return mutated


@pytest.fixture(scope="module")
def try_read(tmp_path_factory):
    """A function that returns what `read` parses from `content`, or None if it is rejected."""
    path = tmp_path_factory.mktemp("fuzz") / "input"

    def try_read(read, content, *, expected_in_message=path.name):
        path.write_bytes(content)
        tracemalloc.start()
        try:
            return read(path)
        except ValueError as error:
            message = str(error)
        finally:
            _, peak_bytes = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            assert peak_bytes < MAX_PEAK_BYTES
        assert expected_in_message in message
        assert len(message) < len(str(path)) + MAX_MESSAGE_CHARACTERS
        return None

    return try_read


@fuzz_settings
@given(mutate_text(SEG) | mutate_text(b"width 8\nheight 1\ndata\n0 0 0 7\n"))
def test_mutated_seg(try_read, content):
    labels = try_read(pt.evaluate.read_seg, content)
    assert labels is None or (labels.ndim == 2 and labels.min() >= 0)


@pytest.mark.parametrize(
    ("reader_name", "text"), [("read_dimacs", DIMACS), ("read_bk", BK)], ids=["dimacs", "bk"]
)
@fuzz_settings
@given(data=st.data())
def test_mutated_flow_problems(try_read, reader_name, text, data):
    problem = try_read(getattr(pt.graph, reader_name), data.draw(mutate_text(text)))
    if problem:
        capacities, source, sink = problem
        assert 0 <= min(source, sink) < max(source, sink) < capacities.shape[0]
        assert (capacities.data > 0).all()


@fuzz_settings
@given(st.sampled_from(PNM).flatmap(mutate_text))
def test_mutated_pnm(try_read, content):
    image = try_read(pt.io.read, content)
    assert image is None or 0 < image.array.size <= 8 * len(content)
    labels = try_read(pt.io.read_labels, content)
    assert labels is None or labels.shape == image.array.shape[:2]


@pytest.fixture(scope="module")
def class_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    pt.ClassModel.fit(IMAGE, IMAGE.mean() < IMAGE, n_components=2).save(path)
    return json.loads(path.read_text())


def check_class_model(try_read, document):
    model = try_read(pt.ClassModel.load, json.dumps(document).encode())
    if model:
        assert list(model.classes) == sorted(set(document["classes"]))
        result = try_read(lambda _: model.segment(IMAGE), b"", expected_in_message="image")
        if result:
            np.testing.assert_allclose(result.probabilities.sum(axis=1), 1, atol=1e-4)
    return model


@fuzz_settings
@given(data=st.data())
def test_mutated_class_models(try_read, class_model, data):
    check_class_model(try_read, data.draw(mutate_json(class_model)))


def create_network():
    """Return the header and the weights of the smallest network with two levels."""
    shapes = {"down.0.0": (1, 16, 3, 3), "down.1.0": (1, 1, 3, 3), "project.0": (1, 1, 1, 1)}
    shapes |= {"up.0": (1, 1, 3, 3), "head": (4, 1, 3, 3)}
    tensors = {}
    for name, shape in shapes.items():
        tensors[f"{name}.weight"] = np.ones(shape, "f4")
        tensors[f"{name}.bias"] = np.ones(shape[0], "f4")
    content = save(tensors, {"partita_boundary_network": "1"})
    header_end = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:header_end]), content[header_end:]


HEADER, WEIGHTS = create_network()


def check_network(try_read, header, weights=WEIGHTS, header_length=None):
    text = json.dumps(header).encode()
    if header_length is None:
        header_length = len(text)
    content = header_length.to_bytes(8, "little") + text + weights
    result = try_read(
        lambda path: pt.boundaries(IMAGE, detector=path), content, expected_in_message="the model"
    )
    assert result is None or ((result >= 0) & (result <= 1)).all()
    return result


@fuzz_settings
@given(mutate_json(HEADER))
def test_mutated_network_headers(try_read, header):
    check_network(try_read, header)


@fuzz_settings
@given(
    st.lists(st.floats(width=32), min_size=1, max_size=7),
    st.sampled_from([None] * 4 + [0, 9, 2**26, 2**63, 2**64 - 8, 2**64 - 1]),
)
def test_mutated_network_weights(try_read, pattern, header_length):
    weights = np.resize(np.float32(pattern), len(WEIGHTS) // 4).tobytes()
    check_network(try_read, HEADER, weights, header_length)


def test_unmodified_files_read(try_read):
    files = [(pt.evaluate.read_seg, SEG), (pt.graph.read_dimacs, DIMACS), (pt.graph.read_bk, BK)]
    for read, content in files + [(pt.io.read, content) for content in PNM]:
        assert try_read(read, content) is not None


@pytest.mark.parametrize(
    ("read", "content"),
    [
        (pt.evaluate.read_seg, b"width 500000000\nheight 1\ndata\n0 0 0 499999999"),
        (pt.evaluate.read_seg, SEG.replace(b"1 1 0 2", b"-1 1 0 2")),
        (pt.evaluate.read_seg, SEG.replace(b"ascii", b"x" * 5000)),
        (pt.evaluate.read_seg, SEG.replace(b"3", b"9" * 4000)),
        (pt.graph.read_dimacs, DIMACS.replace(b"max 3", b"max 2000000000")),
        (pt.graph.read_dimacs, DIMACS.replace(b"max 3", b"max " + b"9" * 5000)),
        (pt.graph.read_dimacs, DIMACS.replace(b"3 t", b"1 t")),
        (pt.graph.read_dimacs, DIMACS.replace(b"a 1 2 4", b"a1 2 3 4")),
        (pt.graph.read_dimacs, DIMACS.replace(b"a 1 2 4", b"a 1.5 2 4")),
        (pt.graph.read_bk, b"p 2000000000 0"),
        (pt.io.read, b"Pf 1 1 nan abcd"),
    ],
    ids=lambda value: getattr(value, "__name__", "text"),
)
def test_known_corruption_rejected(try_read, read, content):
    assert try_read(read, content) is None


@pytest.mark.parametrize(
    "change",
    [
        {"classes": [1, 1]},
        {"classes": [0, 2**64]},
        {"classes": ["x" * 5000, 1]},
        {"means": [[1, 2]] * 3},
        {"data_range": [9, 1]},
        {"data_range": [0, np.nan]},
        {"parameters": {"sigma": -1}},
    ],
)
def test_corrupt_class_model_rejected(try_read, class_model, change):
    assert check_class_model(try_read, class_model)
    assert check_class_model(try_read, class_model | change) is None


def test_long_network_metadata_truncated(try_read):
    assert check_network(try_read, HEADER) is not None
    metadata = {"partita_boundary_network": "x" * 5000}
    assert check_network(try_read, HEADER | {"__metadata__": metadata}) is None
