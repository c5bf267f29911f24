//! Boundary extraction from label maps, and bipartite matching of predicted and ground-truth
//! boundary pixels (Martin, Fowlkes and Malik, TPAMI 2004).

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::assignment::{CostEdge, DynamicAssignment};
use super::ball::Ball;
use super::bitmap::{Bitmap, RankedBitmap, iter_word_ones};
use super::maximum_matching::compute_maximum_matching_size;
use super::thinning::thin_bitmap;
use crate::error::require_length;
use crate::{Connectivity, Control, Grid, Result, memory};

/// The numerators and denominators of boundary recall and precision.
///
/// ```
/// # use partita::{Control, Grid, evaluate::{BoundaryCounts, Candidate, score}};
/// # let grid = Grid::new(&[8, 8])?;
/// # let ground_truth: Vec<u32> = (0..64).map(|i| i % 8 / 4).collect();
/// // `ground_truth` splits an 8 by 8 `grid` into left and right.
/// let stripes: Vec<u32> = (0..64).map(|i| i % 8 / 2).collect();
/// let candidate = Candidate::Labels(&[&stripes]);
/// let scores = score(&grid, candidate, &[&ground_truth], 0.0, Control::NONE)?;
/// let counts: BoundaryCounts = scores.boundaries[0];
/// assert_eq!(counts.matched_ground_truth, counts.ground_truth); // Recall is 1.
/// assert_eq!(3 * counts.matched_predicted, counts.predicted); // Precision is a third.
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct BoundaryCounts {
    /// The number of matched ground-truth boundary pixels, summed over the ground truths.
    pub matched_ground_truth: usize,
    /// The number of ground-truth boundary pixels, summed over the ground truths.
    pub ground_truth: usize,
    /// The number of predicted boundary pixels that are matched in any ground truth.
    pub matched_predicted: usize,
    /// The number of predicted boundary pixels.
    pub predicted: usize,
}

/// Returns the boundary pixels of a label map, by the benchmark's definition.
///
/// In 2-D, a pixel is set if it is the top-left of a 2×2 block with several labels, and the result
/// is thinned. In 3-D, a voxel is set if the next one along any axis has a different label.
///
/// ```
/// # use partita::{Control, Grid, evaluate::boundary_map};
/// # let grid = Grid::new(&[8, 8])?;
/// # let ground_truth: Vec<u32> = (0..64).map(|i| i % 8 / 4).collect();
/// // `ground_truth` splits an 8 by 8 `grid` into left and right.
/// let is_boundary = boundary_map(&grid, &ground_truth, Control::NONE)?;
/// assert!((0..64).all(|i| is_boundary[i] == (i % 8 == 3)));
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If the length of `labels` differs from the grid's pixel count, an allocation fails, or the call
/// is canceled.
pub fn boundary_map(grid: &Grid, labels: &[u32], control: Control) -> Result<Vec<bool>> {
    let boundary = extract_boundary(grid, labels, control)?;
    let width = grid.width();
    let get_bit_index = |pixel: usize| boundary.get_bit_index(pixel / width, pixel % width);
    memory::collect((0..grid.pixels()).map(|pixel| boundary.contains(get_bit_index(pixel))))
}

/// Returns the pixels of [`boundary_map`] as a bitmap.
pub(super) fn extract_boundary(grid: &Grid, labels: &[u32], control: Control) -> Result<Bitmap> {
    if grid.ndim() == 3 {
        return find_label_changes(grid, labels, Connectivity::Face);
    }
    let mut boundary = find_label_changes(grid, labels, Connectivity::Full)?;
    thin_bitmap(&mut boundary, control)?;
    Ok(boundary)
}

/// Returns the pixels whose label differs from that of a neighbor at a non-negative displacement.
pub(super) fn find_label_changes(
    grid: &Grid,
    labels: &[u32],
    connectivity: Connectivity,
) -> Result<Bitmap> {
    require_length("labels", labels.len(), grid.pixels())?;
    let mut offsets = grid.list_forward_offsets(connectivity);
    offsets.retain(|offset| offset.displacement.iter().all(|&delta| delta >= 0));
    Bitmap::from_rows(grid, |row, flags| {
        for &offset in &offsets {
            let Some(run) = grid.get_in_bounds_run(row, offset) else { continue };
            let neighbors = &labels[offset.get_neighbor_run(&run)];
            // This loop is branch-free, so that it vectorizes.
            for ((flag, label), neighbor) in flags.iter_mut().zip(&labels[run]).zip(neighbors) {
                *flag |= u8::from(label != neighbor);
            }
        }
    })
}

/// The matches of one prediction, accumulated over the ground truths.
struct MatchTotals {
    pair_count: usize,
    /// The predicted pixels that are matched in any ground truth.
    matched_pixels: Bitmap,
}

