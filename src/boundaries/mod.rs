//! Boundary detectors, and the selection of their working resolution.

mod network;
mod non_max_suppression;
mod trained;
mod untrained;

pub use network::Network;
pub(crate) use untrained::compute_squared_gradient;

use self::non_max_suppression::suppress_non_maxima;
use crate::error::{require, require_length};
use crate::features::Alignment;
use crate::image::{ColorSpace, Planes, PreparedImage};
use crate::{Control, Error, Grid, ImageView, Result};

/// The default pixel count to which a 2-D image is downsampled: slightly more than that of the
/// training photographs.
pub const WORKING_PIXELS: usize = 250_000;

/// The network pads a narrower image to many times its size, so its input is mostly reflections.
const MIN_NETWORK_SIDE_PIXELS: usize = 8;

/// The choice of boundary detector.
///
/// ```
/// # use partita::{Control, ImageView, boundaries::{BoundaryOptions, Detector}, methods::segment};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let options = BoundaryOptions::default().with_detector(Detector::Untrained);
/// assert_eq!(segment(&image, None, &options, Control::NONE)?.count(), 2);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default)]
pub enum Detector<'a> {
    /// [`Self::Trained`] for 2-D gray and sRGB images with sides of at least 8 pixels, if the
    /// `trained` feature is enabled, and otherwise [`Self::Untrained`]. For an image of many small
    /// objects, the hierarchy is built on the color gradient magnitude instead.
    #[default]
    Auto,
    /// The built-in network. Its training data is for non-commercial research only.
    Trained,
    /// A custom network.
    Network(&'a Network),
    /// Gradients of brightness, color and texture, for any number of bands, in 2-D and 3-D.
    Untrained,
    /// A detector's output for this image, post-processed by the caller: 0 to 1 at each pixel.
    Precomputed(&'a [f32]),
}

/// The options of [`boundaries`].
///
/// ```
/// # use partita::{Control, ImageView, boundaries::{BoundaryOptions, boundaries}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let options = BoundaryOptions::default().with_working_pixels(Some(600));
/// let strength = boundaries(&image, &options, false, Control::NONE)?;
/// assert_eq!(strength.grid().shape(), [40, 60]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct BoundaryOptions<'a> {
    /// The boundary detector.
    pub detector: Detector<'a>,
    /// A larger image is first downsampled to this many pixels, so that boundaries follow objects
    /// rather than their surface detail. The default is [`WORKING_PIXELS`] in 2-D, and no
    /// downsampling in 3-D.
    pub working_pixels: Option<usize>,
}

impl BoundaryOptions<'_> {
    /// Returns the shape of `grid` at the working resolution.
    pub(crate) fn get_working_dims(&self, grid: &Grid) -> Result<[usize; 3]> {
        let default_max_pixels = if grid.ndim() == 2 { WORKING_PIXELS } else { usize::MAX };
        let max_pixels = self.working_pixels.unwrap_or(default_max_pixels);
        require(max_pixels > 0, "working_pixels", max_pixels, "at least 1")?;
        Ok(compute_working_dims(grid, max_pixels))
    }

    /// Returns whether these options select a network for `image`.
    pub(crate) fn uses_network(&self, image: &PreparedImage) -> Result<bool> {
        Ok(match self.detector {
            Detector::Trained | Detector::Network(_) => true,
            Detector::Untrained | Detector::Precomputed(_) => false,
            Detector::Auto => {
                let [_, height, width] = self.get_working_dims(image.grid())?;
                cfg!(feature = "trained")
                    && is_2d_gray_or_rgb(image)
                    && height.min(width) >= MIN_NETWORK_SIDE_PIXELS
            }
        })
    }
}

/// Computes one plane of boundary strength from 0 to 1 on the image's grid, with 0 at nodata. With
/// `thin`, non-maximum suppression is applied.
///
/// ```
/// use partita::boundaries::{BoundaryOptions, boundaries};
/// use partita::{Control, ImageView};
///
/// let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// let strength = boundaries(&image, &BoundaryOptions::default(), false, Control::NONE)?;
/// let row = &strength.bands()[0][20 * 60..];
/// assert!(row[30] > 10.0 * row[10]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If the detector does not support the image, `working_pixels` is 0, an allocation fails, or the
/// call is canceled.
pub fn boundaries(
    image: &ImageView,
    options: &BoundaryOptions,
    thin: bool,
    control: Control,
) -> Result<Planes> {
    let prepared = PreparedImage::new(image, control)?;
    let strength = detect_boundaries(&prepared, options, control.for_stage(0.0, 0.9))?;
    let upsampling_factor =
        (prepared.grid().pixels() as f32 / strength.grid.pixels() as f32).sqrt();
    let strength = resample_to(strength, prepared.grid(), control.for_stage(0.9, 0.95))?;
    if thin {
        suppress_non_maxima(&strength, upsampling_factor, control.for_stage(0.95, 1.0))
    } else {
        Ok(strength)
    }
}

