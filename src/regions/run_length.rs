//! Run-length encoding of a label image along its rows.
//!
//! On runs, the cost of measuring and tracing scales with the boundary length, not the area.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::label_view::{Ids, with_ids};
use super::{Label, LabelView, Labels};
use crate::error::require;
use crate::image::PreparedImage;
use crate::{Control, DataRange, Error, Grid, ImageView, Result, memory};

/// Consecutive pixels of one row with the same label.
#[derive(Debug, Clone, Copy)]
pub(super) struct LabelRun {
    /// The exclusive end column. The run starts at the end of the previous run.
    pub end: u32,
    /// The region index, from 1 in ascending order of label. Nodata is 0.
    pub region: u32,
    /// The index of the region in [`RunStrip::regions`].
    pub local_index: u32,
}

/// The rows of one parallel task, which are independent of the thread count.
pub(super) struct RunStrip {
    pub rows: Range<usize>,
    /// 0 for nodata, then the regions that occur in the strip, in raster order.
    pub regions: Vec<u32>,
}

/// A run-length encoded label image.
pub(super) struct RunLengthLabels<'a> {
    ids: Ids<'a>,
    pub grid: Grid,
    /// The label of each region, starting with region 1.
    pub labels: Vec<i128>,
    pub strips: Vec<RunStrip>,
    /// The runs in raster order. They cover every pixel.
    pub runs: Vec<LabelRun>,
    /// The index of the first run of each row, followed by the number of runs.
    row_starts: Vec<u32>,
}

impl<'a> RunLengthLabels<'a> {
    /// Encodes `view`. Pixels that are nodata in `image` are treated as label 0.
    pub(super) fn new(
        view: &LabelView<'a>,
        image: Option<&ImageView>,
        control: Control,
    ) -> Result<Self> {
        let ids = view.ids;
        let grid = mask_image_nodata(&view.grid, image, control)?;
        let rows_per_strip = 4 * grid.rows_per_task();
        let counter = control.create_counter(grid.row_count().div_ceil(rows_per_strip));
        let scans = grid.par_strips(rows_per_strip).map(|rows| {
            counter.add(1)?;
            with_ids!(ids, ids => StripScan::new(ids, &grid, rows))
        });
        let mut scans = scans.collect::<Result<Vec<_>>>()?;

        let mut labels = memory::with_capacity(scans.iter().map(|scan| scan.labels.len()).sum())?;
        labels.extend(scans.iter().flat_map(|scan| &scan.labels[1..]));
        labels.par_sort_unstable();
        labels.dedup();
        let strips = scans.par_iter_mut().map(|scan| {
            control.check_cancellation()?;
            scan.assign_regions(&labels)
        });
        let strips = strips.collect::<Result<Vec<_>>>()?;

        let mut runs = memory::with_capacity(scans.iter().map(|scan| scan.runs.len()).sum())?;
        let mut row_starts = memory::with_capacity(grid.row_count() + 1)?;
        row_starts.push(0);
        for scan in scans {
            control.check_cancellation()?;
            row_starts.extend(scan.row_ends.iter().map(|end| runs.len() as u32 + end));
            runs.extend(scan.runs);
        }
        Ok(Self { ids, grid, labels, strips, runs, row_starts })
    }

    /// Encodes `view`, and fails unless it is 2-D.
    pub(super) fn from_2d(view: &LabelView<'a>, control: Control) -> Result<Self> {
        let shape = view.grid.shape();
        let expected = "2-D (pass one slice at a time)";
        require(shape.len() == 2, "labels", format_args!("shape {shape:?}"), expected)?;
        Self::new(view, None, control)
    }

    /// Returns the indices of the runs of `row`.
    #[inline]
    fn run_indices(&self, row: usize) -> Range<usize> {
        self.row_starts[row] as usize..self.row_starts[row + 1] as usize
    }

    /// Returns the runs of `row`, each with its range of columns.
    #[inline]
    pub(super) fn iter_row(&self, row: usize) -> impl Iterator<Item = (Range<u32>, LabelRun)> {
        self.runs[self.run_indices(row)].iter().scan(0, |next_start, &run| {
            let start = std::mem::replace(next_start, run.end);
            Some((start..run.end, run))
        })
    }

