//! The oriented watershed transform and ultrametric contour map (OWT-UCM, after Arbeláez, Maire,
//! Fowlkes and Malik, TPAMI 2011), and the default segmentation, which is a cut of that hierarchy.

mod contrast_discount;
mod depth_linkage;
mod leaves;
mod map_sample;
mod region_colors;
#[cfg(feature = "python")]
pub(crate) mod seed_growth;
mod small_objects;
mod strength_linkage;

use self::depth_linkage::merge_by_gradient;
use self::map_sample::MapSample;
use self::small_objects::SmallObjectImage;
use self::strength_linkage::{convert_cost_to_level, merge_by_detector_map, merge_by_user_map};
use crate::boundaries::{
    BoundaryOptions, Detector, WORKING_PIXELS, detect_boundaries, resample_to,
};
use crate::error::require;
use crate::image::{ColorSpace, MAX_INTENSITY, Planes, PreparedImage};
use crate::{Control, Hierarchy, ImageView, Labels, Result};

/// The level at which the regions best match human annotations.
const DEFAULT_CUT_LEVEL: f32 = 0.5;
/// The cut level is at most this fraction of the highest level in the hierarchy.
const MAX_RELATIVE_CUT_LEVEL: f32 = 0.8;
/// Boundaries below this level are treated as noise, however low the contrast of the image.
const MIN_CUT_LEVEL: f32 = 0.2;
/// Boundaries are also noise if their cost is less than this multiple of the map's noise floor.
const NOISE_FLOOR_FACTOR: f32 = 1.3;
/// The quantile of the boundary map that estimates its noise floor.
const NOISE_FLOOR_QUANTILE: f32 = 0.1;
/// The level that boundaries reach in strong color noise, where a network's map is not uniform.
const NETWORK_NOISE_LEVEL: f32 = 0.3;
/// Images with more bands are not tested for small objects, which would double the run time.
const MAX_SMALL_OBJECT_BANDS: usize = 8;
/// The number of working pixels that [`segment`] uses for each requested region.
const WORKING_PIXELS_PER_SEGMENT: usize = 200;

/// Segments any image into connected regions that approximate a human annotation.
///
/// The result has `n_segments` regions or, with `None`, a number that depends on the boundary
/// strengths. There is at least one region for each connected component of valid pixels, and at
/// most one for each pixel.
///
/// ```
/// use partita::methods::segment;
/// use partita::{Control, ImageView};
///
/// let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// assert_eq!(segment(&image, None, &Default::default(), Control::NONE)?.count(), 2);
/// assert_eq!(segment(&image, Some(5), &Default::default(), Control::NONE)?.count(), 5);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// As for [`contour_hierarchy`], or if `n_segments` is 0.
pub fn segment(
    image: &ImageView,
    n_segments: Option<usize>,
    options: &BoundaryOptions,
    control: Control,
) -> Result<Labels> {
    let Some(count) = n_segments else {
        let (hierarchy, noise_level) = build_hierarchy(image, options, 1, true, control)?;
        let max_level = hierarchy.levels().last().copied().unwrap_or(0.0);
        return hierarchy.cut_at(compute_cut_level(max_level).max(noise_level));
    };
    require(count > 0, "n_segments", count, "at least 1")?;
    let default_working_pixels = (image.grid.ndim() == 2).then(|| compute_working_pixels(count));
    let working_pixels = options.working_pixels.or(default_working_pixels);
    let options = BoundaryOptions { working_pixels, ..*options };
    let (hierarchy, _) = build_hierarchy(image, &options, count, true, control)?;
    hierarchy.cut_into(count)
}

/// Returns the level at which [`segment`] cuts a hierarchy whose highest level is `max_level`.
///
/// In a low-contrast image, the strongest boundaries are kept if they exceed the noise.
pub(crate) fn compute_cut_level(max_level: f32) -> f32 {
    (MAX_RELATIVE_CUT_LEVEL * max_level).clamp(MIN_CUT_LEVEL, DEFAULT_CUT_LEVEL)
}

/// Returns the number of working pixels that [`segment`] uses for `n_segments` regions in 2-D.
pub(crate) fn compute_working_pixels(n_segments: usize) -> usize {
    n_segments.saturating_mul(WORKING_PIXELS_PER_SEGMENT).max(WORKING_PIXELS)
}

/// Builds a hierarchy from the watershed of a detector's boundary map, by merging the basins in
/// ascending order of boundary strength.
///
/// Region boundaries follow the image at full resolution, regardless of the working scale. The
/// levels are calibrated so that the regions at 0.5 best match human annotations. With
/// [`Detector::Auto`], an image of many small objects uses its color gradient magnitude instead.
///
/// ```
/// # use partita::{Control, ImageView, methods::contour_hierarchy};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let hierarchy = contour_hierarchy(&image, &Default::default(), Control::NONE)?;
/// assert_eq!(hierarchy.cut_into(2)?.sizes()?, [0, 1200, 1200]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// As for [`boundaries`](crate::boundaries::boundaries).
pub fn contour_hierarchy(
    image: &ImageView,
    options: &BoundaryOptions,
    control: Control,
) -> Result<Hierarchy> {
    let (hierarchy, _) = build_hierarchy(image, options, 1, true, control)?;
    Ok(hierarchy)
}

