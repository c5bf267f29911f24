//! The BSDS boundary counts and region scores of one image, at each threshold or parameter setting.

use rayon::prelude::*;

use super::ball::Ball;
use super::bitmap::Bitmap;
use super::boundaries::{BoundaryCounts, count_matches, extract_boundary};
use super::contingency::{ContingencyTable, GroundTruthRegions, RegionScores};
use super::strength_map::StrengthMap;
use super::thinning::thin_bitmap;
use super::ucm_regions::score_ucm_regions;
use crate::error::{require, require_fraction, require_length};
use crate::image::with_samples;
use crate::{Control, Grid, Result, Sample};

/// The benchmark's maximum distance between matched pixels, as a fraction of the image diagonal.
pub const MAX_DISTANCE: f64 = 0.0075;

const MAX_THRESHOLDS: usize = u16::MAX as usize;

/// A method's output for one image.
///
/// ```
/// # use partita::{Control, Grid, evaluate::{Candidate, MAX_DISTANCE, StrengthMap, score}};
/// # let grid = Grid::new(&[8, 8])?;
/// # let ground_truth: Vec<u32> = (0..64).map(|i| i % 8 / 4).collect();
/// // `ground_truth` splits an 8 by 8 `grid` into left and right.
/// let strength: Vec<f32> = (0..64).map(|i| if i % 8 == 3 { 0.6 } else { 0.0 }).collect();
/// let candidate = Candidate::SoftMap(StrengthMap::new(&strength), &[0.5, 0.7]);
/// let scores = score(&grid, candidate, &[&ground_truth], MAX_DISTANCE, Control::NONE)?;
/// assert_eq!(scores.boundaries[0].predicted, 8);
/// assert_eq!(scores.boundaries[1].predicted, 0);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Candidate<'a> {
    /// A label map for each parameter setting of the method, 2-D or 3-D.
    Labels(&'a [&'a [u32]]),
    /// A boundary strength for each pixel of a 2-D image, and ascending thresholds to apply to it.
    SoftMap(StrengthMap<'a>, &'a [f64]),
    /// An ultrametric contour map in the layout of [`Hierarchy::ucm`](crate::Hierarchy::ucm), and
    /// ascending thresholds. Unlike a soft map, it also defines regions.
    Ucm(StrengthMap<'a>, &'a [f64]),
}

/// The scores of one image.
///
/// ```
/// # use partita::{Control, Grid, evaluate::{Candidate, MAX_DISTANCE, score}};
/// # let grid = Grid::new(&[8, 8])?;
/// # let ground_truth: Vec<u32> = (0..64).map(|i| i % 8 / 4).collect();
/// // `ground_truth` splits an 8 by 8 `grid` into left and right.
/// let settings = Candidate::Labels(&[&[0; 64], &ground_truth]);
/// let scores = score(&grid, settings, &[&ground_truth], MAX_DISTANCE, Control::NONE)?;
/// assert_eq!(scores.regions[0].covering, 0.5);
/// assert_eq!(scores.best_covering, 1.0);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Scores {
    /// The boundary counts at each threshold or setting.
    pub boundaries: Vec<BoundaryCounts>,
    /// The region scores at each threshold or setting. Empty for a soft map.
    pub regions: Vec<RegionScores>,
    /// The covering with the best threshold or setting for each ground-truth region.
    pub best_covering: f64,
}

/// Scores a candidate against one or more ground-truth label maps. The grid's mask is ignored.
///
/// Boundary pixels are matched one to one with those of each ground truth, within `max_distance`
/// times the diagonal. The matching has the maximum size, and then the minimum total distance.
///
/// ```
/// # use partita::{Control, Grid, evaluate::{Candidate, MAX_DISTANCE, score}};
/// # let grid = Grid::new(&[8, 8])?;
/// # let ground_truth: Vec<u32> = (0..64).map(|i| i % 8 / 4).collect();
/// // `ground_truth` splits an 8 by 8 `grid` into left and right.
/// let perfect = Candidate::Labels(&[&ground_truth]);
/// let scores = score(&grid, perfect, &[&ground_truth], MAX_DISTANCE, Control::NONE)?;
/// assert_eq!(scores.regions[0].rand_index, 1.0);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `truths` or `candidate` is empty, a map's length does not match the grid, the thresholds are
/// not ascending, `max_distance` is outside 0 to 1, an allocation fails, or the call is canceled.
pub fn score(
    grid: &Grid,
    candidate: Candidate,
    truths: &[&[u32]],
    max_distance: f64,
    control: Control,
) -> Result<Scores> {
    require_fraction("max_distance", max_distance)?;
    require(!truths.is_empty(), "truths", "an empty list", "one or more label maps")?;
    for ground_truth in truths {
        require_length("truths", ground_truth.len(), grid.pixels())?;
    }
    candidate.validate(grid)?;

    let (boundaries, region_results) = rayon::join(
        || score_boundaries(grid, candidate, truths, max_distance, control),
        || score_regions(grid, candidate, truths, control),
    );
    let (regions, best_covering) = region_results?;
    Ok(Scores { boundaries: boundaries?, regions, best_covering })
}

/// Returns the boundary counts at each threshold or setting.
fn score_boundaries(
    grid: &Grid,
    candidate: Candidate,
    ground_truths: &[&[u32]],
    max_distance: f64,
    control: Control,
) -> Result<Vec<BoundaryCounts>> {
    let axes = grid.dims().into_iter().zip(grid.spacing()).skip(3 - grid.ndim());
    let squared_extents = axes.map(|(len, size)| (len as f64 * f64::from(size)).powi(2));
    let diagonal = squared_extents.sum::<f64>().sqrt();
    let ball = Ball::new(grid, max_distance * diagonal)?;
    let ground_truths = extract_all_boundaries(grid, ground_truths, control)?;
    let mut predictions = candidate.compute_boundary_maps(grid, control)?;
    // In descending order, each threshold only adds pixels, except for a few that thinning moves.
    predictions.reverse();
    let mut counts = count_matches(&predictions, &ground_truths, &ball, control)?;
    counts.reverse();
    Ok(counts)
}

