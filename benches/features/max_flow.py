"""Minimum cuts of images against PyMaxflow and thinhpf, including graph construction.

An edge's capacity is 1 + 100 exp(-d² / (2 mean(d²))) / length, truncated to an integer. The data
terms are the squared distances to a dark and a bright gray level. The seeds are a central box and
the image border.
"""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import maxflow
import numpy as np
import thinhpf
from scipy import ndimage

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments

#: A terminal capacity that acts as a hard constraint.
SEED_CAPACITY = 10_000


class GridProblem(NamedTuple):
    """The capacities of the terminal edges, and of the edges at each neighbor offset."""

    source: np.ndarray
    sink: np.ndarray
    edges: dict[tuple[int, ...], np.ndarray]


def list_offsets(ndim: int, include_diagonals: bool) -> list[tuple[int, ...]]:
    origin = (0,) * ndim
    offsets = [offset for offset in itertools.product((-1, 0, 1), repeat=ndim) if offset > origin]
    return [offset for offset in offsets if include_diagonals or np.abs(offset).sum() == 1]


def get_endpoint_slices(shape, offset):
    """Return the slices of the pixels that have a neighbor at `offset`, and of those neighbors."""
    tails = []
    heads = []
    for shift, length in zip(offset, shape, strict=True):
        tails.append(slice(max(-shift, 0), length - max(shift, 0)))
        heads.append(slice(max(shift, 0), length - max(-shift, 0)))
    return tuple(tails), tuple(heads)


def compute_edge_capacities(image, include_diagonals: bool):
    """Return the capacities at each offset. `image` has its channels last."""
    shape = image.shape[:-1]
    edges = {}
    for offset in list_offsets(len(shape), include_diagonals):
        tails, heads = get_endpoint_slices(shape, offset)
        squared_distances = np.square(image[tails] - image[heads].astype(np.float32)).sum(-1)
        edges[offset] = np.zeros(shape, np.int32)
        if squared_distances.size:
            similarity = np.exp(-squared_distances / (2 * squared_distances.mean() + 1e-6))
            edges[offset][tails] = 1 + 100 * similarity / np.linalg.norm(offset)
    return edges


def compute_data_terms(image):
    gray = image.mean(-1, dtype=np.float32)
    dark, bright = np.percentile(gray, [25, 75])
    scale = 10 / max(bright - dark, 1) ** 2
    return [(scale * np.square(gray - level)).astype(np.int32) for level in (dark, bright)]