/// Builds a [`contour_hierarchy`] from a user-supplied boundary map.
///
/// `strength` has one band, is higher on boundaries, and its data range is mapped to 0 to 1. A
/// level is a soft minimum of the map along a boundary, minus 0.7 times its mean inside the
/// regions.
///
/// ```
/// # use partita::{Control, ImageView, methods::hierarchy_of_boundaries};
/// let ridges = ImageView::interleaved(&[0.0, 0.2, 0.0, 0.0, 0.9, 0.0], &[1, 6], 1)?;
/// let hierarchy = hierarchy_of_boundaries(&ridges, Control::NONE)?;
/// assert_eq!(hierarchy.leaves().count(), 3);
/// assert_eq!(hierarchy.cut_into(2)?.ids()[..4], [1, 1, 1, 1]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `strength` has more than one band, an allocation fails or the call is canceled.
pub fn hierarchy_of_boundaries(strength: &ImageView, control: Control) -> Result<Hierarchy> {
    let actual = format_args!("{} bands", strength.band_count);
    require(strength.band_count == 1, "boundaries", actual, "a single-band image")?;
    let mut strength =
        PreparedImage::new(strength, control)?.planes(control.for_stage(0.0, 0.1))?;
    strength.map_values(|value| (value / MAX_INTENSITY).clamp(0.0, 1.0));
    let leaves = leaves::label_basins(&strength, control.for_stage(0.1, 0.4))?;
    merge_by_user_map(leaves, &strength, control.for_stage(0.4, 1.0))
}

/// Returns a hierarchy with at least `min_leaf_count` leaves, or one for each pixel, and the level
/// that noise reaches in it. Unless `allow_small_objects` is true, a boundary detector always runs.
pub(crate) fn build_hierarchy(
    image: &ImageView,
    options: &BoundaryOptions,
    min_leaf_count: usize,
    allow_small_objects: bool,
    control: Control,
) -> Result<(Hierarchy, f32)> {
    let source = PreparedImage::new(image, control)?;
    let working_dims = options.get_working_dims(source.grid())?;
    let read_colors = |control| source.perceptual(ColorSpace::Lab, control);
    let tests_small_objects = allow_small_objects
        && matches!(options.detector, Detector::Auto)
        && source.bands() <= MAX_SMALL_OBJECT_BANDS;
    let colors =
        if tests_small_objects { Some(read_colors(control.for_stage(0.0, 0.05))?) } else { None };
    let small_objects = match &colors {
        Some(colors) => {
            SmallObjectImage::detect_objects(colors, working_dims, control.for_stage(0.05, 0.1))?
        }
        None => None,
    };
    let (strength, discount, noise_level) = match small_objects {
        Some(SmallObjectImage { gradient, discount }) => (gradient, Some(discount), 0.0),
        None => {
            let strength = detect_boundaries(&source, options, control.for_stage(0.1, 0.6))?;
            let noise_level = estimate_noise_level(&strength, options.uses_network(&source)?)?;
            (strength, None, noise_level)
        }
    };

    let pixel_area = strength.grid.pixels() as f32 / source.grid().pixels() as f32;
    let seeds = leaves::find_seeds(&strength, source.grid(), control.for_stage(0.6, 0.65))?;
    let strength = resample_to(strength, source.grid(), control.for_stage(0.65, 0.7))?;
    let colors = match colors {
        Some(colors) => colors,
        None => read_colors(control.for_stage(0.7, 0.75))?,
    };
    let leaves =
        leaves::flood_from_seeds(&seeds, &strength, &colors, control.for_stage(0.75, 0.9))?;
    drop(seeds);
    let leaves = leaves::split_leaves(leaves, min_leaf_count, control.for_stage(0.9, 0.92))?;

    let control = control.for_stage(0.92, 1.0);
    let hierarchy = match discount {
        Some(discount) => {
            let discount = discount.with_pixel_area(pixel_area, source.grid());
            merge_by_gradient(leaves, &strength, Some((&colors, discount)), control)?
        }
        None => merge_by_detector_map(leaves, &strength, &colors, pixel_area, control)?,
    };
    Ok((hierarchy, noise_level))
}

/// Returns the hierarchy level that noise reaches in a detector's boundary map.
fn estimate_noise_level(strength: &Planes, is_from_network: bool) -> Result<f32> {
    let noise_floor = MapSample::new(strength)?.compute_quantile(NOISE_FLOOR_QUANTILE, 0.0);
    let min_level = if is_from_network { NETWORK_NOISE_LEVEL } else { 0.0 };
    Ok(convert_cost_to_level(NOISE_FLOOR_FACTOR * noise_floor).max(min_level))
}
