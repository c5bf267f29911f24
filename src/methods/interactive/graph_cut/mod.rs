//! Interactive graph cut segmentation from seeds with any number of labels (after Boykov and
//! Jolly, ICCV 2001).

mod coarse_solver;
mod denoise;
mod geodesic_prior;

use std::sync::PoisonError;

use self::coarse_solver::solve_coarse_level;
use super::{Canvas, CoarseSolution, NO_SEED, PottsSolver, ResolutionLevel, Scribbles};
use crate::error::{require, require_length, require_non_negative};
use crate::grid::BoundingBox;
use crate::{Control, Grid, ImageView, Result, memory};

/// The options of [`graph_cut`].
///
/// ```
/// # use partita::{Control, ImageView, methods::{GraphCutOptions, graph_cut}};
/// let image = ImageView::interleaved(&[9u8, 200, 200, 200], &[1, 4], 1)?;
/// let options = GraphCutOptions::default().with_edges_only(true);
/// assert_eq!(graph_cut(&image, &[1, 0, 0, 2], &options, Control::NONE)?, [1, 2, 2, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct GraphCutOptions {
    /// The weight of the boundary term, as a multiple of the default.
    pub smoothness: f32,
    /// Whether each connected component must contain a seed of its label. The label with the most
    /// pixels on the image border is exempt, so that objects keep their holes.
    pub connected: bool,
    /// Whether to minimize only the boundary term, at full resolution with hard seeds, as Boykov
    /// and Jolly (2001) do. This is exact for two labels. The other options then have no effect.
    pub edges_only: bool,
}

impl Default for GraphCutOptions {
    fn default() -> Self {
        Self { smoothness: 1.0, connected: true, edges_only: false }
    }
}

/// Segments an image by graph cuts, assigning each valid pixel one of the ids in `seeds`.
///
/// In `seeds`, 0 means no seed. The data term of a label combines a Gaussian mixture appearance
/// model with the geodesic distance to its seeds, and the boundary term is low along image edges.
/// Seed pixels keep their ids. Nodata pixels get 0, and seeds on them are ignored.
///
/// ```
/// use partita::methods::{GraphCutOptions, graph_cut};
/// use partita::{Control, ImageView};
///
/// let image = ImageView::interleaved(&[9u8, 9, 9, 9, 200, 200], &[1, 6], 1)?;
/// let labels = graph_cut(&image, &[3, 0, 0, 0, 0, 7], &GraphCutOptions::default(), Control::NONE)?;
/// assert_eq!(labels, [3, 3, 3, 3, 7, 7]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if `seeds` does not have one element per pixel or is 0 on every valid pixel,
/// `smoothness` is negative or not finite, an allocation fails, or the call is canceled.
pub fn graph_cut(
    image: &ImageView,
    seeds: &[u32],
    options: &GraphCutOptions,
    control: Control,
) -> Result<Vec<u32>> {
    let canvas = Canvas::new(image, control.for_stage(0.0, 0.2))?;
    canvas.graph_cut(seeds, options, control.for_stage(0.2, 1.0))
}

impl Canvas {
    /// Runs [`graph_cut`] on this image.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{Canvas, GraphCutOptions}};
    /// let image = ImageView::interleaved(&[9u8, 9, 200, 200], &[1, 4], 1)?;
    /// let canvas = Canvas::new(&image, Control::NONE)?;
    /// let labels = canvas.graph_cut(&[5, 0, 0, 8], &GraphCutOptions::default(), Control::NONE)?;
    /// assert_eq!(labels, [5, 5, 8, 8]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails as [`graph_cut`] does.
    pub fn graph_cut(
        &self,
        seeds: &[u32],
        options: &GraphCutOptions,
        control: Control,
    ) -> Result<Vec<u32>> {
        let grid = self.grid();
        require_non_negative("smoothness", options.smoothness)?;
        require_length("seeds", seeds.len(), grid.pixels())?;
        let scribbles = Scribbles::new(grid, seeds)?;
        let mut seed_ids = scribbles.list_labels_by_size();
        let label_count = seed_ids.len();
        if label_count < 2 {
            let is_all_nodata = || !(0..grid.pixels()).any(|pixel| grid.is_valid(pixel));
            require(
                label_count > 0 || is_all_nodata(),
                "seeds",
                "0 on every valid pixel",
                "nonzero on at least one valid pixel",
            )?;
            return build_id_map(grid, &|_| seed_ids[0]);
        }
        if options.edges_only {
            seed_ids.sort_unstable();
            let scribbles = scribbles.relabel(&seed_ids);
            let labels = self.minimize_boundary_term(&scribbles, label_count, control)?;
            return build_id_map(grid, &|pixel| seed_ids[labels[pixel] as usize]);
        }

        let scribbles = scribbles.relabel(&seed_ids);
        let solve = |level, seed_map: &[u32], control| {
            let &GraphCutOptions { smoothness, connected, .. } = options;
            solve_coarse_level(level, seed_map, label_count, smoothness, connected, control)
        };
        let level = self.select_working_level(&BoundingBox::from_grid(grid)).clone();
        let seed_map = scribbles.to_seed_map(&level)?;
        let mut solution = solve(level, &seed_map, control.for_stage(0.0, 0.4))?;
        let crop =
            self.crop_to_small_objects(&solution, &scribbles, control.for_stage(0.4, 0.4))?;
        if let Some((level, seed_map)) = crop {
            let finer_solution = solve(level, &seed_map, control.for_stage(0.4, 0.7))?;
            solution =
                CoarseSolution { background_label: solution.background_label, ..finer_solution };
        }
        solution.refine(
            self,
            &scribbles,
            |label| seed_ids[label as usize],
            control.for_stage(0.7, 1.0),
        )
    }

