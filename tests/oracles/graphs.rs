//! Algorithms on arbitrary graphs.

use partita::graph::{
    CostMatrix, EdgeList, Expansion, Network, felzenszwalb, minimum_spanning_tree, shortest_paths,
};
use partita::{Control, Result};

use super::inputs::{Graph, Rng, SEED_COUNT};
use super::reference::{compute_prim_weights, flood_fill, segment_by_local_variation};

#[test]
fn spanning_tree_matches_prim() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let graph = Graph::sample(&mut Rng::new(seed));
        let edge_list = EdgeList::new(graph.node_count, &graph.endpoints, &graph.weights)?;
        let edge_indices = minimum_spanning_tree(&edge_list, Control::NONE)?;
        let forest = Graph {
            node_count: graph.node_count,
            endpoints: edge_indices.iter().map(|&edge| graph.endpoints[edge as usize]).collect(),
            weights: edge_indices.iter().map(|&edge| graph.weights[edge as usize]).collect(),
        };
        assert_eq!(forest.weights, compute_prim_weights(&graph), "seed {seed}");
        assert_eq!(flood_fill(&forest, f64::MAX), flood_fill(&graph, f64::MAX), "seed {seed}");
    }
    Ok(())
}

#[test]
fn felzenszwalb_matches_reference() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let graph = Graph::sample(&mut Rng::new(seed));
        let edge_list = EdgeList::new(graph.node_count, &graph.endpoints, &graph.weights)?;
        for (scale, min_size) in [(0.0, 1), (6.0, 1), (6.0, 4), (24.0, 2)] {
            let actual = felzenszwalb(&edge_list, scale, min_size, Control::NONE)?;
            assert_eq!(actual, segment_by_local_variation(&graph, scale, min_size), "seed {seed}");
        }
    }
    Ok(())
}

/// Returns the distances from `sources`, with each edge as an arc from its first node.
fn run_bellman_ford(graph: &Graph, sources: &[u32]) -> Vec<f64> {
    let mut distances = vec![f64::INFINITY; graph.node_count];
    for &source in sources {
        distances[source as usize] = 0.0;
    }
    for _ in 0..graph.node_count {
        for (tail, head, cost) in graph.iter_edges() {
            distances[head] = distances[head].min(distances[tail] + cost);
        }
    }
    distances
}

#[test]
fn shortest_paths_match_bellman_ford() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let mut graph = Graph::sample(&mut rng);
        graph.endpoints.sort_unstable();
        let find_row_start = |row| graph.endpoints.partition_point(|arc| arc[0] < row) as u32;
        let row_starts: Vec<u32> = (0..=graph.node_count as u32).map(find_row_start).collect();
        let heads: Vec<u32> = graph.endpoints.iter().map(|arc| arc[1]).collect();
        let matrix = CostMatrix::new(&row_starts, &heads, &graph.weights)?;
        let sources = rng.sample_labels(2, graph.node_count);
        let distances = run_bellman_ford(&graph, &sources);
        for limit in [15.0, f64::INFINITY] {
            let paths = shortest_paths(&matrix, &sources, limit, Control::NONE)?;
            for (node, &distance) in distances.iter().enumerate() {
                let expected = if distance <= limit { distance } else { f64::INFINITY };
                assert_eq!(paths.distances[node], expected, "seed {seed}");
                if expected.is_infinite() || sources.contains(&(node as u32)) {
                    assert_eq!(paths.predecessors[node], -1, "seed {seed}");
                    continue;
                }
                let predecessor = paths.predecessors[node] as usize;
                let tight_arc = (predecessor, node, distance - distances[predecessor]);
                assert!(graph.iter_edges().any(|arc| arc == tight_arc), "seed {seed}");
            }
        }
    }
    Ok(())
}

#[test]
fn no_expansion_move_lowers_energy() -> Result<()> {
    const NODE_COUNT: usize = 7;
    const LABEL_COUNT: usize = 4;
    const EDGE_WEIGHT: i32 = 3;
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let mut endpoints: Vec<[u32; 2]> = rng.sample_labels(24, NODE_COUNT).as_chunks().0.to_vec();
        endpoints.retain(|[first, second]| first != second);
        let unary_costs = rng.sample_labels(NODE_COUNT * LABEL_COUNT, 16);
        let get_unary_cost =
            |node: usize, label: usize| unary_costs[node * LABEL_COUNT + label] as i32;
        let compute_energy = |labels: &[u32]| {
            let data_term: i32 =
                (0..NODE_COUNT).map(|node| get_unary_cost(node, labels[node] as usize)).sum();
            let is_cut = |edge: &&[u32; 2]| labels[edge[0] as usize] != labels[edge[1] as usize];
            data_term + EDGE_WEIGHT * endpoints.iter().filter(is_cut).count() as i32
        };

        let network = Network::from_edges(NODE_COUNT, endpoints.clone())?;
        let fill_weights = |_, weights: &mut [i32]| weights.fill(EDGE_WEIGHT);
        let model = Expansion::potts(&network, LABEL_COUNT, fill_weights, Control::NONE)?;
        let labels = model.minimize(get_unary_cost, None, Control::NONE)?;
        let energy = compute_energy(&labels);
        for alpha in 0..LABEL_COUNT as u32 {
            for node_subset in 0..1u32 << NODE_COUNT {
                let mut expanded = labels.clone();
                for node in (0..NODE_COUNT).filter(|node| node_subset & (1 << node) != 0) {
                    expanded[node] = alpha;
                }
                assert!(compute_energy(&expanded) >= energy, "seed {seed}");
            }
        }
    }
    Ok(())
}