/// Returns the region scores at each threshold or setting, and the best covering.
fn score_regions(
    grid: &Grid,
    candidate: Candidate,
    ground_truths: &[&[u32]],
    control: Control,
) -> Result<(Vec<RegionScores>, f64)> {
    let mut ground_truths = GroundTruthRegions::new(ground_truths)?;
    let scores = match candidate {
        Candidate::SoftMap(..) => Vec::new(),
        Candidate::Ucm(ucm, thresholds) => {
            with_samples!(ucm.0, values => {
                score_ucm_regions(grid, values, thresholds, &mut ground_truths, control)?
            })
        }
        Candidate::Labels(label_maps) => {
            let scores = label_maps.iter().map(|labels| {
                control.check_cancellation()?;
                let table = ContingencyTable::new(labels, &ground_truths)?;
                ground_truths.score_table(&table)
            });
            scores.collect::<Result<_>>()?
        }
    };
    Ok((scores, ground_truths.compute_best_covering()))
}

impl Candidate<'_> {
    fn validate(self, grid: &Grid) -> Result<()> {
        match self {
            Self::Labels(label_maps) => {
                let expected = "one or more label maps";
                require(!label_maps.is_empty(), "candidate", "an empty list", expected)?;
                let mut lengths = label_maps.iter().map(|labels| labels.len());
                lengths.try_for_each(|len| require_length("candidate", len, grid.pixels()))
            }
            Self::SoftMap(strengths, thresholds) => {
                validate_strength_map(grid, strengths, grid.pixels())?;
                validate_thresholds(thresholds)
            }
            Self::Ucm(ucm, thresholds) => {
                validate_strength_map(
                    grid,
                    ucm,
                    (2 * grid.row_count() + 1) * (2 * grid.width() + 1),
                )?;
                validate_thresholds(thresholds)
            }
        }
    }

    /// Returns the thinned boundary at each threshold or setting.
    fn compute_boundary_maps(self, grid: &Grid, control: Control) -> Result<Vec<Bitmap>> {
        let width = grid.width();
        match self {
            Self::Labels(label_maps) => extract_all_boundaries(grid, label_maps, control),
            Self::SoftMap(strengths, thresholds) => {
                with_samples!(strengths.0, values => {
                    threshold_and_thin(grid, values, [width, 1], thresholds, control)
                })
            }
            Self::Ucm(ucm, thresholds) => {
                // Each pixel takes the value at its bottom-right corner.
                let ucm_width = 2 * width + 1;
                with_samples!(ucm.0, values => {
                    let corners = &values[2 * ucm_width + 2..];
                    threshold_and_thin(grid, corners, [2 * ucm_width, 2], thresholds, control)
                })
            }
        }
    }
}

fn validate_strength_map(grid: &Grid, strengths: StrengthMap, expected_len: usize) -> Result<()> {
    require(grid.ndim() == 2, "candidate", "a boundary map", "labels if the image is 3-D")?;
    require_length("candidate", with_samples!(strengths.0, values => values.len()), expected_len)
}

fn validate_thresholds(thresholds: &[f64]) -> Result<()> {
    let actual = format_args!("length {}", thresholds.len());
    let expected = format_args!("of length 1 to {MAX_THRESHOLDS}");
    require((1..=MAX_THRESHOLDS).contains(&thresholds.len()), "thresholds", actual, expected)?;
    let is_ascending = thresholds.is_sorted() && !thresholds[0].is_nan();
    require(is_ascending, "thresholds", "unsorted values or NaN", "in ascending order")
}

/// Returns, for each of the ascending `thresholds`, the thinned set of pixels whose strength is at
/// least that threshold. The strides give the layout of the pixels in `strengths`.
fn threshold_and_thin<T: Sample>(
    grid: &Grid,
    strengths: &[T],
    [y_stride, x_stride]: [usize; 2],
    thresholds: &[f64],
    control: Control,
) -> Result<Vec<Bitmap>> {
    let mut maps = thresholds.iter().map(|_| Bitmap::new(grid)).collect::<Result<Vec<_>>>()?;
    // Each pixel is first set only in the map of the highest threshold that it reaches.
    for y in 0..grid.row_count() {
        let row = strengths[y * y_stride..].iter().step_by(x_stride).take(grid.width());
        let row = row.map(|strength| strength.to_f64());
        for (x, strength) in row.enumerate().filter(|&(_, strength)| strength >= thresholds[0]) {
            let index = thresholds.partition_point(|&threshold| threshold <= strength) - 1;
            let map = &mut maps[index];
            map.toggle_bit(map.get_bit_index(y, x));
        }
        control.check_cancellation()?;
    }
    // A cumulative union then adds it to the maps of all lower thresholds.
    for index in (1..maps.len()).rev() {
        let (lower_maps, higher_maps) = maps.split_at_mut(index);
        lower_maps[index - 1].combine_words(&higher_maps[0], |lower, higher| lower | higher);
    }
    maps.par_iter_mut().try_for_each(|map| thin_bitmap(map, control))?;
    Ok(maps)
}

fn extract_all_boundaries(
    grid: &Grid,
    label_maps: &[&[u32]],
    control: Control,
) -> Result<Vec<Bitmap>> {
    label_maps.par_iter().map(|labels| extract_boundary(grid, labels, control)).collect()
}
