//! GrabCut (Rother, Kolmogorov and Blake, SIGGRAPH 2004): foreground extraction from a bounding
//! box, a trimap or both.

mod iterated_cuts;
mod matting;
mod matting_band;
mod tightness;

use std::ops::Range;

use self::iterated_cuts::{GrabCutProblem, GrabCutSolution, compute_seed_priors};
pub use self::matting::{Matte, matte};
use self::tightness::TightnessPrior;
use super::{Canvas, CoarseSolution, Scribbles};
use crate::error::{require, require_length, require_non_negative};
use crate::grid::BoundingBox;
use crate::{Control, ImageView, Result};

const BACKGROUND_LABEL: u32 = 0;
const OBJECT_LABEL: u32 = 1;

const TRIMAP_UNKNOWN: u32 = 0;
const TRIMAP_OBJECT: u32 = 1;
const TRIMAP_BACKGROUND: u32 = 2;

/// The cost in nats of a unit of boundary, per pixel of the box's side length.
const SMOOTHNESS_PER_SIDE_PIXEL: f32 = 0.3;
/// The background model is fitted to a margin around the box, of this fraction of its length.
const BACKGROUND_MARGIN_FRACTION: f32 = 0.1;

/// The options of [`grabcut`].
///
/// ```
/// # use partita::{Control, ImageView, methods::{GrabCutOptions, GrabCutHints, grabcut}};
/// # let is_inside = |i: usize| (5..15).contains(&(i / 20)) && (5..15).contains(&(i % 20));
/// # let pixels: Vec<u8> = (0..400).map(|i| if is_inside(i) { 200 } else { 30 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[20, 20], 1)?;
/// // `image` is 20 by 20, with a bright 10 by 10 square in the center.
/// let hints = GrabCutHints::default().with_bounds(Some(&[3..17, 3..17])).with_trimap(None);
/// let options = GrabCutOptions::default().with_tight(Some(false)).with_max_iter(2);
/// assert!(grabcut(&image, hints, &options, Control::NONE)?[10 * 20 + 10]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct GrabCutOptions {
    /// The weight of the boundary term, as a multiple of the default.
    pub smoothness: f32,
    /// Whether to apply the tightness prior, which requires the object to come near every side of
    /// its box. `None` applies it only if the object would otherwise collapse.
    pub tight: Option<bool>,
    /// The maximum number of iterations of model fitting and cutting.
    pub max_iter: usize,
}

impl Default for GrabCutOptions {
    fn default() -> Self {
        Self { smoothness: 1.0, tight: None, max_iter: 6 }
    }
}

/// The user input of [`grabcut`]: a bounding box, a trimap or both.
///
/// ```
/// # use partita::{Control, ImageView, methods::{GrabCutOptions, GrabCutHints, grabcut}};
/// # let is_inside = |i: usize| (5..15).contains(&(i / 20)) && (5..15).contains(&(i % 20));
/// # let pixels: Vec<u8> = (0..400).map(|i| if is_inside(i) { 200 } else { 30 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[20, 20], 1)?;
/// // `image` is 20 by 20, with a bright 10 by 10 square in the center.
/// let mut trimap = [0; 400];
/// trimap[10 * 20 + 10] = 1;
/// trimap[0] = 2;
/// let hints = GrabCutHints::default().with_trimap(Some(&trimap));
/// let mask = grabcut(&image, hints, &GrabCutOptions::default(), Control::NONE)?;
/// assert_eq!(mask.iter().filter(|&&is_object| is_object).count(), 100);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct GrabCutHints<'a> {
    /// The bounding box, as a range for each axis, which is clipped to the image. Pixels outside
    /// it are background unless `trimap` labels them.
    pub bounds: Option<&'a [Range<usize>]>,
    /// For each pixel, 1 for object, 2 for background, or 0 for unknown.
    pub trimap: Option<&'a [u32]>,
}