    /// Calls `visit` with each range of columns in which a run of `rows[0]` overlaps a run of
    /// `rows[1]`, and with the indices of those two runs.
    #[inline]
    pub(super) fn for_each_overlap(
        &self,
        rows: [usize; 2],
        mut visit: impl FnMut(Range<u32>, [usize; 2]),
    ) {
        let [mut upper_run, mut lower_run] = rows.map(|row| self.row_starts[row] as usize);
        let mut start = 0;
        while start < self.grid.width() as u32 {
            let upper_end = self.runs[upper_run].end;
            let lower_end = self.runs[lower_run].end;
            let end = upper_end.min(lower_end);
            visit(start..end, [upper_run, lower_run]);
            // Advances past the runs that end here, without branches.
            upper_run += usize::from(upper_end == end);
            lower_run += usize::from(lower_end == end);
            start = end;
        }
    }

    /// Like [`Self::for_each_overlap`], for the rows above and below the horizontal grid line `y`
    /// of a 2-D image. A run outside the image is `None`.
    #[inline]
    pub(super) fn for_each_overlap_at_line(
        &self,
        y: usize,
        mut visit: impl FnMut(Range<u32>, [Option<usize>; 2]),
    ) {
        let last_row = self.grid.row_count() - 1;
        let rows = [y.saturating_sub(1), y.min(last_row)];
        self.for_each_overlap(rows, |columns, [upper_run, lower_run]| {
            visit(columns, [(y > 0).then_some(upper_run), (y <= last_row).then_some(lower_run)]);
        });
    }

    /// Sets each flag to 1 if the pixel of `row` has a valid neighbor with the same label in
    /// `neighbor_row`, and otherwise to 0.
    pub(super) fn flag_equal_labels(&self, row: usize, neighbor_row: usize, flags: &mut [u8]) {
        let pixels = self.grid.get_row_range(row);
        let neighbors = self.grid.get_row_range(neighbor_row);
        with_ids!(self.ids, ids => {
            let pairs = flags.iter_mut().zip(&ids[pixels]).zip(&ids[neighbors.clone()]);
            for ((flag, label), neighbor_label) in pairs {
                *flag = u8::from(label == neighbor_label);
            }
        });
        if let Some(mask) = self.grid.mask() {
            for (flag, &is_valid) in flags.iter_mut().zip(&mask[neighbors]) {
                *flag &= u8::from(is_valid);
            }
        }
    }

    /// Decodes the runs to ids in raster order. Also returns the region index of each id.
    pub(super) fn to_labels(&self, control: Control) -> Result<(Labels, Vec<u32>)> {
        let mut id_of_region = memory::allocate_zeroed::<u32>(self.labels.len() + 1)?;
        let mut region_of_id = memory::with_capacity(id_of_region.len())?;
        region_of_id.push(0);
        for &region in self.strips.iter().flat_map(|strip| &strip.regions[1..]) {
            if id_of_region[region as usize] == 0 {
                id_of_region[region as usize] = region_of_id.len() as u32;
                region_of_id.push(region);
            }
        }
        let mut ids = memory::allocate_zeroed(self.grid.pixels())?;
        self.grid.par_rows_mut(&mut ids).try_for_each(|(row, row_ids)| {
            for (columns, run) in self.iter_row(row) {
                let id = id_of_region[run.region as usize];
                row_ids[columns.start as usize..columns.end as usize].fill(id);
            }
            control.check_cancellation()
        })?;
        let mut grid = self.grid.clone();
        if self.runs.iter().any(|run| run.region == 0) {
            grid = grid.with_mask(memory::collect(ids.iter().map(|&id| id != 0))?)?;
        }
        Ok((Labels { grid, ids, count: self.labels.len() }, region_of_id))
    }
}

/// Returns `grid` with the nodata pixels of `image` masked as well.
fn mask_image_nodata(grid: &Grid, image: Option<&ImageView>, control: Control) -> Result<Grid> {
    let Some(image) = image else { return Ok(grid.clone()) };
    let label_shape = grid.shape();
    let image_shape = image.grid().shape();
    require(
        label_shape == image_shape,
        "labels",
        format_args!("shape {label_shape:?}"),
        format_args!("of the image's shape {image_shape:?}"),
    )?;
    let source = PreparedImage::new(&image.clone().with_range(DataRange::Unscaled)?, control)?;
    match (grid.mask(), source.grid().mask()) {
        (_, None) => Ok(grid.clone()),
        (None, _) => Ok(source.grid().clone()),
        (Some(label_mask), Some(image_mask)) => {
            let flag_pairs = label_mask.iter().zip(image_mask);
            let mask = memory::collect(flag_pairs.map(|(first, second)| first & second))?;
            grid.clone().with_mask(mask)
        }
    }
}

