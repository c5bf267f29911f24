//! Sparse contingency tables of predicted and ground-truth regions, and the scores derived from
//! them: segmentation covering, the Rand index and the variation of information.

use bytemuck::Zeroable;

use crate::error::{require, require_length};
use crate::numeric::radix_sort::radix_sort_by_key;
use crate::numeric::simd::vectorized;
use crate::regions::for_each_difference;
use crate::{Result, memory};

/// A cell of a contingency table: the intersection of a ground-truth and a predicted region.
///
/// ```
/// # use partita::evaluate::{Overlap, overlaps};
/// assert_eq!(overlaps(&[4, 4], &[9, 9])?, [Overlap { ground_truth: 9, predicted: 4, pixels: 2 }]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Zeroable)]
pub struct Overlap {
    /// The ground-truth label.
    pub ground_truth: u32,
    /// The predicted label.
    pub predicted: u32,
    /// The number of pixels that have both labels.
    pub pixels: u32,
}

/// The region scores of one partition, each averaged over the ground truths.
///
/// ```
/// # use partita::{Control, Grid, evaluate::{Candidate, RegionScores, score}};
/// # let grid = Grid::new(&[8, 8])?;
/// # let ground_truth: Vec<u32> = (0..64).map(|i| i % 8 / 4).collect();
/// // `ground_truth` splits an 8 by 8 `grid` into left and right.
/// let one_region = Candidate::Labels(&[&[0; 64]]);
/// let scores = score(&grid, one_region, &[&ground_truth], 0.0, Control::NONE)?;
/// let RegionScores { covering, variation, .. } = scores.regions[0];
/// assert_eq!(covering, 0.5);
/// assert_eq!(variation, 1.0);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RegionScores {
    /// The area-weighted mean of each ground-truth region's maximum IoU with a predicted region.
    pub covering: f64,
    /// The area-weighted mean of each predicted region's maximum IoU, over all ground truths.
    pub reverse_covering: f64,
    /// The fraction of pixel pairs on which the prediction and the ground truth agree.
    pub rand_index: f64,
    /// The variation of information, in bits.
    pub variation: f64,
}

/// Returns the nonzero cells of the contingency table, sorted by ground-truth and predicted label.
///
/// ```
/// # use partita::evaluate::overlaps;
/// let cells = overlaps(&[1, 1, 1, 2], &[1, 1, 2, 2])?;
/// assert!(cells.iter().map(|cell| cell.pixels).eq([2, 1, 1]));
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `labels` and `truth` differ in length, or an allocation fails.
pub fn overlaps(labels: &[u32], truth: &[u32]) -> Result<Vec<Overlap>> {
    require_length("labels", labels.len(), truth.len())?;
    let pixel_count = truth.len();
    let actual = format_args!("length {pixel_count}");
    require(u32::try_from(pixel_count).is_ok(), "truth", actual, "of length less than 2^32")?;
    let mut cells = Vec::new();
    intersect_runs(&encode_runs(labels)?, &encode_runs(truth)?, &mut cells)?;
    let get_sort_key =
        |cell: &Overlap| u64::from(cell.ground_truth) << 32 | u64::from(cell.predicted);
    radix_sort_by_key(&mut cells, &mut Vec::new(), get_sort_key)?;
    cells.dedup_by(|cell, previous| {
        let is_duplicate =
            (cell.ground_truth, cell.predicted) == (previous.ground_truth, previous.predicted);
        // A branch-free update.
        previous.pixels += u32::from(is_duplicate) * cell.pixels;
        is_duplicate
    });
    Ok(cells)
}

/// A run of equal labels in raster order. It starts at the end of the previous run.
#[derive(Debug, Clone, Copy)]
struct LabelRun {
    label: u32,
    end: u32,
}

/// Returns the run-length encoding of `labels`.
fn encode_runs(labels: &[u32]) -> Result<Vec<LabelRun>> {
    const CHUNK_LEN: usize = 1 << 12;
    let Some((&last_label, leading_labels)) = labels.split_last() else { return Ok(Vec::new()) };
    let mut runs = Vec::new();
    for (start, chunk) in (0..).step_by(CHUNK_LEN).zip(leading_labels.chunks(CHUNK_LEN)) {
        memory::reserve(&mut runs, chunk.len() + 1)?;
        vectorized!(for_each_difference(chunk, &labels[start + 1..], |x, label, _| {
            runs.push(LabelRun { label, end: (start + x + 1) as u32 });
        }));
    }
    runs.push(LabelRun { label: last_label, end: labels.len() as u32 });
    Ok(runs)
}

