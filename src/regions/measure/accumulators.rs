//! Accumulators of each region's shape and intensity statistics, computed on strips in parallel.

use rayon::prelude::*;

use super::moments::BandMoments;
use crate::image::with_samples;
use crate::regions::run_length::{RunLengthLabels, RunStrip};
use crate::{Control, ImageView, Result, Sample, memory};

/// The number of strips for each thread whose accumulators are in memory at the same time.
const BATCH_STRIPS_PER_THREAD: usize = 8;

/// The integer shape statistics of a region. Arrays are indexed by z, y and x.
#[derive(Debug, Clone, Copy)]
pub(in crate::regions) struct ShapeAccumulator {
    pub pixel_count: u32,
    /// The inclusive start of the bounding box.
    pub start: [u32; 3],
    /// The exclusive end of the bounding box.
    pub stop: [u32; 3],
    pub coordinate_sums: [u64; 3],
    /// The number of pixels whose predecessor along the axis is in the region. Every other pixel
    /// adds two faces to the perimeter.
    pub interior_faces: [u32; 3],
}

impl ShapeAccumulator {
    const EMPTY: Self = Self {
        pixel_count: 0,
        start: [u32::MAX; 3],
        stop: [0; 3],
        coordinate_sums: [0; 3],
        interior_faces: [0; 3],
    };

    /// Describes a run of `len` pixels, given its numbers of interior faces along z and y.
    #[inline(always)]
    fn from_run(start: [u32; 3], len: u32, [z_faces, y_faces]: [u32; 2]) -> Self {
        let mut coordinate_sums = start.map(|coordinate| u64::from(coordinate) * u64::from(len));
        coordinate_sums[2] += u64::from(len) * u64::from(len - 1) / 2;
        let stop = [start[0] + 1, start[1] + 1, start[2] + len];
        let interior_faces = [z_faces, y_faces, len - 1];
        Self { pixel_count: len, start, stop, coordinate_sums, interior_faces }
    }

    #[inline(always)]
    fn add_shape(&mut self, other: &Self) {
        self.pixel_count += other.pixel_count;
        for axis in 0..3 {
            self.start[axis] = self.start[axis].min(other.start[axis]);
            self.stop[axis] = self.stop[axis].max(other.stop[axis]);
            self.coordinate_sums[axis] += other.coordinate_sums[axis];
            self.interior_faces[axis] += other.interior_faces[axis];
        }
    }
}

/// The accumulators of all regions, indexed by region, or within a strip by local index.
///
/// Entry 0 is nodata, and its values are unspecified.
pub(in crate::regions) struct RegionAccumulators {
    pub shapes: Vec<ShapeAccumulator>,
    pub band_count: usize,
    /// `band_count` entries for each region.
    moments: Vec<BandMoments>,
}

impl RegionAccumulators {
    pub(in crate::regions) fn new(
        encoded: &RunLengthLabels,
        image: Option<&ImageView>,
        control: Control,
    ) -> Result<Self> {
        let mut totals = Self::with_empty_regions(encoded.labels.len() + 1, image)?;
        let counter = control.create_counter(encoded.strips.len());
        // Batches limit the memory. Strips are merged in order, so the batch size has no effect on
        // the result.
        for batch in encoded.strips.chunks(BATCH_STRIPS_PER_THREAD * rayon::current_num_threads()) {
            let subtotals = batch.par_iter().map(|strip| {
                counter.add(1)?;
                Self::from_strip(encoded, strip, image)
            });
            let subtotals = subtotals.collect::<Result<Vec<_>>>()?;
            for (strip, subtotal) in batch.iter().zip(subtotals) {
                totals.merge_strip(&subtotal, &strip.regions);
            }
        }
        Ok(totals)
    }

    pub(in crate::regions) fn pixel_count(&self, region: usize) -> f64 {
        self.shapes[region].pixel_count.into()
    }

    pub(in crate::regions) fn band_moments(&self, region: usize) -> &[BandMoments] {
        &self.moments[region * self.band_count..][..self.band_count]
    }

    fn with_empty_regions(region_count: usize, image: Option<&ImageView>) -> Result<Self> {
        let band_count = image.map_or(0, |image| image.band_count);
        let moments = memory::allocate_filled(
            BandMoments::new(0.0),
            region_count.saturating_mul(band_count),
        )?;
        let shapes = memory::allocate_filled(ShapeAccumulator::EMPTY, region_count)?;
        Ok(Self { shapes, band_count, moments })
    }

