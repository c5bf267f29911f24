//! Mean shift segmentation in the joint spatial-range domain (Comaniciu and Meer, PAMI 2002).

pub(super) mod edison;
mod filter;
mod fusion;
mod spatial_kernel;
mod window;

use rayon::prelude::*;

pub(super) use self::fusion::EdgeConstraint;
use self::spatial_kernel::SpatialKernel;
use self::window::JointSamples;
use crate::cluster::mean_shift::Whitening;
use crate::cluster::{Bandwidth, Kernel, ModeSearchOptions};
use crate::error::{require, require_positive};
use crate::image::{ColorSpace, Planes, PreparedImage};
use crate::{Control, ImageView, Labels, Result, memory};

/// Distances grow with the square root of the band count. Above this count, a scalar range
/// bandwidth is scaled to match, and segmentation reduces the bands to at most this many by PCA.
const MAX_UNREDUCED_BAND_COUNT: usize = 8;

/// As in the EDISON program, segmentation doubles differences of L\* above this value. Skies,
/// clouds and highlights would otherwise merge.
const HIGHLIGHT_LIGHTNESS: f32 = 80.0;

const PIXELS_PER_TASK: usize = 1 << 12;

/// The options of [`mean_shift`] and [`mean_shift_filter`].
///
/// ```
/// # use partita::{Control, ImageView, cluster::Bandwidth, methods::{MeanShiftOptions, mean_shift}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let options = MeanShiftOptions::default().with_range_bandwidth(Bandwidth::Scalar(500.0));
/// assert_eq!(mean_shift(&image, &options, Control::NONE)?.count(), 1);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct MeanShiftOptions {
    /// The bandwidth of the spatial kernel, in pixels of the finest axis.
    pub spatial_bandwidth: f32,
    /// The bandwidth of the range kernel, in L\*u\*v\* units for color. Other bands have their data
    /// range mapped to 0 to 100. For n > 8 such bands, a scalar is multiplied by √(n / 3).
    pub range_bandwidth: Bandwidth,
    /// Regions with fewer pixels merge with a neighbor.
    pub min_size: usize,
    /// The kernel profile, for both domains.
    pub kernel: Kernel,
    /// Whether every pixel follows its own trajectory to convergence. Otherwise, trajectories that
    /// intersect are merged, tall windows skip rows, and more than 8 bands are reduced by PCA.
    pub exact: bool,
    /// The convergence criteria of a trajectory.
    pub seeking: ModeSearchOptions,
}

impl Default for MeanShiftOptions {
    fn default() -> Self {
        Self {
            spatial_bandwidth: 8.0,
            range_bandwidth: Bandwidth::Scalar(8.0),
            min_size: 20,
            kernel: Kernel::Epanechnikov,
            exact: false,
            seeking: ModeSearchOptions { max_iter: 100, tol: 0.01 },
        }
    }
}

/// Segments an image by mean shift (Comaniciu and Meer, PAMI 2002).
///
/// Moves each pixel to a mode of the joint density of positions and colors, fuses neighboring
/// regions with similar modes, and absorbs small regions. Time is proportional to the pixel count
/// times the size of the spatial window.
///
/// ```
/// use partita::methods::{MeanShiftOptions, mean_shift};
/// use partita::{Control, ImageView};
///
/// let pixels: Vec<u8> = (0..20 * 30).map(|p| (p % 30 / 15 * 200 + p % 7) as u8).collect();
/// let image = ImageView::interleaved(&pixels, &[20, 30], 1)?;
/// assert_eq!(mean_shift(&image, &MeanShiftOptions::default(), Control::NONE)?.count(), 2);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If a bandwidth is not positive or does not match the band count, the window is too large for
/// the image, allocation fails, or the call is canceled.
pub fn mean_shift(
    image: &ImageView,
    options: &MeanShiftOptions,
    control: Control,
) -> Result<Labels> {
    let pipeline = MeanShiftPipeline::new(image, options, control)?;
    let features = pipeline.compute_segmentation_features(control)?;
    pipeline.segment_features(features, None, control)
}

