//! Gradient magnitudes at several scales. The coarse scales are computed on downsampled grids.

use crate::features::Alignment;
use crate::image::Planes;
use crate::{Connectivity, Control, Grid, Result, memory};

/// A downsampled grid.
struct ResolutionLevel {
    grid: Grid,
    /// The pixel size along its finest axis, in pixels of the image.
    pixel_size: f32,
}

impl ResolutionLevel {
    /// Creates a level with pixels of about `target_size`. Coarser axes are not downsampled.
    fn new(planes: &Planes, target_size: f32) -> Result<Self> {
        let dims = planes.grid.dims();
        let spacing = planes.grid.spacing();
        let extents = [0, 1, 2].map(|axis| dims[axis] as f32 * spacing[axis]);
        let level_dims =
            [0, 1, 2].map(|axis| dims[axis].min((extents[axis] / target_size).ceil() as usize));
        let axes = 3 - planes.grid.ndim()..3;
        let pixel_sizes = axes.map(|axis| extents[axis] / level_dims[axis] as f32);
        let pixel_size = pixel_sizes.fold(f32::INFINITY, f32::min);
        Ok(Self { grid: planes.create_resized_grid(level_dims, Alignment::default())?, pixel_size })
    }
}

/// An image's grid at half and at quarter resolution.
pub(super) struct GridPyramid {
    half: ResolutionLevel,
    quarter: ResolutionLevel,
}

impl GridPyramid {
    pub(super) fn new(planes: &Planes) -> Result<Self> {
        let half = ResolutionLevel::new(planes, 2.0)?;
        let quarter = ResolutionLevel::new(planes, 4.0)?;
        Ok(Self { half, quarter })
    }

    pub(super) fn downsample_to_half(&self, planes: &Planes, control: Control) -> Result<Planes> {
        resample_centered(planes, &self.half.grid, control)
    }

    /// Applies a Gaussian filter with a large `sigma` at quarter resolution, and upsamples it.
    pub(super) fn apply_wide_gaussian(
        &self,
        planes: Planes,
        sigma: f32,
        control: Control,
    ) -> Result<Planes> {
        let downsampled =
            resample_centered(&planes, &self.quarter.grid, control.for_stage(0.0, 0.4))?;
        let blurred =
            downsampled.smoothed(sigma / self.quarter.pixel_size, control.for_stage(0.4, 0.6))?;
        let Planes { grid, bands } = planes;
        drop(bands);
        resample_centered(&blurred, &grid, control.for_stage(0.6, 1.0))
    }

    /// Returns the level, the Gaussian's standard deviation and the weight of each scale.
    fn list_scales(&self) -> [(&ResolutionLevel, f32, f32); 3] {
        [(&self.half, 2.0, 1.25), (&self.quarter, 4.0, 1.25), (&self.quarter, 10.0, 1.0)]
    }
}

/// An accumulator for the gradients of the local means of channels, at each scale.
pub(super) struct MultiscaleGradient<'a> {
    pyramid: &'a GridPyramid,
    /// For each scale, the squared gradient magnitude summed over the channels.
    squared_sums: Vec<Planes>,
}

impl<'a> MultiscaleGradient<'a> {
    pub(super) fn new(pyramid: &'a GridPyramid) -> Result<Self> {
        let zero_planes = pyramid.list_scales().into_iter().map(|(level, ..)| {
            let zeros = memory::allocate_zeroed(level.grid.pixels())?;
            Ok(Planes { grid: level.grid.clone(), bands: vec![zeros] })
        });
        Ok(Self { pyramid, squared_sums: zero_planes.collect::<Result<_>>()? })
    }

    /// Adds the gradients of `channels`, which are at half resolution. `transform` is applied to
    /// their local means first, and must map 0 to 0.
    pub(super) fn add_channels(
        &mut self,
        channels: Planes,
        transform: impl Fn(f32) -> f32 + Sync,
        control: Control,
    ) -> Result<()> {
        let quarter =
            resample_centered(&channels, &self.pyramid.quarter.grid, control.without_progress())?;
        let inputs = [channels, quarter.copy_bands(0..quarter.bands.len())?, quarter];
        let scales = self.pyramid.list_scales();
        for (index, (input, (level, sigma, weight))) in inputs.into_iter().zip(scales).enumerate() {
            let control = control.for_step(index, scales.len());
            let level_sigma = sigma / level.pixel_size;
            let mut local_means = input.smoothed(level_sigma, control.for_stage(0.0, 0.7))?;
            local_means.map_values(&transform);
            let squared_gradient =
                compute_squared_gradient(&local_means, control.for_stage(0.7, 1.0))?;
            let normalization = (weight * level_sigma).powi(2);
            let sums = &mut self.squared_sums[index].bands[0];
            for (sum, value) in sums.iter_mut().zip(&squared_gradient.bands[0]) {
                *sum += normalization * value;
            }
        }
        Ok(())
    }

    /// Returns the gradient magnitude summed over the scales, at half resolution.
    pub(super) fn into_magnitude(self, control: Control) -> Result<Planes> {
        let mut magnitudes = self.squared_sums;
        magnitudes.iter_mut().for_each(|plane| plane.map_values(f32::sqrt));
        let mut total = magnitudes.remove(0);
        for coarse in &magnitudes {
            let upsampled = resample_centered(coarse, &total.grid, control)?;
            for (sum, magnitude) in total.bands[0].iter_mut().zip(&upsampled.bands[0]) {
                *sum += magnitude;
            }
        }
        Ok(total)
    }
}

/// Resamples `planes` to `grid`, with samples at the pixel centers.
pub(super) fn resample_centered(planes: &Planes, grid: &Grid, control: Control) -> Result<Planes> {
    planes.resample(grid, Alignment::default(), control)
}

/// Returns the squared gradient magnitude, summed over the bands. Each axis contributes the mean of
/// its squared forward and backward differences. Those to nodata or outside the grid are 0.
pub(crate) fn compute_squared_gradient(planes: &Planes, control: Control) -> Result<Planes> {
    let grid = &planes.grid;
    let offsets = grid.list_all_offsets(Connectivity::Face);
    let get_weight = |offset| 0.5 / grid.compute_offset_length(offset).powi(2);
    Planes::from_rows(grid, 1, control, |row, output| {
        planes.add_squared_neighbor_distances(row, &offsets, get_weight, output[0]);
    })
}