/// Returns the selected detector's boundary strength at the working resolution.
pub(crate) fn detect_boundaries(
    image: &PreparedImage,
    options: &BoundaryOptions,
    control: Control,
) -> Result<Planes> {
    let dims = options.get_working_dims(image.grid())?;
    let built_in_network;
    let network = match options.detector {
        Detector::Precomputed(strength) => {
            return resample_precomputed(image.grid(), strength, dims, control);
        }
        _ if !options.uses_network(image)? => return run_untrained_detector(image, dims, control),
        Detector::Network(network) => network,
        _ => {
            built_in_network = trained::load_built_in_network()?;
            &built_in_network
        }
    };
    let actual = format_args!("a {}-D image with {} bands", image.grid().ndim(), image.bands());
    let expected = "2-D and gray or sRGB for a trained detector";
    require(is_2d_gray_or_rgb(image), "image", actual, expected)?;
    let planes = image.planes(control.for_stage(0.0, 0.05))?;
    trained::detect_boundaries(network, &planes, dims, control.for_stage(0.05, 1.0))
}

fn is_2d_gray_or_rgb(image: &PreparedImage) -> bool {
    let is_gray_or_rgb = image.range().is_some() && (image.is_rgb() || image.bands() == 1);
    image.grid().ndim() == 2 && is_gray_or_rgb
}

/// Resamples `image` to the shape `dims`, and runs the untrained detector on it.
fn run_untrained_detector(
    image: &PreparedImage,
    dims: [usize; 3],
    control: Control,
) -> Result<Planes> {
    let planes = image.perceptual(ColorSpace::Lab, control.for_stage(0.0, 0.05))?;
    let working_grid = planes.create_resized_grid(dims, Alignment::default())?;
    let planes = resample_to(planes, &working_grid, control.for_stage(0.05, 0.1))?;
    untrained::detect_boundaries(planes, image.is_rgb(), control.for_stage(0.1, 1.0))
}

/// Validates the caller's `strength` on `grid`, and resamples it to the shape `dims`.
fn resample_precomputed(
    grid: &Grid,
    strength: &[f32],
    dims: [usize; 3],
    control: Control,
) -> Result<Planes> {
    require_length("strength", strength.len(), grid.pixels())?;
    if let Some(index) = strength.iter().position(|value| !(0.0..=1.0).contains(value)) {
        let actual = format_args!("{} at index {index}", strength[index]);
        return Err(Error::invalid_argument("strength", actual, "from 0 to 1"));
    }
    let planes = Planes::from_rows(grid, 1, control.for_stage(0.0, 0.5), |row, output| {
        output[0].copy_from_slice(&strength[grid.get_row_range(row)]);
    })?;
    let working_grid = planes.create_resized_grid(dims, Alignment::default())?;
    resample_to(planes, &working_grid, control.for_stage(0.5, 1.0))
}

/// Resamples `planes` to `grid`, or returns them unchanged if they already have its shape.
pub(crate) fn resample_to(planes: Planes, grid: &Grid, control: Control) -> Result<Planes> {
    if planes.grid.dims() == grid.dims() {
        return Ok(planes);
    }
    planes.resample(grid, Alignment::default(), control)
}

/// Returns the largest downsampled shape of `grid` that has at most `max_valid_pixels` valid
/// pixels. The axes with the finest spacing are downsampled first.
pub(crate) fn compute_working_dims(grid: &Grid, max_valid_pixels: usize) -> [usize; 3] {
    // The scale depends on the valid pixels, and not on the nodata around them.
    let valid_count = grid.count_valid_pixels();
    if valid_count <= max_valid_pixels {
        return grid.dims();
    }
    let max_pixels = max_valid_pixels as f64 * grid.pixels() as f64 / valid_count as f64;
    let compute_dims = |pixel_size: f64| {
        [0, 1, 2].map(|axis| {
            let len = grid.dims()[axis];
            let extent = len as f64 * f64::from(grid.spacing()[axis]);
            ((extent / pixel_size) as usize).clamp(1, len)
        })
    };
    let fits_limit = |dims: &[usize; 3]| dims.iter().product::<usize>() as f64 <= max_pixels;
    let pixel_sizes = std::iter::successors(Some(1.0), |pixel_size| Some(pixel_size * 1.005));
    pixel_sizes.map(compute_dims).find(fits_limit).unwrap_or([1; 3])
}