/// Replaces the color of each pixel with that of its mode, which is an edge-preserving filter.
///
/// The result is in the image's units, with the [bands](PreparedImage::bands) of each pixel
/// interleaved. Nodata is NaN.
///
/// ```
/// # use partita::{Control, ImageView, methods::{MeanShiftOptions, mean_shift_filter}};
/// let image = ImageView::interleaved(&[10u8, 14, 200, 204], &[1, 4], 1)?;
/// let filtered = mean_shift_filter(&image, &MeanShiftOptions::default(), Control::NONE)?;
/// assert!(filtered.iter().map(|value| value.round()).eq([12.0, 12.0, 202.0, 202.0]));
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// As for [`mean_shift`].
pub fn mean_shift_filter(
    image: &ImageView,
    options: &MeanShiftOptions,
    control: Control,
) -> Result<Vec<f64>> {
    let pipeline = MeanShiftPipeline::new(image, options, control)?;
    let colors = pipeline.convert_colors(control)?;
    let modes = pipeline.find_modes(colors, None, control)?;
    let grid = &modes.grid;
    let band_count = modes.bands.len();
    let mut filtered = memory::allocate_zeroed(grid.pixels() * band_count)?;
    let tasks = filtered.par_chunks_mut(PIXELS_PER_TASK * band_count).enumerate();
    tasks.try_for_each(|(task, values)| {
        for (pixel, color) in (task * PIXELS_PER_TASK..).zip(values.chunks_mut(band_count)) {
            for (value, band) in color.iter_mut().zip(&modes.bands) {
                *value = if grid.is_valid(pixel) { band[pixel].into() } else { f64::NAN };
            }
            pipeline.whitening.unwhiten(color);
        }
        pipeline.source.restore_from_luv(values);
        control.check_cancellation()
    })?;
    Ok(filtered)
}

/// The stages of mean shift, for an image and options that have been validated together.
pub(super) struct MeanShiftPipeline<'a> {
    source: PreparedImage<'a>,
    options: &'a MeanShiftOptions,
    whitening: Whitening,
    spatial_kernel: SpatialKernel,
    /// Whether the image has over `MAX_UNREDUCED_BAND_COUNT` scaled bands and a scalar bandwidth.
    is_hyperspectral: bool,
}

impl<'a> MeanShiftPipeline<'a> {
    pub(super) fn new(
        image: &ImageView<'a>,
        options: &'a MeanShiftOptions,
        control: Control,
    ) -> Result<Self> {
        require_positive("spatial_bandwidth", options.spatial_bandwidth)?;
        options.seeking.validate()?;
        let spatial_kernel = SpatialKernel::new(
            image.grid(),
            options.kernel,
            options.spatial_bandwidth,
            options.exact,
        )?;
        let source = PreparedImage::new(image, control)?;
        // A constant fourth band is dropped, so the bandwidth may include or omit it.
        let bandwidth = &options.range_bandwidth;
        let band_count = if bandwidth.matches_dim_count(image.band_count) {
            image.band_count
        } else {
            source.bands()
        };
        let mut whitening = Whitening::new("range_bandwidth", bandwidth, band_count)?;
        for scale in &whitening.diagonal {
            let is_valid = (1e-12..=1e18).contains(scale);
            require(is_valid, "range_bandwidth", format_args!("{scale:e}"), "from 1e-12 to 1e18")?;
        }
        let is_hyperspectral = band_count > MAX_UNREDUCED_BAND_COUNT
            && source.range().is_some()
            && matches!(bandwidth, Bandwidth::Scalar(_));
        if is_hyperspectral {
            let factor = (band_count as f64 / 3.0).sqrt();
            whitening.diagonal.iter_mut().for_each(|scale| *scale *= factor);
        }
        Ok(Self { source, options, whitening, spatial_kernel, is_hyperspectral })
    }

    /// Returns the colors, with highlights stretched and hyperspectral bands reduced by PCA.
    pub(super) fn compute_segmentation_features(&self, control: Control) -> Result<Planes> {
        let mut colors = self.convert_colors(control)?;
        if self.source.is_rgb() {
            for lightness in &mut colors.bands[0] {
                *lightness += (*lightness - HIGHLIGHT_LIGHTNESS).max(0.0);
            }
        }
        if !self.is_hyperspectral || self.options.exact {
            return Ok(colors);
        }
        colors.compute_principal_components(
            MAX_UNREDUCED_BAND_COUNT - 1,
            false,
            control.for_stage(0.02, 0.02),
        )
    }

    fn convert_colors(&self, control: Control) -> Result<Planes> {
        self.source.perceptual(ColorSpace::Luv, control.for_stage(0.0, 0.02))
    }

    fn find_modes(
        &self,
        features: Planes,
        edge_strengths: Option<&[f32]>,
        control: Control,
    ) -> Result<Planes> {
        let samples = JointSamples::new(
            &features,
            &self.whitening,
            self.spatial_kernel,
            edge_strengths,
            control,
        )?;
        drop(features);
        filter::find_modes(samples, self.options, control.for_stage(0.02, 1.0))
    }

    pub(super) fn segment_features(
        &self,
        features: Planes,
        constraint: Option<EdgeConstraint>,
        control: Control,
    ) -> Result<Labels> {
        let edge_strengths = constraint.map(|constraint| constraint.strengths);
        let modes = self.find_modes(features, edge_strengths, control.for_stage(0.0, 0.85))?;
        fusion::fuse_regions(modes, constraint, self.options.min_size, control.for_stage(0.85, 1.0))
    }
}
