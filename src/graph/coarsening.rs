//! Graph coarsening by weighted aggregation, as in algebraic multigrid.
//!
//! Each node is interpolated from a few seeds, which are the nodes of the coarse graph. One level
//! is [`choose_seeds`], then [`interpolation`], then [`coarse_graph`]. Each takes time linear
//! in the number of matrix entries. Self-loops and non-positive weights never couple a node to a
//! seed.

use std::hint::select_unpredictable;

use rayon::prelude::*;

use super::Csr;
use super::csr::BuildHints;
use super::sparse_accumulator::{SparseAccumulator, ensure_min_len};
use crate::numeric::radix_sort::radix_sort_by_key;
use crate::numeric::simd::vectorized;
use crate::numeric::sort_key::{pack_cost_key, unpack_cost_key};
use crate::{Control, Result, memory};

/// Nodes are sorted by volume within chunks of this size, whose neighborhoods stay in the cache.
const NODES_PER_CHUNK: usize = 1 << 15;

/// The maximum number of seeds that a node is interpolated from.
const MAX_PARENTS: usize = 8;

/// The sum and the maximum of the positive weights from a node to other nodes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct IncidentWeights {
    pub total: f32,
    pub max: f32,
}

/// Selects the seeds greedily and returns them in ascending order.
///
/// Nodes are scanned by descending volume if `volumes` is given. A node becomes a seed if its total
/// weight to the earlier seeds is zero or less than `get_required_weight(node, weights)`. The β
/// condition is `|_, weights| beta * weights.total`. Returning infinity forces a seed.
pub(crate) fn choose_seeds(
    graph: &Csr,
    volumes: Option<&[f32]>,
    get_required_weight: impl Fn(usize, IncidentWeights) -> f32 + Sync,
    control: Control,
) -> Result<Vec<u32>> {
    let mut weight_deficits = graph.map_rows(|node| {
        get_required_weight(node, summarize_weights(graph, node)).max(f32::MIN_POSITIVE)
    })?;
    let mut scan_order = memory::collect(0..graph.rows() as u32)?;
    if let Some(volumes) = volumes {
        sort_chunks_by_volume(&mut scan_order, volumes, control)?;
    }
    let mut is_seed = memory::allocate_zeroed::<bool>(graph.rows())?;
    for (chunk_index, chunk) in scan_order.chunks(NODES_PER_CHUNK).enumerate() {
        control.report_progress(chunk_index * NODES_PER_CHUNK, graph.rows())?;
        for node in chunk.iter().map(|&node| node as usize) {
            if weight_deficits[node] > 0.0 {
                is_seed[node] = true;
                for (neighbor, weight) in graph.entries(node) {
                    weight_deficits[neighbor] -= weight.max(0.0);
                }
            }
        }
    }
    // Branch-free compaction, reusing the allocation.
    let mut seeds = scan_order;
    let mut seed_count = 0;
    for (node, &is_seed) in (0..).zip(&is_seed) {
        seeds[seed_count] = node;
        seed_count += usize::from(is_seed);
    }
    memory::copy_slice(&seeds[..seed_count])
}

#[inline(always)]
fn summarize_weights(graph: &Csr, node: usize) -> IncidentWeights {
    let mut summary = IncidentWeights { total: 0.0, max: 0.0 };
    for (neighbor, weight) in graph.entries(node) {
        let weight = select_unpredictable((neighbor != node) & (weight > 0.0), weight, 0.0);
        summary.total += weight;
        summary.max = if weight > summary.max { weight } else { summary.max };
    }
    summary
}

/// Sorts each chunk of `nodes` by descending volume.
fn sort_chunks_by_volume(nodes: &mut [u32], volumes: &[f32], control: Control) -> Result<()> {
    // Dropping the low bits keeps nodes of nearly equal volume in memory order.
    let get_key = |&node: &u32| u64::from(!volumes[node as usize].to_bits() >> 20);
    nodes.par_chunks_mut(NODES_PER_CHUNK).try_for_each_init(Vec::new, |scratch, chunk| {
        let mut sorted = memory::copy_slice(chunk)?;
        radix_sort_by_key(&mut sorted, scratch, get_key)?;
        chunk.copy_from_slice(&sorted);
        control.check_cancellation()
    })
}

/// The truncation of the interpolation matrix, which limits fill-in in the coarse graph.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sparsity {
    /// The maximum number of weights per row, from 1 to 8. The largest are kept.
    pub max_parents: usize,
    /// The minimum weight that is kept, as a fraction of the largest in its row.
    pub min_weight_fraction: f32,
}