/// Returns the runs of `labels`, relabeled in ascending order with consecutive region indices from
/// `first_index`, and the number of regions.
fn encode_relabeled_runs(labels: &[u32], first_index: usize) -> Result<(Vec<LabelRun>, usize)> {
    let mut runs = encode_runs(labels)?;
    let mut labels_and_indices =
        memory::collect(runs.iter().enumerate().map(|(index, run)| [run.label, index as u32]))?;
    radix_sort_by_key(&mut labels_and_indices, &mut Vec::new(), |&[label, _]| label.into())?;
    let mut region_count = 0;
    for region_runs in labels_and_indices.chunk_by(|left, right| left[0] == right[0]) {
        for &[_, run_index] in region_runs {
            runs[run_index as usize].label = (first_index + region_count) as u32;
        }
        region_count += 1;
    }
    Ok((runs, region_count))
}

/// Appends a cell for each intersection of a predicted run and a ground-truth run.
fn intersect_runs(
    predicted_runs: &[LabelRun],
    ground_truth_runs: &[LabelRun],
    cells: &mut Vec<Overlap>,
) -> Result<()> {
    memory::reserve(cells, predicted_runs.len() + ground_truth_runs.len())?;
    let mut predicted_index = 0;
    let mut ground_truth_index = 0;
    let mut start = 0;
    while let Some(predicted) = predicted_runs.get(predicted_index)
        && let Some(ground_truth) = ground_truth_runs.get(ground_truth_index)
    {
        let end = predicted.end.min(ground_truth.end);
        cells.push(Overlap {
            ground_truth: ground_truth.label,
            predicted: predicted.label,
            pixels: end - start,
        });
        // A branch-free merge step: it advances past each run that ends here.
        predicted_index += usize::from(predicted.end == end);
        ground_truth_index += usize::from(ground_truth.end == end);
        start = end;
    }
    Ok(())
}

/// The regions of all ground truths of an image, indexed in one sequence.
pub(super) struct GroundTruthRegions {
    /// The runs of each ground truth, labeled by region index.
    runs: Vec<Vec<LabelRun>>,
    sizes: Vec<u32>,
    pixel_count: f64,
    /// Each region's maximum IoU over all tables that have been scored.
    best_ious: Vec<f64>,
}

impl GroundTruthRegions {
    pub(super) fn new(ground_truths: &[&[u32]]) -> Result<Self> {
        let mut runs = Vec::new();
        let mut sizes = Vec::new();
        for labels in ground_truths {
            let (label_runs, region_count) = encode_relabeled_runs(labels, sizes.len())?;
            memory::reserve(&mut sizes, region_count)?;
            sizes.resize(sizes.len() + region_count, 0);
            let mut start = 0;
            for run in &label_runs {
                sizes[run.label as usize] += run.end - start;
                start = run.end;
            }
            runs.push(label_runs);
        }
        let best_ious = memory::allocate_zeroed(sizes.len())?;
        Ok(Self { runs, sizes, pixel_count: ground_truths[0].len() as f64, best_ious })
    }

    /// Computes the scores of `table`, and updates each region's best IoU.
    pub(super) fn score_table(&mut self, table: &ContingencyTable) -> Result<RegionScores> {
        let mut ground_truth_ious = memory::allocate_zeroed::<f64>(self.sizes.len())?;
        let mut predicted_ious = memory::allocate_zeroed::<f64>(table.sizes.len())?;
        // Summing by cell gives identical partitions a Rand index of exactly 1, and a variation of
        // information of exactly 0.
        let mut disagreeing_pairs = 0.0;
        let mut variation_sum = 0.0;
        for cell in &table.cells {
            let ground_truth = cell.ground_truth as usize;
            let predicted = cell.predicted as usize;
            let intersection = f64::from(cell.pixels);
            let ground_truth_size = f64::from(self.sizes[ground_truth]);
            let predicted_size = f64::from(table.sizes[predicted]);
            let size_sum = ground_truth_size + predicted_size;
            let size_product = ground_truth_size * predicted_size;
            let iou = intersection / (size_sum - intersection);
            ground_truth_ious[ground_truth] = ground_truth_ious[ground_truth].max(iou);
            predicted_ious[predicted] = predicted_ious[predicted].max(iou);
            disagreeing_pairs += intersection * (size_sum - 2.0 * intersection);
            variation_sum += intersection * (size_product / (intersection * intersection)).log2();
        }
        for (best_iou, &iou) in self.best_ious.iter_mut().zip(&ground_truth_ious) {
            *best_iou = best_iou.max(iou);
        }
        let total_pixels = self.runs.len() as f64 * self.pixel_count;
        let total_pairs = (total_pixels * (self.pixel_count - 1.0)).max(1.0);
        Ok(RegionScores {
            covering: sum_weighted_by_size(&ground_truth_ious, &self.sizes) / total_pixels,
            reverse_covering: sum_weighted_by_size(&predicted_ious, &table.sizes)
                / self.pixel_count,
            rand_index: 1.0 - disagreeing_pairs / total_pairs,
            variation: variation_sum / total_pixels,
        })
    }

