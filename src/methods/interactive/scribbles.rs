//! The user's seeds, run-length encoded so that they rasterize quickly at any resolution.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::ResolutionLevel;
use crate::grid::BoundingBox;
use crate::{Grid, Result, memory};

/// The value in a seed map of a pixel that no scribble covers.
pub(crate) const NO_SEED: u32 = u32::MAX;

/// Consecutive seed pixels of one label in one row of the image.
#[derive(Debug, Clone, Copy)]
struct SeedRun {
    start: [u32; 3],
    len: u32,
    label: u32,
}

impl SeedRun {
    fn to_bounding_box(self) -> BoundingBox {
        let [z, y, x] = self.start.map(|coordinate| coordinate as usize);
        BoundingBox([z..z + 1, y..y + 1, x..x + self.len as usize])
    }
}

/// The seeds on valid pixels. If several labels fall in one coarse pixel, it gets the highest.
#[derive(Debug, Clone, Default)]
pub(crate) struct Scribbles {
    runs: Vec<SeedRun>,
    /// Every pixel outside this box is a seed of label 0.
    pub object_box: Option<BoundingBox>,
}

impl Scribbles {
    /// Encodes the nonzero pixels of `seeds`, with their values as labels.
    pub(crate) fn new(grid: &Grid, seeds: &[u32]) -> Result<Self> {
        let strips = grid.par_strips(grid.rows_per_task().max(16));
        let runs_by_task =
            strips.map(|rows| encode_rows(grid, seeds, rows)).collect::<Result<Vec<_>>>()?;
        let mut runs = memory::with_capacity(runs_by_task.iter().map(Vec::len).sum())?;
        runs.extend(runs_by_task.into_iter().flatten());
        Ok(Self { runs, object_box: None })
    }

    /// Returns the distinct labels, in descending order of pixel count.
    pub(crate) fn list_labels_by_size(&self) -> Vec<u32> {
        let mut pixel_counts = FxHashMap::<u32, u32>::default();
        for run in &self.runs {
            *pixel_counts.entry(run.label).or_default() += run.len;
        }
        let mut labels: Vec<_> = pixel_counts.keys().copied().collect();
        labels.sort_unstable_by_key(|label| (Reverse(pixel_counts[label]), *label));
        labels
    }

    /// Replaces each label by its index in `label_order`, which must contain every label, and
    /// sorts the runs by label.
    pub(crate) fn relabel(mut self, label_order: &[u32]) -> Self {
        let label_indices: FxHashMap<_, _> = label_order.iter().copied().zip(0..).collect();
        for run in &mut self.runs {
            run.label = label_indices[&run.label];
        }
        self.runs.sort_unstable_by_key(|run| (run.label, run.start));
        self
    }

    /// Writes `label | flag` to each seed pixel of `labels`, which covers `level`.
    pub(crate) fn rasterize(&self, level: &ResolutionLevel, flag: u32, labels: &mut [u32]) {
        let grid = level.grid();
        if let Some(object_box) = &self.object_box {
            let BoundingBox([slices, rows, columns]) = level.project_box(object_box);
            grid.par_rows_mut(labels).with_min_len(8 * grid.rows_per_task()).for_each(
                |(row, row_labels)| {
                    let [z, y, _] = grid.unravel_index(grid.get_row_range(row).start);
                    let intersects_box = slices.contains(&z) && rows.contains(&y);
                    let left_end = if intersects_box { columns.start } else { columns.end };
                    row_labels[..left_end].fill(flag);
                    row_labels[columns.end..].fill(flag);
                },
            );
        }
        for run in &self.runs {
            let run_box = level.project_box(&run.to_bounding_box());
            if run_box.pixel_count() > 0 {
                let first_pixel = grid.ravel_index(run_box.origin());
                labels[first_pixel..][..run_box.pixel_count()].fill(run.label | flag);
            }
        }
    }

    /// Returns the label of each pixel of `level`, or [`NO_SEED`].
    pub(crate) fn to_seed_map(&self, level: &ResolutionLevel) -> Result<Vec<u32>> {
        let mut seeds = memory::allocate_filled(NO_SEED, level.grid().pixels())?;
        self.rasterize(level, 0, &mut seeds);
        Ok(seeds)
    }

    /// Returns the runs of `label`. The runs must be sorted, as [`Self::relabel`] leaves them.
    fn find_runs(&self, label: u32) -> &[SeedRun] {
        let find_start = |label: u32| self.runs.partition_point(|run| run.label < label);
        &self.runs[find_start(label)..find_start(label + 1)]
    }

    /// Returns the bounding box of the seeds of `label`, in full-resolution coordinates.
    pub(crate) fn compute_bounding_box(&self, label: u32) -> Option<BoundingBox> {
        let run_boxes = self.find_runs(label).iter().map(|run| run.to_bounding_box());
        run_boxes.reduce(|union, run_box| union.union(&run_box))
    }

    /// Returns up to 64 seed pixels of `label`, as indices into `level`, which must be uncropped.
    pub(crate) fn sample_pixels(
        &self,
        level: &ResolutionLevel,
        label: u32,
    ) -> impl Iterator<Item = usize> {
        let runs = self.find_runs(label);
        runs.iter().step_by(runs.len() / 64 + 1).map(
            |&SeedRun { start: [z, y, x], len, .. }| {
                let midpoint = [z, y, x + len / 2];
                let position = [0, 1, 2].map(|axis| (midpoint[axis] >> level.shift[axis]) as usize);
                level.grid().ravel_index(position)
            },
        )
    }
}

/// Run-length encodes the valid, nonzero pixels in `rows` of `seeds`.
fn encode_rows(grid: &Grid, seeds: &[u32], rows: Range<usize>) -> Result<Vec<SeedRun>> {
    const CHUNK_LEN: usize = 256;
    let mut runs = Vec::new();
    for row_pixels in rows.map(|row| grid.get_row_range(row)) {
        let chunk_starts = row_pixels.clone().step_by(CHUNK_LEN);
        for (chunk_start, chunk) in chunk_starts.zip(seeds[row_pixels].chunks(CHUNK_LEN)) {
            // Most chunks have no seed, and this branch-free test for that vectorizes.
            if chunk.iter().fold(0, |bits, seed| bits | seed) == 0 {
                continue;
            }
            memory::reserve(&mut runs, CHUNK_LEN)?;
            let mut labels = [0; CHUNK_LEN];
            for (i, &seed) in chunk.iter().enumerate() {
                labels[i] = if grid.is_valid(chunk_start + i) { seed } else { 0 };
            }
            let mut run_start = chunk_start;
            for run in labels.chunk_by(|a, b| a == b) {
                if run[0] != 0 {
                    let start = grid.unravel_index(run_start).map(|coordinate| coordinate as u32);
                    runs.push(SeedRun { start, len: run.len() as u32, label: run[0] });
                }
                run_start += run.len();
            }
        }
    }
    Ok(runs)
}
