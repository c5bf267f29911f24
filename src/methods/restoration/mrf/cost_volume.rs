//! The data term of a labeling problem.

use super::edge_weights::GuideImage;
use super::require_label_count;
use crate::error::{require, require_length, require_positive};
use crate::image::PreparedImage;
use crate::methods::restoration::SQUARED_FULL_SCALE;
use crate::{Control, Error, Grid, ImageView, Result, memory};

/// A data cost for each label at each pixel. The distance between two labels is the absolute
/// difference of their indices.
///
/// ```
/// # use partita::{Control, Grid, methods::{CostVolume, Mrf, Prior}};
/// let mrf = Mrf { prior: Prior::Potts, weight: 0.1, truncation: f64::INFINITY };
/// let costs = CostVolume::new(&Grid::new(&[1, 2])?, &[0.0, 9.0, f32::INFINITY, 9.0])?;
/// assert_eq!(mrf.label(&costs, None, 9, Control::NONE)?, [0, 1]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct CostVolume<'a> {
    grid: Grid,
    costs: &'a [f32],
    pub(super) label_count: usize,
    pub(super) guide: Option<GuideImage>,
}

impl<'a> CostVolume<'a> {
    /// Wraps `costs`, in which the label is the fastest-varying index. Infinity forbids a label,
    /// and NaN makes a pixel nodata.
    ///
    /// ```
    /// # use partita::{Grid, methods::CostVolume};
    /// let grid = Grid::new(&[1, 2])?;
    /// assert!(CostVolume::new(&grid, &[0.0; 6]).is_ok());
    /// assert!(CostVolume::new(&grid, &[0.0; 5]).is_err());
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `costs` does not hold from 1 to 1024 labels for each pixel, or if a valid pixel
    /// has a cost of −∞ or forbids every label.
    pub fn new(grid: &Grid, costs: &'a [f32]) -> Result<Self> {
        let label_count = costs.len().div_ceil(grid.pixels());
        require_label_count("costs", label_count)?;
        require_length("costs", costs.len(), label_count * grid.pixels())?;
        let mut mask = memory::with_capacity(grid.pixels())?;
        for (pixel, pixel_costs) in costs.chunks_exact(label_count).enumerate() {
            // Unlike `any`, this fold is branch-free and vectorizes.
            let has_nan = || pixel_costs.iter().fold(false, |any, cost| any | cost.is_nan());
            let is_valid = grid.is_valid(pixel) && !has_nan();
            let min_cost = pixel_costs.iter().copied().fold(f32::INFINITY, f32::min);
            let actual = format_args!("a minimum of {min_cost} at pixel {pixel}");
            let expected = "finite for the minimum-cost label of each pixel";
            require(!is_valid || min_cost.is_finite(), "costs", actual, expected)?;
            mask.push(is_valid);
        }
        Ok(Self { grid: grid.clone().with_mask(mask)?, costs, label_count, guide: None })
    }

    /// Makes the pairwise costs contrast-sensitive, so that label changes are cheaper at the edges
    /// of `image`.
    ///
    /// The cost of a pair is multiplied by exp(−d² / 2·`contrast`²), where d is the root mean
    /// square difference over the bands, scaled to [0, 1]. The nodata pixels of `image` become
    /// nodata in the volume.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{CostVolume, Mrf, Prior}};
    /// let image = ImageView::interleaved(&[10u8, 14, 200, 204], &[1, 4], 1)?;
    /// let mrf = Mrf { prior: Prior::Potts, weight: 0.1, truncation: f64::INFINITY };
    /// let costs = CostVolume::new(image.grid(), &[0.0; 8])?;
    /// let costs = costs.with_guide(&image, 0.1, Control::NONE)?;
    /// let compute_energy = |labels| mrf.label_energy(&costs, labels, Control::NONE);
    /// assert!(compute_energy(&[0, 0, 1, 1])? < compute_energy(&[0, 1, 1, 1])?);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `image` has a different shape or `contrast` is not positive.
    pub fn with_guide(self, image: &ImageView, contrast: f64, control: Control) -> Result<Self> {
        require_positive("contrast", contrast)?;
        let planes = PreparedImage::new(image, control)?.planes(control)?;
        require(
            planes.grid.shape() == self.grid.shape(),
            "guide",
            format_args!("shape {:?}", planes.grid.shape()),
            format_args!("of shape {:?}", self.grid.shape()),
        )?;
        let is_valid = |pixel: usize| self.grid.is_valid(pixel) && planes.grid.is_valid(pixel);
        let mask = memory::collect((0..self.grid.pixels()).map(is_valid))?;
        let denominator =
            2.0 * contrast * contrast * SQUARED_FULL_SCALE * planes.bands.len() as f64;
        let exponent_scale = (-1.0 / denominator.max(1e-30)) as f32;
        let guide = Some(GuideImage { planes, exponent_scale });
        Ok(Self { grid: self.grid.with_mask(mask)?, guide, ..self })
    }

    /// Returns the grid. Its mask excludes all nodata pixels.
    ///
    /// ```
    /// # use partita::{Grid, methods::CostVolume};
    /// let costs = CostVolume::new(&Grid::new(&[1, 2])?, &[0.0, 1.0, f32::NAN, 1.0])?;
    /// assert_eq!(costs.grid().mask(), Some(&[true, false][..]));
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Returns the cost of `label` at `pixel`, which is 0 for nodata.
    #[inline]
    pub(super) fn get_cost(&self, pixel: usize, label: usize) -> f32 {
        if self.grid.is_valid(pixel) { self.costs[pixel * self.label_count + label] } else { 0.0 }
    }

    /// Checks that `labels` has one element per pixel, and is in range at every valid pixel.
    pub(super) fn validate_labels(&self, name: &'static str, labels: &[u32]) -> Result<()> {
        require_length(name, labels.len(), self.grid.pixels())?;
        let is_out_of_range = |&pixel: &usize| {
            self.grid.is_valid(pixel) && labels[pixel] as usize >= self.label_count
        };
        if let Some(pixel) = (0..labels.len()).find(is_out_of_range) {
            let actual = format_args!("{} at index {pixel}", labels[pixel] as i32);
            let expected = format_args!("from 0 to {}", self.label_count - 1);
            return Err(Error::invalid_argument(name, actual, expected));
        }
        Ok(())
    }
}