    /// Returns each region's maximum IoU in `table`.
    pub(super) fn compute_max_ious(&self, table: &ContingencyTable) -> Result<Vec<f64>> {
        let mut max_ious = memory::allocate_zeroed::<f64>(self.sizes.len())?;
        for cell in &table.cells {
            let ground_truth = cell.ground_truth as usize;
            let intersection = f64::from(cell.pixels);
            let size_sum = f64::from(self.sizes[ground_truth])
                + f64::from(table.sizes[cell.predicted as usize]);
            let iou = intersection / (size_sum - intersection);
            max_ious[ground_truth] = max_ious[ground_truth].max(iou);
        }
        Ok(max_ious)
    }

    /// Returns the covering with each region's best IoU over all tables that have been scored.
    pub(super) fn compute_best_covering(&self) -> f64 {
        let total_pixels = self.runs.len() as f64 * self.pixel_count;
        sum_weighted_by_size(&self.best_ious, &self.sizes) / total_pixels
    }
}

fn sum_weighted_by_size(values: &[f64], sizes: &[u32]) -> f64 {
    values.iter().zip(sizes).map(|(value, &size)| value * f64::from(size)).sum()
}

/// The sparse contingency table of one predicted partition and all ground truths.
pub(super) struct ContingencyTable {
    /// The nonzero cells, with region indices for labels, grouped by ground-truth region.
    cells: Vec<Overlap>,
    /// The size of each predicted region.
    sizes: Vec<u32>,
    /// The caller's label of each predicted region.
    labels: Vec<u32>,
}

impl ContingencyTable {
    pub(super) fn new(labels: &[u32], ground_truths: &GroundTruthRegions) -> Result<Self> {
        let (runs, region_count) = encode_relabeled_runs(labels, 0)?;
        let mut table = Self {
            cells: Vec::new(),
            sizes: memory::allocate_zeroed(region_count)?,
            labels: memory::allocate_zeroed(region_count)?,
        };
        let mut start = 0;
        for run in &runs {
            table.labels[run.label as usize] = labels[start as usize];
            table.sizes[run.label as usize] += run.end - start;
            start = run.end;
        }
        for ground_truth_runs in &ground_truths.runs {
            intersect_runs(&runs, ground_truth_runs, &mut table.cells)?;
        }
        radix_sort_by_key(&mut table.cells, &mut Vec::new(), |cell| cell.ground_truth.into())?;
        table.sum_duplicate_cells()?;
        Ok(table)
    }

    /// Merges the predicted regions that `map_label` maps to the same label, without reading any
    /// pixel. `scratch` has an element for each label, and is all zeros before and after the call.
    pub(super) fn merge_regions(
        &mut self,
        mut map_label: impl FnMut(u32) -> u32,
        scratch: &mut [u32],
    ) -> Result<()> {
        let mut new_indices = memory::with_capacity(self.labels.len())?;
        let mut region_count = 0;
        for old_index in 0..self.labels.len() {
            let label = map_label(self.labels[old_index]);
            let size = std::mem::take(&mut self.sizes[old_index]);
            // `scratch` holds 1 plus the new index of each label that has occurred.
            if scratch[label as usize] == 0 {
                self.labels[region_count] = label;
                region_count += 1;
                scratch[label as usize] = region_count as u32;
            }
            let new_index = scratch[label as usize] - 1;
            new_indices.push(new_index);
            self.sizes[new_index as usize] += size;
        }
        self.labels.truncate(region_count);
        self.sizes.truncate(region_count);
        self.labels.iter().for_each(|&label| scratch[label as usize] = 0);
        self.cells
            .iter_mut()
            .for_each(|cell| cell.predicted = new_indices[cell.predicted as usize]);
        self.sum_duplicate_cells()
    }

    /// Replaces the cells of the same two regions with their sum.
    fn sum_duplicate_cells(&mut self) -> Result<()> {
        // For each predicted region, the index of its most recent output cell.
        let mut last_cell_indices = memory::allocate_filled(usize::MAX, self.sizes.len())?;
        let mut unique_count = 0;
        for index in 0..self.cells.len() {
            let cell = self.cells[index];
            if let Some(previous) = self.cells.get_mut(last_cell_indices[cell.predicted as usize])
                && previous.ground_truth == cell.ground_truth
            {
                previous.pixels += cell.pixels;
            } else {
                self.cells[unique_count] = cell;
                last_cell_indices[cell.predicted as usize] = unique_count;
                unique_count += 1;
            }
        }
        self.cells.truncate(unique_count);
        Ok(())
    }
}