/// Returns the interpolation matrix P, with a row for each node and a column for each of `seeds`.
///
/// The row of a seed is a single 1. The row of any other node holds its weights to adjacent seeds
/// in descending order, normalized to sum to 1.
pub(crate) fn build_interpolation(
    graph: &Csr,
    seeds: &[u32],
    sparsity: Sparsity,
    control: Control,
) -> Result<Csr> {
    const NOT_A_SEED: u32 = u32::MAX;
    let mut seed_columns = memory::allocate_filled(NOT_A_SEED, graph.rows())?;
    for (column, &seed) in (0..).zip(seeds) {
        seed_columns[seed as usize] = column;
    }
    // Positive weights order like their bit patterns. The earlier seed wins a tie.
    let pack_key = |column: u32, weight: f32| pack_cost_key(weight, !column as usize);
    let unpack_key = |&key: &u64| {
        let (weight, inverted_column) = unpack_cost_key(key);
        (!inverted_column, weight)
    };
    let fill_row = |node: usize, keys: &mut Vec<u64>, entries: &mut Vec<(u32, f32)>| {
        memory::reserve(entries, MAX_PARENTS)?;
        if seed_columns[node] != NOT_A_SEED {
            entries.push((seed_columns[node], 1.0));
            return Ok(());
        }
        ensure_min_len(keys, graph.row_range(node).len())?;
        let mut key_count = 0;
        for (neighbor, weight) in graph.entries(node) {
            // Branch-free append.
            keys[key_count] = pack_key(seed_columns[neighbor], weight);
            key_count += usize::from((seed_columns[neighbor] != NOT_A_SEED) & (weight > 0.0));
        }
        let keys = &mut keys[..key_count];
        keys.sort_unstable_by(|left, right| right.cmp(left));
        let candidates = keys.iter().map(unpack_key);
        let strongest = candidates.clone().next();
        let min_weight = strongest.map_or(0.0, |(_, weight)| weight * sparsity.min_weight_fraction);
        let parents = candidates
            .take(sparsity.max_parents.min(MAX_PARENTS))
            .take_while(|&(_, weight)| weight >= min_weight);
        let total_weight: f32 = parents.clone().map(|(_, weight)| weight).sum();
        entries.extend(parents.map(|(column, weight)| (column, weight / total_weight)));
        Ok(())
    };
    Csr::from_rows([graph.rows(), seeds.len()], control, || Ok(Vec::new()), fill_row)
}

/// Returns the Galerkin product PᵀWP with its diagonal, where P is `interpolation`, Pᵀ is
/// `restriction`, and W is `graph` with `self_loops` added to its diagonal. The result is symmetric
/// up to rounding, and has no explicit zeros.
pub(crate) fn build_coarse_graph(
    graph: &Csr,
    self_loops: Option<&[f32]>,
    interpolation: &Csr,
    restriction: &Csr,
    control: Control,
) -> Result<Csr> {
    build_coarse_graph_with_hints(
        graph,
        self_loops,
        interpolation,
        restriction,
        BuildHints::default(),
        control,
    )
}

/// Returns the same matrix as [`coarse_graph`], using `hints` to build it faster.
pub(crate) fn build_coarse_graph_with_hints(
    graph: &Csr,
    self_loops: Option<&[f32]>,
    interpolation: &Csr,
    restriction: &Csr,
    hints: BuildHints,
    control: Control,
) -> Result<Csr> {
    let seed_count = restriction.rows();
    // These bound the node and seed indices that one row of PᵀWP touches. On a grid they cover a
    // few slices, so memory use barely grows with the thread count.
    let aggregate_span = bound_column_span(restriction, 64, false);
    let fine_span = bound_column_span(graph, aggregate_span, true);
    let coarse_span = bound_column_span(interpolation, fine_span, false);
    let create_accumulators =
        || Ok([SparseAccumulator::new(fine_span)?, SparseAccumulator::new(coarse_span)?]);
    let fill_row = |seed: usize, sums: &mut [SparseAccumulator; 2], entries: &mut Vec<_>| {
        let [fine_sum, coarse_sum] = sums;
        for (node, coefficient) in restriction.entries(seed) {
            fine_sum.add_scaled_row(coefficient, graph.row(node))?;
            if let Some(self_loops) = self_loops {
                fine_sum.add_scaled_row(coefficient, (&[node as u32], &[self_loops[node]]))?;
            }
        }
        for (node, weight) in fine_sum.drain() {
            coarse_sum.add_scaled_row(weight, interpolation.row(node as usize))?;
        }
        memory::reserve(entries, coarse_sum.len())?;
        entries.extend(coarse_sum.drain().filter(|&(_, weight)| weight != 0.0));
        Ok(())
    };
    Csr::from_rows_with_hints([seed_count; 2], hints, control, create_accumulators, fill_row)
}