/// Matches each of `predictions` with each of `ground_truths`. It is fastest if each prediction is
/// a superset of the previous one.
pub(super) fn count_matches(
    predictions: &[Bitmap],
    ground_truths: &[Bitmap],
    ball: &Ball,
    control: Control,
) -> Result<Vec<BoundaryCounts>> {
    let ground_truth_count = ground_truths.iter().map(Bitmap::count_ones).sum();
    let create_counts = |prediction: &Bitmap, pair_count, matched_pixel_count| BoundaryCounts {
        matched_ground_truth: pair_count,
        ground_truth: ground_truth_count,
        matched_predicted: matched_pixel_count,
        predicted: prediction.count_ones(),
    };
    let counter = control.create_counter(predictions.len() * ground_truths.len());
    // With one ground truth, the counts depend only on the size of the matching.
    if let [ground_truth] = ground_truths {
        let counts = predictions.par_iter().map(|prediction| {
            let pair_count =
                compute_maximum_matching_size(prediction, ground_truth, ball, control)?;
            counter.add(1)?;
            Ok(create_counts(prediction, pair_count, pair_count))
        });
        return counts.collect();
    }

    let create_totals =
        |_| Ok(Mutex::new(MatchTotals { pair_count: 0, matched_pixels: Bitmap::new(ball.grid)? }));
    let all_totals = predictions.iter().map(create_totals).collect::<Result<Vec<_>>>()?;
    ground_truths.par_iter().try_for_each(|ground_truth| {
        let matchable = ball.dilate_bitmap(ground_truth, control)?;
        let mut matcher = IncrementalMatcher::new(ground_truth, &matchable, ball)?;
        for (prediction, totals) in predictions.iter().zip(&all_totals) {
            matcher.set_prediction(prediction, control)?;
            let mut totals = totals.lock().unwrap_or_else(PoisonError::into_inner);
            totals.pair_count += matcher.matched.count_ones();
            totals.matched_pixels.combine_words(&matcher.matched, |union, matched| union | matched);
            counter.add(1)?;
        }
        Ok(())
    })?;
    let counts = predictions.iter().zip(all_totals).map(|(prediction, totals)| {
        let totals = totals.into_inner().unwrap_or_else(PoisonError::into_inner);
        create_counts(prediction, totals.pair_count, totals.matched_pixels.count_ones())
    });
    Ok(counts.collect())
}

/// The minimum-cost maximum matching of one ground truth with a changing prediction.
///
/// The graph's vertices are the pixels of `ground_truth`, followed by those of `matchable`.
struct IncrementalMatcher<'a> {
    ball: &'a Ball<'a>,
    ground_truth: RankedBitmap<'a>,
    /// The pixels within `ball` of a ground-truth pixel.
    matchable: RankedBitmap<'a>,
    /// The matchable pixels of the current prediction.
    active: Bitmap,
    /// The active pixels that are matched.
    matched: Bitmap,
    assignment: DynamicAssignment,
}

impl<'a> IncrementalMatcher<'a> {
    fn new(ground_truth: &'a Bitmap, matchable: &'a Bitmap, ball: &'a Ball) -> Result<Self> {
        let ground_truth = RankedBitmap::new(ground_truth)?;
        let matchable = RankedBitmap::new(matchable)?;
        let assignment = DynamicAssignment::new(ground_truth.pixel_count + matchable.pixel_count)?;
        let active = Bitmap::new(ball.grid)?;
        let matched = Bitmap::new(ball.grid)?;
        Ok(Self { ball, ground_truth, matchable, active, matched, assignment })
    }

    /// Replaces the prediction, and updates `matched`.
    fn set_prediction(&mut self, prediction: &Bitmap, control: Control) -> Result<()> {
        let Self { ball, ground_truth, matchable, active, matched, assignment } = self;
        let get_vertex =
            |bit_index| ground_truth.pixel_count as u32 + matchable.get_rank(bit_index);
        let mut next_active = prediction.try_clone()?;
        next_active.combine_words(matchable.bitmap, |predicted, matchable| predicted & matchable);
        if next_active == *active {
            return Ok(());
        }

        let mut removed = active.try_clone()?;
        removed.combine_words(&next_active, |current, next| current & !next);
        // If more than a third is removed, repairing the matching is slower than rebuilding it.
        if 3 * removed.count_ones() > active.count_ones() {
            assignment.clear(ground_truth.pixel_count);
            active.words.fill(0);
        } else {
            for bit_index in removed.iter_ones() {
                assignment.remove_vertex(get_vertex(bit_index));
            }
        }
        let mut added = std::mem::replace(active, next_active);
        added.combine_words(active, |previous, current| current & !previous);
        let mut edges = Vec::new();
        for bit_index in added.iter_ones() {
            assignment.insert_vertex(get_vertex(bit_index), || {
                list_edges(ball, ground_truth, bit_index, &mut edges);
                control.check_cancellation()?;
                memory::copy_slice(&edges)
            })?;
        }
        drop(added);
        assignment.restore_optimality(control)?;

        matched.words.fill(0);
        for bit_index in active.iter_ones() {
            if assignment.is_matched(get_vertex(bit_index)) {
                matched.toggle_bit(bit_index);
            }
        }
        Ok(())
    }
}

/// Replaces `edges` with the edges from `center_bit` to the ground-truth pixels within `ball`. A
/// cost is the distance, rounded to hundredths of a pixel.
fn list_edges(
    ball: &Ball,
    ground_truth: &RankedBitmap,
    center_bit: usize,
    edges: &mut Vec<CostEdge>,
) {
    edges.clear();
    ball.for_each_word(center_bit, |word_index, bit_mask, chord, midpoint_bit| {
        let targets = iter_word_ones(word_index, ground_truth.bitmap.words[word_index] & bit_mask);
        edges.extend(targets.map(|bit_index| {
            let distance = ball.compute_distance(chord, bit_index.abs_diff(midpoint_bit));
            let cost = (100.0 * distance + 0.5) as u32;
            CostEdge { target: ground_truth.get_rank(bit_index), cost }
        }));
    });
}
