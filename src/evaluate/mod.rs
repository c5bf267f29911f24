//! Evaluation against ground truth, by the protocol of the Berkeley segmentation benchmark
//! (Arbeláez, Maire, Fowlkes and Malik, TPAMI 2011).
//!
//! A label map here has any `u32` for each pixel, in raster order. 0 is an ordinary label.
//!
//! ```
//! use partita::evaluate::{Candidate, MAX_DISTANCE, score};
//! use partita::{Control, Grid};
//!
//! let ground_truth: Vec<u32> = (0..200 * 200).map(|i| u32::from(i % 200 < 100)).collect();
//! let predicted: Vec<u32> = (0..200 * 200).map(|i| u32::from(i % 200 < 101)).collect();
//! let grid = Grid::new(&[200, 200])?;
//! let candidate = Candidate::Labels(&[&predicted]);
//! let scores = score(&grid, candidate, &[&ground_truth], MAX_DISTANCE, Control::NONE)?;
//! assert_eq!(scores.boundaries[0].matched_ground_truth, 200);
//! assert!(scores.regions[0].covering > 0.98);
//! # Ok::<(), partita::Error>(())
//! ```

mod assignment;
mod ball;
mod benchmark;
mod bitmap;
mod boundaries;
mod contingency;
mod hierarchy_overlaps;
mod maximum_matching;
mod strength_map;
mod superpixels;
mod thinning;
mod ucm_regions;

pub use benchmark::{Candidate, MAX_DISTANCE, Scores, score};
pub use boundaries::{BoundaryCounts, boundary_map};
pub use contingency::{Overlap, RegionScores, overlaps};
pub use hierarchy_overlaps::best_overlaps;
pub use strength_map::StrengthMap;
pub use superpixels::{boundary_recall, compactness, explained_variation};