/// Returns an upper bound on the column range of any `window_rows` consecutive rows of `matrix`.
fn bound_column_span(matrix: &Csr, window_rows: usize, includes_diagonal: bool) -> usize {
    let window_starts = (0..matrix.rows()).into_par_iter().step_by(window_rows);
    let spans = window_starts.map(|first_row| {
        let end_row = matrix.rows().min(first_row + 2 * window_rows);
        let entry_range =
            matrix.row_starts[first_row] as usize..matrix.row_starts[end_row] as usize;
        let columns = &matrix.indices[entry_range];
        let initial_bounds =
            if includes_diagonal { (first_row as u32, end_row as u32) } else { (u32::MAX, 0) };
        let (min_column, max_column) = vectorized!(
            columns
                .iter()
                .fold(initial_bounds, |(min, max), &column| (min.min(column), max.max(column)))
        );
        max_column.saturating_sub(min_column) as usize + 1
    });
    spans.max().unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn generate_symmetric_matrix() -> impl Strategy<Value = Vec<Vec<f32>>> {
        let weight = prop_oneof![3 => Just(0.0), 1 => Just(1.0), 1 => 1e-3f32..1.0];
        (1..24usize).prop_flat_map(move |size| {
            prop::collection::vec(weight.clone(), size * size).prop_map(move |values| {
                let build_row =
                    |i: usize| (0..size).map(|j| values[i.min(j) * size + i.max(j)]).collect();
                (0..size).map(build_row).collect()
            })
        })
    }

    proptest! {
        #![proptest_config(crate::testing::create_proptest_config())]

        #[test]
        fn level_matches_dense_definition(
            weights in generate_symmetric_matrix(),
            beta in 0.05f32..0.6,
            max_parents in 1..6usize,
        ) {
            let graph = Csr::from_dense(&weights);
            let node_count = weights.len();
            let volumes: Vec<f32> = (0..node_count).map(|node| (node * 7 % 5) as f32).collect();
            let get_required_weight = |_, incident: IncidentWeights| beta * incident.total;
            let seeds = choose_seeds(&graph, Some(&volumes), get_required_weight, Control::NONE)?;
            for node in (0..node_count).filter(|&node| !seeds.contains(&(node as u32))) {
                let seed_weight: f32 = seeds.iter().map(|&seed| weights[node][seed as usize]).sum();
                let total_weight = weights[node].iter().sum::<f32>() - weights[node][node];
                prop_assert!(seed_weight > 0.0 && seed_weight >= beta * total_weight - 1e-5);
            }

            let sparsity = Sparsity { max_parents, min_weight_fraction: 0.1 };
            let prolongation = build_interpolation(&graph, &seeds, sparsity, Control::NONE)?;
            let coefficients = prolongation.to_dense();
            for (node, row) in coefficients.iter().enumerate() {
                prop_assert!((row.iter().sum::<f32>() - 1.0).abs() < 1e-6);
                prop_assert!(prolongation.row_range(node).len() <= max_parents);
            }
            for (column, &seed) in seeds.iter().enumerate() {
                prop_assert_eq!(coefficients[seed as usize][column], 1.0);
            }

            let restriction = prolongation.transpose()?;
            let self_loops = Some(&volumes[..]);
            let coarse =
                build_coarse_graph(&graph, self_loops, &prolongation, &restriction, Control::NONE)?;
            let get_weight =
                |i: usize, j: usize| weights[i][j] + if i == j { volumes[i] } else { 0.0 };
            for (row, values) in coarse.to_dense().iter().enumerate() {
                for (column, &actual) in values.iter().enumerate() {
                    let pairs = (0..node_count).flat_map(|i| (0..node_count).map(move |j| (i, j)));
                    let terms = pairs.map(|(i, j)| {
                        coefficients[i][row] * get_weight(i, j) * coefficients[j][column]
                    });
                    let expected: f32 = terms.sum();
                    prop_assert!((actual - expected).abs() <= 1e-5 * expected);
                }
            }
        }
    }
}