def create_seed_terms(image):
    shape = image.shape[:-1]
    source = np.zeros(shape, np.int32)
    central_box = tuple(slice(2 * length // 5, 3 * length // 5 + 1) for length in shape)
    source[central_box] = SEED_CAPACITY
    sink = np.full(shape, SEED_CAPACITY, np.int32)
    interior = tuple(slice(1, -1) if length > 2 else slice(None) for length in shape)
    sink[interior] = 0
    return source, sink


def run_pymaxflow(source, sink, edges):
    graph = maxflow.Graph[int](source.size, source.size * len(edges))
    nodes = graph.add_grid_nodes(source.shape)
    for offset, capacities in edges.items():
        structure = np.zeros((3,) * source.ndim)
        structure[tuple(np.add(offset, 1))] = 1
        graph.add_grid_edges(nodes, capacities, structure, symmetric=True)
    graph.add_grid_tedges(nodes, source, sink)
    return graph.maxflow(), ~graph.get_grid_segments(nodes)


def run_thinhpf(source, sink, edges):
    """Return the flow and no labels, since reading those takes a Python call for each pixel."""
    pixel_count = source.size
    source_node = pixel_count
    sink_node = pixel_count + 1
    graph = thinhpf.hpf(pixel_count + 2, pixel_count * (2 * len(edges) + 2), "int32")
    graph.add_node(pixel_count + 2)
    graph.set_source(source_node)
    graph.set_sink(sink_node)
    nodes = np.arange(pixel_count, dtype=np.uint32).reshape(source.shape)
    excess = (source - sink).ravel()
    excess_nodes = nodes.ravel()[excess > 0]
    deficit_nodes = nodes.ravel()[excess < 0]
    graph.add_edges(np.full_like(excess_nodes, source_node), excess_nodes, excess[excess_nodes])
    graph.add_edges(deficit_nodes, np.full_like(deficit_nodes, sink_node), -excess[deficit_nodes])
    for offset, capacities in edges.items():
        tails, heads = get_endpoint_slices(source.shape, offset)
        tail_nodes = nodes[tails].ravel()
        head_nodes = nodes[heads].ravel()
        edge_capacities = capacities[tails].ravel()
        graph.add_edges(tail_nodes, head_nodes, edge_capacities)
        graph.add_edges(head_nodes, tail_nodes, edge_capacities)
    graph.mincut()
    return graph.compute_maxflow() + int(np.minimum(source, sink).sum()), None


def run_pymaxflow_on_edge_list(node_count, terminal_edges, edges):
    graph = maxflow.Graph[int](node_count, edges.shape[1])
    nodes = graph.add_nodes(node_count)
    graph.add_edges(*edges)
    graph.add_grid_tedges(*terminal_edges)
    return graph.maxflow(), graph.get_grid_segments(nodes)


def compare_flows(cut, peer_cut) -> str:
    if peer_cut is None:
        return ""
    return "same flow" if cut.flow == peer_cut[0] else f"{cut.flow} / {peer_cut[0]}"


def create_noisy_blobs():
    """Return a single-channel volume of 256³ voxels."""
    rng = np.random.default_rng(0)
    blobs = ndimage.zoom(rng.standard_normal((8, 8, 8), np.float32), 32, order=1) > 0
    volume = 90 + 70 * blobs.astype(np.uint8) + rng.integers(0, 60, blobs.shape, np.uint8)
    return volume[..., None]


def select_peers(name: str, pixel_count: int):
    """On large inputs, return only the peer that is usually faster: the other can take minutes."""
    peers = [("PyMaxflow", run_pymaxflow), ("thinhpf", run_thinhpf)]
    if "seeds" in name:
        return peers if pixel_count < 1e6 else peers[1:]
    return peers if pixel_count < 1e7 else peers[:1]


def generate_problems(input_name: str) -> Iterator[tuple[str, GridProblem]]:
    image = create_noisy_blobs() if input_name == "3d" else inputs.load_image(input_name)
    diagonal_settings = (False,) if image[..., 0].size > 1e7 else (False, True)
    terminal_factories = {"data terms": compute_data_terms, "seeds only": create_seed_terms}
    for include_diagonals in diagonal_settings:
        edges = compute_edge_capacities(image, include_diagonals)
        for kind, create_terminals in terminal_factories.items():
            source, sink = create_terminals(image)
            yield f"{2 * len(edges)} neighbours, {kind}", GridProblem(source, sink, edges)


def create_incremental_case(name: str, problem: GridProblem) -> Case:
    """Return a case that adds a short sink scribble on the source side, and then removes it."""
    source, sink, edges = problem
    graph = pt.graph.MaxFlow(*problem)
    candidates = np.argwhere(graph.solve().source_side & (source < SEED_CAPACITY))
    position = candidates[len(candidates) // 3] if len(candidates) else (0,) * source.ndim
    *leading_indices, column = position
    scribble = (*(slice(index, index + 3) for index in leading_indices), slice(column, column + 30))
    edited_source = source.copy()
    edited_source[scribble] = 0
    edited_sink = sink.copy()
    edited_sink[scribble] = SEED_CAPACITY

    def solve_incrementally(threads):
        for terminals in ((0, SEED_CAPACITY), (source[scribble], sink[scribble])):
            graph.set_terminals(scribble, *terminals)
            graph.solve(threads=threads)

    def solve_from_scratch():
        pt.graph.grid_max_flow(edited_source, edited_sink, edges)
        pt.graph.grid_max_flow(*problem)

    name = f"re-solve twice, {name}"
    return Case(name, solve_incrementally, source.size, "fresh solves", solve_from_scratch)


def create_float_case(name: str, problem: GridProblem) -> Case:
    """Return the problem in float64, with each capacity randomly perturbed by up to 1%."""
    rng = np.random.default_rng(0)

    def perturb_capacities(capacities):
        return capacities * rng.uniform(0.99, 1.01, capacities.shape)

    source = perturb_capacities(problem.source)
    sink = perturb_capacities(problem.sink)
    edges = {offset: perturb_capacities(capacities) for offset, capacities in problem.edges.items()}
    run_partita = bind_arguments(pt.graph.grid_max_flow, source, sink, edges)
    return Case(f"{name}, float64", run_partita, source.size)


def generate_file_cases() -> Iterator[Case]:
    for path in sorted((inputs.get_data_directory() / "maxflow").glob("*.bk")):
        problem = pt.graph.read_bk(path)
        # The source is numbered after all the other nodes.
        node_count = problem.source
        records = [line.split() for line in path.read_text().splitlines()]
        terminal_edges = np.array([record[1:] for record in records if record[0] == "n"], int)
        edges = np.array([record[1:] for record in records if record[0] == "a"], int)
        yield Case(
            path.name,
            bind_arguments(pt.graph.max_flow, *problem),
            node_count,
            "PyMaxflow",
            partial(
                run_pymaxflow_on_edge_list, node_count, terminal_edges.T.copy(), edges.T.copy()
            ),
            format_quality=compare_flows,
        )


def generate_cases(input_name: str) -> Iterator[Case]:
    for name, problem in generate_problems(input_name):
        pixel_count = problem.source.size
        run_partita = bind_arguments(pt.graph.grid_max_flow, *problem)
        for peer_name, solve in select_peers(name, pixel_count):
            run_peer = partial(solve, *problem)
            yield Case(
                name, run_partita, pixel_count, peer_name, run_peer, format_quality=compare_flows
            )
        if pixel_count < 1e7:
            yield create_incremental_case(name, problem)
        if len(problem.edges) == 2:
            yield create_float_case(name, problem)
    if input_name == "small":
        yield from generate_file_cases()