    fn from_strip(
        encoded: &RunLengthLabels,
        strip: &RunStrip,
        image: Option<&ImageView>,
    ) -> Result<Self> {
        let mut subtotal = Self::with_empty_regions(strip.regions.len(), image)?;
        subtotal.accumulate_shapes(encoded, strip)?;
        if let Some(image) = image {
            with_samples!(image.samples, samples => {
                subtotal.accumulate_samples(encoded, strip, image, samples)
            });
        }
        Ok(subtotal)
    }

    fn accumulate_shapes(&mut self, encoded: &RunLengthLabels, strip: &RunStrip) -> Result<()> {
        let [_, height, width] = encoded.grid.dims();
        let mut z_flags = memory::allocate_zeroed::<u8>(width)?;
        let mut y_flags = memory::allocate_zeroed::<u8>(width)?;
        // Prefix sums over the columns: of `z_flags` in the high half, of `y_flags` in the low
        // half.
        let mut prefix_sums = memory::allocate_zeroed::<u64>(width + 1)?;
        for row in strip.rows.clone() {
            let z = row / height;
            let y = row % height;
            for (flags, coordinate, row_stride) in [(&mut z_flags, z, height), (&mut y_flags, y, 1)]
            {
                if coordinate > 0 {
                    encoded.flag_equal_labels(row, row - row_stride, flags);
                } else {
                    flags.fill(0);
                }
            }
            let mut running_sum = 0;
            let entries = prefix_sums[1..].iter_mut().zip(&z_flags).zip(&y_flags);
            for ((prefix_sum, &z_flag), &y_flag) in entries {
                running_sum += u64::from(z_flag) << 32 | u64::from(y_flag);
                *prefix_sum = running_sum;
            }
            for (columns, run) in encoded.iter_row(row) {
                let packed_faces =
                    prefix_sums[columns.end as usize] - prefix_sums[columns.start as usize];
                let interior_faces = [(packed_faces >> 32) as u32, packed_faces as u32];
                let start = [z as u32, y as u32, columns.start];
                let len = columns.end - columns.start;
                let shape = ShapeAccumulator::from_run(start, len, interior_faces);
                self.shapes[run.local_index as usize].add_shape(&shape);
            }
        }
        Ok(())
    }

    /// Accumulates and centers the moments. The shapes must already hold the pixel counts.
    fn accumulate_samples<T: Sample>(
        &mut self,
        encoded: &RunLengthLabels,
        strip: &RunStrip,
        image: &ImageView,
        samples: &[T],
    ) {
        let pixel_stride = image.strides[2];
        let band_stride = image.band_stride;
        // Local indices are numbered in order of first occurrence.
        let mut next_unseen_index = 1;
        for row in strip.rows.clone() {
            let row_samples = image.get_band_row(samples, 0, encoded.grid.get_row_range(row).start);
            for (columns, run) in encoded.iter_row(row).filter(|(_, run)| run.region != 0) {
                let run_samples = &row_samples[columns.start as usize * pixel_stride..];
                let first_entry = run.local_index as usize * self.band_count;
                let bands = &mut self.moments[first_entry..][..self.band_count];
                if run.local_index == next_unseen_index {
                    next_unseen_index += 1;
                    for (band, moments) in bands.iter_mut().enumerate() {
                        *moments = BandMoments::new(run_samples[band * band_stride].to_f64());
                    }
                }
                BandMoments::add_run(
                    bands,
                    run_samples,
                    columns.len(),
                    [pixel_stride, band_stride],
                );
            }
        }
        for (bands, shape) in self.moments.chunks_mut(self.band_count).zip(&self.shapes) {
            bands.iter_mut().for_each(|moments| moments.center_squares(shape.pixel_count.into()));
        }
    }

    /// Adds the accumulators of a strip. `regions` maps its local indices to regions.
    fn merge_strip(&mut self, subtotal: &Self, regions: &[u32]) {
        for (local_index, &region) in regions.iter().enumerate().skip(1) {
            let region = region as usize;
            let pixel_count = self.pixel_count(region);
            let bands = self.moments[region * self.band_count..].iter_mut();
            for (moments, strip_moments) in bands.zip(subtotal.band_moments(local_index)) {
                moments.merge_moments(
                    pixel_count,
                    strip_moments,
                    subtotal.pixel_count(local_index),
                );
            }
            self.shapes[region].add_shape(&subtotal.shapes[local_index]);
        }
    }
}
