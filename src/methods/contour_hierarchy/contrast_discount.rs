//! Discounts on the merge costs of low-contrast boundaries and tiny basins in small-object images.
//!
//! Lengths are in working pixels. The *side* of a region is that of a square or cube of its size.

use crate::Grid;
use crate::numeric::simd::math::pow;
use crate::regions::{Border, RegionMeans};

/// The maximum side of an object.
pub(super) const MAX_OBJECT_SIDE: f32 = 64.0;
/// The minimum side of an object on a background. A smaller basin is a saddle point, such as the
/// junction of four squares.
const MIN_OBJECT_SIDE: f32 = 4.0;
/// The minimum side of a packed object (a grain).
const MIN_GRAIN_SIDE: f32 = 6.0;
/// Grains whose boundary is at most this long meet only at a junction, and may have equal colors.
const MAX_JUNCTION_LENGTH: f32 = 8.5;
/// The fraction of the mean contrast below which a boundary is discounted, for objects on a
/// background. There, such a boundary separates two pockets of background or crosses an object.
const LOW_CONTRAST_FRACTION_ON_BACKGROUND: f32 = 0.8;
/// The same fraction for grains and large regions, which can have any two colors.
const LOW_CONTRAST_FRACTION: f32 = 0.1;

/// The arrangement of the objects in a small-object image.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ObjectLayout {
    /// Separate objects on a homogeneous background.
    OnBackground,
    /// Adjacent objects (grains) without a background.
    Packed,
}

#[derive(Clone, Copy)]
pub(super) struct ContrastDiscount {
    /// The mean distance between the mean colors on the two sides of an object boundary.
    mean_contrast: f32,
    layout: ObjectLayout,
    /// The area or volume of one pixel, in working pixels.
    pixel_area: f32,
    /// The result of [`count_dimensions`].
    ndim: f32,
}

impl ContrastDiscount {
    pub(super) fn new(mean_contrast: f32, layout: ObjectLayout) -> Self {
        Self { mean_contrast, layout, pixel_area: 1.0, ndim: 2.0 }
    }

    /// Adapts the discount to regions on `grid`, whose pixels cover `pixel_area` working pixels.
    pub(super) fn with_pixel_area(self, pixel_area: f32, grid: &Grid) -> Self {
        Self { pixel_area, ndim: count_dimensions(grid), ..self }
    }

    /// Returns the discounted `depth` of `boundary`, given the mean `colors` of the regions.
    pub(super) fn compute_cost(&self, depth: f32, boundary: &Border, colors: &RegionMeans) -> f32 {
        let has_background = self.layout == ObjectLayout::OnBackground;
        let [first_size, second_size] = boundary.regions.map(|id| colors.size(id));
        let smaller_side = pow(self.pixel_area * first_size.min(second_size), self.ndim.recip());
        let length = boundary.length as f32 * pow(self.pixel_area, 1.0 - self.ndim.recip());
        let contrast_fraction = if has_background && smaller_side <= MAX_OBJECT_SIDE {
            LOW_CONTRAST_FRACTION_ON_BACKGROUND
        } else {
            LOW_CONTRAST_FRACTION
        };
        let contrast_threshold = contrast_fraction * self.mean_contrast;
        let contrast = colors.compute_squared_distance(boundary.regions).sqrt();
        let discounted = (depth * contrast / contrast_threshold).sqrt();
        let is_discounted = has_background || length > MAX_JUNCTION_LENGTH;
        let cost = if is_discounted { depth.min(discounted) } else { depth };
        let min_side = if has_background { MIN_OBJECT_SIDE } else { MIN_GRAIN_SIDE };
        let size_factor = (smaller_side / min_side).min(1.0).powi(4);
        cost * size_factor
    }
}

/// Returns the number of axes longer than 1, and at least 2. A single-slice volume is thus 2-D.
pub(super) fn count_dimensions(grid: &Grid) -> f32 {
    grid.dims().iter().filter(|&&len| len > 1).count().max(2) as f32
}