    /// Cuts the full-resolution image with hard seeds and no data term.
    fn minimize_boundary_term(
        &self,
        scribbles: &Scribbles,
        label_count: usize,
        control: Control,
    ) -> Result<Vec<u32>> {
        /// Without a data term, this only sets the precision of the integer edge weights.
        const SMOOTHNESS: f32 = 256.0;
        let level = &self.pyramid[0];
        let is_binary = label_count == 2;
        let lock_cache = || self.cached_solver.lock().unwrap_or_else(PoisonError::into_inner);
        let cached_solver = lock_cache().take().filter(|_| is_binary);
        let mut solver = match cached_solver {
            Some(solver) => solver,
            None => PottsSolver::from_level(
                level,
                label_count,
                SMOOTHNESS,
                control.for_stage(0.0, 0.1),
            )?,
        };
        let labels =
            solver.solve(&[], &scribbles.to_seed_map(level)?, control.for_stage(0.1, 1.0))?;
        *lock_cache() = is_binary.then_some(solver);
        Ok(labels)
    }

    /// Returns a crop of a finer level around the objects of `solution`, and its seed map, if the
    /// crop covers at most 1/8 of the image. The interior sides of the crop are background seeds.
    fn crop_to_small_objects(
        &self,
        solution: &CoarseSolution,
        scribbles: &Scribbles,
        control: Control,
    ) -> Result<Option<(ResolutionLevel, Vec<u32>)>> {
        let Some(image_box) = self.find_objects_box(solution, scribbles) else { return Ok(None) };
        let full_level = self.select_working_level(&image_box);
        let is_finer = full_level.shift != solution.level.shift;
        if !is_finer || image_box.pixel_count() > self.grid().pixels() / 8 {
            return Ok(None);
        }
        let crop_box = full_level.project_box(&image_box);
        let level = full_level.crop(&crop_box, control)?;
        let mut seed_map = scribbles.to_seed_map(&level)?;
        for (position, seed) in crop_box.positions().zip(&mut seed_map) {
            if *seed == NO_SEED && crop_box.is_on_interior_side(position, full_level.grid()) {
                *seed = solution.background_label;
            }
        }
        Ok(Some((level, seed_map)))
    }

    /// Returns the padded, full-resolution bounding box of the pixels and the seeds of all labels
    /// but the background, or `None` if every valid pixel is background.
    fn find_objects_box(
        &self,
        solution: &CoarseSolution,
        scribbles: &Scribbles,
    ) -> Option<BoundingBox> {
        let CoarseSolution { level, labels, background_label, prior_costs, .. } = solution;
        let object_pixels = (0..labels.len())
            .filter(|&pixel| labels[pixel] != *background_label && level.grid().is_valid(pixel));
        let object_positions = object_pixels.map(|pixel| level.grid().unravel_index(pixel));
        let mut coarse_box = BoundingBox::from_positions(object_positions)?;
        // Seeds of several labels may fall in one coarse pixel, which then hides some of them.
        let object_labels = (0..prior_costs.len() as u32).filter(|label| label != background_label);
        for seed_box in object_labels.filter_map(|label| scribbles.compute_bounding_box(label)) {
            coarse_box = coarse_box.union(&level.project_box(&seed_box));
        }
        Some(coarse_box.pad_by_fraction(0.25, level.grid()).map_ranges(|axis, range| {
            let shift = level.shift[axis];
            range.start << shift..self.grid().dims()[axis].min(range.end << shift)
        }))
    }
}

/// Returns `get_id(pixel)` for each valid pixel of `grid`, and 0 for nodata.
fn build_id_map(grid: &Grid, get_id: &dyn Fn(usize) -> u32) -> Result<Vec<u32>> {
    let pixels = 0..grid.pixels();
    memory::collect(pixels.map(|pixel| if grid.is_valid(pixel) { get_id(pixel) } else { 0 }))
}
