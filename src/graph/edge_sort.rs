//! Sorting of edges by weight, in cache-sized runs and batches.

use crate::graph::{Edge, Weight};
use crate::numeric::radix_sort::{BITS_PER_HISTOGRAM_PASS, radix_sort_by_key};
use crate::{Control, Result, memory};

/// Sorts `edges` by weight, and then by id.
pub(crate) fn sort_edges<W: Weight>(
    edges: &mut Vec<Edge<W>>,
    scratch: &mut Vec<Edge<W>>,
) -> Result<()> {
    if edges.is_sorted_by_key(Edge::get_order_key) {
        return Ok(());
    }
    // Weights rarely agree in their leading 33 bits, so three radix passes do nearly all the work.
    let first_key = edges.first().map_or(0, |edge| edge.weight.to_radix_key());
    let varying_bits =
        edges.iter().fold(0, |bits, edge| bits | (edge.weight.to_radix_key() ^ first_key));
    let key_bits = u64::BITS - varying_bits.leading_zeros();
    let dropped_bits = key_bits.saturating_sub(BITS_PER_HISTOGRAM_PASS);
    let get_prefix = |edge: &Edge<W>| edge.weight.to_radix_key() >> dropped_bits;
    radix_sort_by_key(edges, scratch, get_prefix)?;
    for group in edges.chunk_by_mut(|left, right| get_prefix(left) == get_prefix(right)) {
        if group.len() > 1 {
            group.sort_unstable_by_key(Edge::get_order_key);
        }
    }
    Ok(())
}

/// Merges sorted `runs` and passes their edges to `consume_batch` in order, one batch at a time.
/// Another thread builds the next batch concurrently, and the full sequence is never stored.
pub(crate) fn merge_sorted_runs<W: Weight>(
    runs: &[Vec<Edge<W>>],
    control: Control,
    mut consume_batch: impl FnMut(&[Edge<W>]) -> Result<()> + Send,
) -> Result<()> {
    let splitters = select_splitters(runs)?;
    let mut remaining_runs: Vec<&[Edge<W>]> = runs.iter().map(Vec::as_slice).collect();
    let mut current_batch = Vec::new();
    let mut next_batch = Vec::new();
    let mut scratch = Vec::new();
    for (batch_index, &splitter) in splitters.iter().enumerate() {
        let build_next_batch = || {
            next_batch.clear();
            for run in &mut remaining_runs {
                let (prefix, suffix) = run.split_at(count_edges_up_to(run, splitter));
                *run = suffix;
                memory::reserve(&mut next_batch, prefix.len())?;
                next_batch.extend_from_slice(prefix);
            }
            sort_edges(&mut next_batch, &mut scratch)
        };
        let (consume_result, build_result) =
            rayon::join(|| consume_batch(&current_batch), build_next_batch);
        consume_result?;
        build_result?;
        std::mem::swap(&mut current_batch, &mut next_batch);
        control.report_progress(batch_index, splitters.len())?;
    }
    consume_batch(&current_batch)
}

/// Returns the maximum order key of each batch, chosen by regular sampling of `runs`.
fn select_splitters<W: Weight>(runs: &[Vec<Edge<W>>]) -> Result<Vec<(u64, u32)>> {
    const SAMPLES_PER_BATCH: usize = 16;
    let edge_count: usize = runs.iter().map(Vec::len).sum();
    // Every batch visits every run, so the batch length grows with the run count.
    let batch_len = (edge_count / 8).clamp(1 << 12, 1 << 15).max(16 * runs.len());
    let sample_stride = batch_len / SAMPLES_PER_BATCH;
    let mut sampled_keys = memory::with_capacity(edge_count / sample_stride + 1)?;
    sampled_keys.extend(runs.iter().flatten().step_by(sample_stride).map(Edge::get_order_key));
    sampled_keys.sort_unstable();
    let splitters = sampled_keys.into_iter().step_by(SAMPLES_PER_BATCH).skip(1);
    Ok(splitters.chain([(u64::MAX, u32::MAX)]).collect())
}

/// Returns the number of edges whose order key is at most `max_key`. The count is usually small,
/// so this uses exponential search.
fn count_edges_up_to<W: Weight>(run: &[Edge<W>], max_key: (u64, u32)) -> usize {
    let mut upper_bound = 16;
    while upper_bound < run.len() && run[upper_bound].get_order_key() <= max_key {
        upper_bound *= 2;
    }
    run[..upper_bound.min(run.len())].partition_point(|edge| edge.get_order_key() <= max_key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merges_by_weight_then_id() {
        let make_edge =
            |id: u32| Edge { weight: f64::from(id * 7919 % 1009) - 500.0, id, endpoints: [0, 0] };
        let make_run = |first_id: u32| (first_id..30_000).step_by(7).map(make_edge).collect();
        let mut runs: Vec<Vec<_>> = (0..7).map(make_run).collect();
        for run in &mut runs {
            sort_edges(run, &mut Vec::new()).unwrap();
        }
        let mut merged = Vec::new();
        merge_sorted_runs(&runs, Control::NONE, |batch| {
            merged.extend_from_slice(batch);
            Ok(())
        })
        .unwrap();
        let mut expected: Vec<_> = (0..30_000).map(make_edge).collect();
        expected.sort_by(|left, right| left.weight.total_cmp(&right.weight));
        assert_eq!(merged, expected);
    }
}