/// Extracts an object with GrabCut, and returns its mask. Nodata pixels are `false`.
///
/// ```
/// use partita::methods::{GrabCutOptions, GrabCutHints, grabcut};
/// use partita::{Control, ImageView};
///
/// let is_inside = |i: usize| (5..15).contains(&(i / 20)) && (5..15).contains(&(i % 20));
/// let pixels: Vec<u8> = (0..400).map(|i| if is_inside(i) { 200 } else { 30 }).collect();
/// let image = ImageView::interleaved(&pixels, &[20, 20], 1)?;
/// let hints = GrabCutHints::default().with_bounds(Some(&[3..17, 3..17])).with_trimap(None);
/// let mask = grabcut(&image, hints, &GrabCutOptions::default(), Control::NONE)?;
/// assert!((0..400).all(|i| mask[i] == is_inside(i)));
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if `hints` has neither a box nor a seed, the box contains no pixel, the trimap has the
/// wrong length or a value above 2, an option is out of range, an allocation fails, or the call is
/// canceled.
pub fn grabcut(
    image: &ImageView,
    hints: GrabCutHints,
    options: &GrabCutOptions,
    control: Control,
) -> Result<Vec<bool>> {
    let canvas = Canvas::new(image, control.for_stage(0.0, 0.2))?;
    canvas.grabcut(hints, options, control.for_stage(0.2, 1.0))
}

impl Canvas {
    /// Runs [`grabcut`] on this image.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{Canvas, GrabCutOptions, GrabCutHints}};
    /// # let is_inside = |i: usize| (5..15).contains(&(i / 20)) && (5..15).contains(&(i % 20));
    /// # let pixels: Vec<u8> = (0..400).map(|i| if is_inside(i) { 200 } else { 30 }).collect();
    /// # let image = ImageView::interleaved(&pixels, &[20, 20], 1)?;
    /// // `image` is 20 by 20, with a bright 10 by 10 square in the center.
    /// let canvas = Canvas::new(&image, Control::NONE)?;
    /// let hints = GrabCutHints::default().with_bounds(Some(&[3..17, 3..17])).with_trimap(None);
    /// let mask = canvas.grabcut(hints, &GrabCutOptions::default(), Control::NONE)?;
    /// assert_eq!(mask.iter().filter(|&&is_object| is_object).count(), 100);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails as [`grabcut`] does.
    pub fn grabcut(
        &self,
        hints: GrabCutHints,
        options: &GrabCutOptions,
        control: Control,
    ) -> Result<Vec<bool>> {
        require_non_negative("smoothness", options.smoothness)?;
        require(options.max_iter > 0, "max_iter", 0, "at least 1")?;
        let user_box = hints.bounds.map(|bounds| self.clip_bounds(bounds)).transpose()?;
        let mut scribbles = self.encode_trimap(hints)?;
        let object_box = match (&user_box, scribbles.compute_bounding_box(OBJECT_LABEL)) {
            // Object seeds outside the user's box extend it.
            (Some(user_box), Some(seed_box)) if user_box.union(&seed_box) != *user_box => {
                user_box.union(&seed_box.pad_by_fraction(0.25, self.grid()))
            }
            (Some(user_box), _) => user_box.clone(),
            (None, _) => self.find_non_background_box(hints.trimap.unwrap_or_default()),
        };
        let full_level = self.select_working_level(&object_box);
        let crop_box = full_level
            .project_box(&object_box)
            .pad_by_fraction(BACKGROUND_MARGIN_FRACTION, full_level.grid());
        let level = full_level.crop(&crop_box, control.without_progress())?;

        // Only the user's seeds give priors. The pixels outside the box are hard constraints too.
        let user_seed_map = scribbles.to_seed_map(&level)?;
        scribbles.object_box = Some(object_box.clone());
        let level_object_box = level.project_box(&object_box);
        let smoothness =
            options.smoothness * SMOOTHNESS_PER_SIDE_PIXEL * level_object_box.mean_side_length();
        let problem = GrabCutProblem {
            level: &level,
            seed_map: scribbles.to_seed_map(&level)?,
            prior_costs: compute_seed_priors(&level, &user_seed_map, control.without_progress())?,
            object_box: level_object_box,
            smoothness,
            max_iterations: options.max_iter,
        };
        let tightness = user_box.as_ref().map(|user_box| {
            TightnessPrior::new(&level, level.project_box(user_box), &problem.seed_map)
        });
        let initial_groups = problem.select_initial_groups(user_box.is_some(), control)?;
        let GrabCutSolution { labels, prior_costs, .. } = match (tightness, options.tight) {
            (Some(tightness), Some(true)) => {
                problem.solve(&initial_groups, Some(&tightness), control.for_stage(0.0, 0.7))?
            }
            (Some(tightness), None) => {
                let unconstrained =
                    problem.solve(&initial_groups, None, control.for_stage(0.0, 0.5))?;
                let control = control.for_stage(0.5, 0.7);
                problem.retry_with_tightness(unconstrained, &initial_groups, &tightness, control)?
            }
            _ => problem.solve(&initial_groups, None, control.for_stage(0.0, 0.7))?,
        };
        let background_label = BACKGROUND_LABEL;
        let solution = CoarseSolution { level, labels, background_label, prior_costs, smoothness };
        solution.refine(
            self,
            &scribbles,
            |label| label == OBJECT_LABEL,
            control.for_stage(0.7, 1.0),
        )
    }

