//! Coarse-to-fine infrastructure shared by the interactive graph cut methods.
//!
//! A method fits its model on a pyramid level that is small enough to cut many times, and produces
//! a [`CoarseSolution`], which is refined level by level. The running time therefore depends
//! little on the image size, and the result little on the resolution.

mod appearance;
mod banded_refinement;
mod components;
pub(super) mod grabcut;
pub(super) mod graph_cut;
pub(super) mod live_wire;
mod marks;
mod potts_solver;
mod rasterize;
mod resolution_level;
mod scribbles;

use std::sync::Mutex;

pub(super) use self::appearance::{AppearanceModel, group_pixels_by_label};
pub(super) use self::banded_refinement::CoarseSolution;
pub(super) use self::components::{Component, remove_unseeded_components};
pub use self::marks::Marks;
pub(super) use self::potts_solver::PottsSolver;
#[cfg(feature = "python")]
pub(crate) use self::rasterize::rasterize_polyline;
pub(super) use self::resolution_level::ResolutionLevel;
pub(super) use self::scribbles::{NO_SEED, Scribbles};
use crate::grid::BoundingBox;
use crate::image::PreparedImage;
use crate::{Control, Grid, ImageView, Result};

/// The maximum size of the 2-D region on which a model is fitted.
const MAX_WORKING_PIXELS: usize = 50_000;
/// The maximum size of the 3-D region on which a model is fitted.
const MAX_WORKING_VOXELS: usize = 200_000;

/// An image pyramid prepared for interactive graph cuts.
///
/// Reuse one while the user edits the seeds: each cut is then faster than a new call, and gives
/// the same result.
///
/// ```
/// # use partita::{Control, ImageView, methods::{Canvas, GraphCutOptions}};
/// let image = ImageView::interleaved(&[9u8, 9, 120, 120, 250, 250], &[1, 6], 1)?;
/// let canvas = Canvas::new(&image, Control::NONE)?;
/// let options = GraphCutOptions::default();
/// let mut seeds = [1, 0, 2, 0, 0, 0];
/// assert_eq!(canvas.graph_cut(&seeds, &options, Control::NONE)?, [1, 1, 2, 2, 2, 2]);
/// seeds[5] = 3;
/// assert_eq!(canvas.graph_cut(&seeds, &options, Control::NONE)?, [1, 1, 2, 2, 3, 3]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug)]
pub struct Canvas {
    /// The mean pyramid, from full resolution to the coarsest level.
    pub(super) pyramid: Vec<ResolutionLevel>,
    /// The solver of the last two-label `edges_only` cut. Its flow warm-starts the next one.
    pub(super) cached_solver: Mutex<Option<PottsSolver>>,
}

impl Canvas {
    /// Copies `image` and builds its pyramid.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::Canvas};
    /// let pixels = vec![0u8; 6];
    /// let canvas = Canvas::new(&ImageView::interleaved(&pixels, &[2, 3], 1)?, Control::NONE)?;
    /// drop(pixels);
    /// assert_eq!(canvas.grid().pixels(), 6);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if an allocation fails or the call is canceled.
    pub fn new(image: &ImageView, control: Control) -> Result<Self> {
        let source = PreparedImage::new(image, control)?;
        let planes = source.planes(control.for_stage(0.0, 0.7))?;
        let mut pyramid = vec![ResolutionLevel::new(planes, [0; 3], [0; 3])?];
        while let Some(coarsest) = pyramid.last()
            && !fits_working_size(&BoundingBox::from_grid(coarsest.grid()))
        {
            pyramid.push(coarsest.downsample(control.for_stage(0.7, 1.0))?);
        }
        Ok(Self { pyramid, cached_solver: Mutex::default() })
    }

    /// Returns the grid of the image. Its mask excludes all nodata pixels.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::Canvas};
    /// let image = ImageView::interleaved(&[0.5, f32::NAN], &[1, 2], 1)?;
    /// assert_eq!(Canvas::new(&image, Control::NONE)?.grid().mask(), Some(&[true, false][..]));
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn grid(&self) -> &Grid {
        self.pyramid[0].grid()
    }

    /// Returns the finest level on which `image_box`, in full-resolution coordinates, fits the
    /// working size.
    pub(super) fn select_working_level(&self, image_box: &BoundingBox) -> &ResolutionLevel {
        let fits = |level: &ResolutionLevel| fits_working_size(&level.project_box(image_box));
        let level_index = self.pyramid.iter().position(fits);
        &self.pyramid[level_index.unwrap_or(self.pyramid.len() - 1)]
    }
}

fn fits_working_size(region: &BoundingBox) -> bool {
    let is_volume = region.dims().iter().all(|&len| len > 1);
    let max_size = if is_volume { MAX_WORKING_VOXELS } else { MAX_WORKING_PIXELS };
    region.pixel_count() <= max_size
}