/// The runs of one strip, before their global region indices are assigned.
struct StripScan {
    rows: Range<usize>,
    runs: Vec<LabelRun>,
    row_ends: Vec<u32>,
    /// The label of each local index.
    labels: Vec<i128>,
}

impl StripScan {
    fn new<T: Label>(ids: &[T], grid: &Grid, rows: Range<usize>) -> Result<Self> {
        let row_ends = memory::with_capacity(rows.len())?;
        let mut scan = Self { rows: rows.clone(), runs: Vec::new(), row_ends, labels: vec![0] };
        let mut index_of_label = FxHashMap::from_iter([(0u64, 0u32)]);
        let mut end_flags = memory::allocate_zeroed(grid.width().next_multiple_of(8))?;
        for row in rows {
            let row_ids = &ids[grid.get_row_range(row)];
            let row_mask = grid.mask().map(|mask| &mask[grid.get_row_range(row)]);
            let run_count = flag_run_ends(row_ids, row_mask, &mut end_flags);
            memory::reserve(&mut scan.runs, run_count)?;
            memory::reserve(&mut scan.labels, run_count)?;
            let bytes = 16 * run_count;
            index_of_label.try_reserve(run_count).map_err(|_| Error::OutOfMemory { bytes })?;
            // Reads eight flags as one word, to skip the interior of long runs.
            for (word_index, word_bytes) in end_flags.as_chunks().0.iter().enumerate() {
                let mut end_bits = u64::from_le_bytes(*word_bytes);
                while end_bits != 0 {
                    let x = 8 * word_index + end_bits.trailing_zeros() as usize / 8;
                    end_bits &= end_bits - 1;
                    let is_valid = row_mask.is_none_or(|mask| mask[x]);
                    let label = if is_valid { row_ids[x].into() } else { 0 };
                    let local_index = *index_of_label.entry(label as u64).or_insert_with(|| {
                        scan.labels.push(label);
                        scan.labels.len() as u32 - 1
                    });
                    scan.runs.push(LabelRun { end: x as u32 + 1, region: 0, local_index });
                }
            }
            scan.row_ends.push(scan.runs.len() as u32);
        }
        Ok(scan)
    }

    /// Sets the region of each run to the 1-based index of its label in `sorted_labels`.
    fn assign_regions(&mut self, sorted_labels: &[i128]) -> Result<RunStrip> {
        let find_region = |label: &i128| {
            // Labels are usually consecutive, which makes the binary search unnecessary.
            let predicted_index = (label - sorted_labels.first().unwrap_or(&0)) as usize;
            let index = if sorted_labels.get(predicted_index) == Some(label) {
                Ok(predicted_index)
            } else {
                sorted_labels.binary_search(label)
            };
            index.map_or(0, |index| index as u32 + 1)
        };
        let regions = memory::collect(self.labels.iter().map(find_region))?;
        self.runs.iter_mut().for_each(|run| run.region = regions[run.local_index as usize]);
        Ok(RunStrip { rows: self.rows.clone(), regions })
    }
}

/// Sets the flag of the last pixel of each run to 1, and returns the number of runs.
///
/// Consecutive nodata pixels may form several runs.
fn flag_run_ends<T: Label>(ids: &[T], mask: Option<&[bool]>, flags: &mut [u8]) -> usize {
    for ((flag, label), next_label) in flags.iter_mut().zip(ids).zip(&ids[1..]) {
        *flag = u8::from(label != next_label);
    }
    if let Some(mask) = mask {
        for ((flag, is_valid), is_next_valid) in flags.iter_mut().zip(mask).zip(&mask[1..]) {
            *flag |= u8::from(is_valid != is_next_valid);
        }
    }
    flags[ids.len() - 1] = 1;
    flags.iter().map(|&flag| u32::from(flag)).sum::<u32>() as usize
}