    /// Validates `bounds` and clips it to the image.
    fn clip_bounds(&self, bounds: &[Range<usize>]) -> Result<BoundingBox> {
        let shape = self.grid().shape();
        require_length("box", 2 * bounds.len(), 2 * shape.len())?;
        let clipped = BoundingBox::from_grid(self.grid()).map_ranges(|axis, full_range| {
            // A 2-D image has no bounds for the slice axis.
            match (axis + shape.len()).checked_sub(3) {
                Some(index) => bounds[index].start..bounds[index].end.min(full_range.end),
                None => full_range.clone(),
            }
        });
        require(
            clipped.pixel_count() > 0,
            "box",
            format_args!("the ranges {bounds:?}"),
            format_args!("non-empty within the image of shape {shape:?}"),
        )?;
        Ok(clipped)
    }

    /// Validates the trimap, and converts its values to the background and object labels.
    fn encode_trimap(&self, GrabCutHints { bounds, trimap }: GrabCutHints) -> Result<Scribbles> {
        let has_seeds = trimap.unwrap_or_default().iter().any(|&value| value != TRIMAP_UNKNOWN);
        let expected = "specified unless trimap has a nonzero value";
        require(has_seeds || bounds.is_some(), "box", "none", expected)?;
        let Some(trimap) = trimap else { return Ok(Scribbles::default()) };
        require_length("trimap", trimap.len(), self.grid().pixels())?;
        let scribbles = Scribbles::new(self.grid(), trimap)?;
        let max_value = scribbles.list_labels_by_size().into_iter().max().unwrap_or(0);
        require(
            max_value <= TRIMAP_BACKGROUND,
            "trimap",
            max_value as i32,
            "0 (unknown), 1 (object) or 2 (background)",
        )?;
        Ok(scribbles.relabel(&[TRIMAP_BACKGROUND, TRIMAP_OBJECT]))
    }

    /// Returns the bounding box of the pixels of `trimap` that are not background, or the full
    /// image if there are none.
    fn find_non_background_box(&self, trimap: &[u32]) -> BoundingBox {
        let grid = self.grid();
        let is_candidate = |&value: &u32| value != TRIMAP_BACKGROUND;
        let row_endpoints = trimap.chunks(grid.width()).enumerate().flat_map(|(row, values)| {
            let first = values.iter().position(is_candidate);
            let last = values.iter().rposition(is_candidate);
            [first, last]
                .into_iter()
                .flatten()
                .map(move |x| grid.unravel_index(grid.get_row_range(row).start + x))
        });
        BoundingBox::from_positions(row_endpoints).unwrap_or_else(|| BoundingBox::from_grid(grid))
    }
}
