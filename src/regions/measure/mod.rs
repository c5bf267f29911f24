//! Measurements of the regions of a label image: shape, intensity and adjacency.

mod accumulators;
mod adjacency;
mod moments;
mod statistics;

pub(super) use accumulators::RegionAccumulators;
pub use adjacency::{Adjacency, adjacency};
pub use statistics::{AxisColumns, BandColumns, Statistics, statistics};
