use proptest::prelude::*;

use super::*;
use crate::testing::create_proptest_config;
use crate::{Connectivity, Grid, Monitor};

const NODE_COUNT: usize = 7;

/// `[tail, head]` and the forward and backward capacity.
type DirectedEdge = ([u32; 2], [f64; 2]);

fn compute_cut_cost(edges: &[DirectedEdge], terminal_weights: &[f64], source_side: &[bool]) -> f64 {
    let mut cost = 0.0;
    for (&weight, &is_source_side) in terminal_weights.iter().zip(source_side) {
        let signed_weight = if is_source_side { -weight } else { weight };
        cost += signed_weight.max(0.0);
    }
    for &([tail, head], [forward, backward]) in edges {
        match (source_side[tail as usize], source_side[head as usize]) {
            (true, false) => cost += forward,
            (false, true) => cost += backward,
            _ => {}
        }
    }
    cost
}

/// Returns the minimum cut cost, and the minimal source side with that cost.
fn solve_by_brute_force(edges: &[DirectedEdge], terminal_weights: &[f64]) -> (f64, Vec<bool>) {
    let cuts = (0..1 << NODE_COUNT).map(|bits| {
        let source_side: Vec<_> = (0..NODE_COUNT).map(|node| bits >> node & 1 == 1).collect();
        (compute_cut_cost(edges, terminal_weights, &source_side), source_side)
    });
    cuts.reduce(|best, candidate| if candidate.0 < best.0 { candidate } else { best }).unwrap()
}

/// Generates the integers from `min` to 9, with ±9 replaced by ±infinity.
fn generate_weight(min: i32) -> impl Strategy<Value = f64> {
    (min..=9).prop_map(|weight| match weight {
        -9 => f64::NEG_INFINITY,
        9 => f64::INFINITY,
        _ => f64::from(weight),
    })
}

fn generate_edge() -> impl Strategy<Value = DirectedEdge> {
    let nodes = 0..NODE_COUNT as u32;
    ([nodes.clone(), nodes], [generate_weight(0), generate_weight(0)])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, ..create_proptest_config() })]

    #[test]
    fn incremental_solve_matches_brute_force(
        edges in prop::collection::vec(generate_edge(), 0..14),
        updates in prop::collection::vec((0..NODE_COUNT, generate_weight(-9)), 1..20),
    ) {
        let endpoints = edges.iter().map(|&(endpoints, _)| endpoints).collect();
        let network = Network::from_edges(NODE_COUNT, endpoints)?;
        let fill_capacities = |run: Run, forward: &mut [f64], backward: &mut [f64]| {
            for (i, edge) in run.range.enumerate() {
                [forward[i], backward[i]] = edges[edge].1;
            }
        };
        let mut cut = MaxFlow::directed(&network, fill_capacities, Control::NONE)?;
        let mut terminal_weights = [0.0; NODE_COUNT];
        for (node, weight) in updates {
            terminal_weights[node] = weight;
            cut.set_terminal(node, weight)?;
            let result = cut.solve(Control::NONE);
            let (expected_flow, expected_side) = solve_by_brute_force(&edges, &terminal_weights);
            prop_assert_eq!(result.is_ok(), expected_flow.is_finite());
            if result.is_ok() {
                prop_assert_eq!(cut.flow(), expected_flow);
                prop_assert_eq!(cut.source_side()?, expected_side);
            }
        }
    }
}

#[test]
fn masked_solve_resumes_after_cancellation() -> Result<()> {
    let mask = (0..9).map(|pixel| pixel != 4 && pixel != 7).collect();
    let grid = Grid::new(&[3, 3])?.with_mask(mask)?;
    let network = Network::grid(&grid, Connectivity::Face);
    let mut cut = MaxFlow::new(&network, |_, capacities| capacities.fill(2), Control::NONE)?;
    cut.set_terminals(|pixels, weights| {
        for (pixel, weight) in pixels.zip(weights) {
            *weight = [i32::HARD, 1, i32::MIN][pixel % 3];
        }
    })?;
    let monitor = Monitor::default();
    monitor.cancel();
    assert_eq!(cut.solve(monitor.control()), Err(Error::Cancelled));
    cut.solve(Control::NONE)?;
    // Only the top row carries flow, because the mask blocks the other two.
    assert_eq!(cut.flow(), 2);
    assert_eq!(cut.source_side()?.iter().filter(|&&is_source_side| is_source_side).count(), 4);
    Ok(())
}
