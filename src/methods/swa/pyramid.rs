//! The SWA pyramid, and access to the graph and the statistics of each level.

use super::NodeStatistics;
#[cfg(feature = "python")]
use super::SpatialMoments;
use super::affinity::AffinityModel;
use super::pixel_level::PixelLevel;
use crate::error::require;
use crate::graph::Csr;
#[cfg(feature = "python")]
use crate::graph::coarsening::build_coarse_graph;
#[cfg(feature = "python")]
use crate::memory;
use crate::{Control, Grid, Result};

/// A sequence of successively coarser graphs, whose nodes are soft aggregates of pixels.
///
/// Level 0 has a node for each valid pixel, in raster order. The top level has a node for each
/// connected component of valid pixels.
///
/// ```
/// # use partita::{Control, ImageView, methods::{SwaOptions, swa}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let (_, pyramid) = swa(&image, &SwaOptions::default(), Control::NONE)?;
/// assert!(pyramid.node_counts().is_sorted_by(|finer, coarser| finer > coarser));
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Pyramid {
    pub(super) pixel_level: PixelLevel,
    pub(super) affinity_model: AffinityModel,
    /// The levels above the pixels: `levels[0]` is level 1.
    pub(super) levels: Vec<CoarseLevel>,
    /// The level whose segments are the leaves of the hierarchy.
    pub(super) leaf_level: usize,
}

/// A level of the pyramid above the pixels.
#[derive(Debug, Clone)]
pub(super) struct CoarseLevel {
    /// For each node, the index of its seed in the next finer level.
    pub seeds: Vec<u32>,
    /// The matrix P, with a row for each finer node and a column for each node of this level.
    pub interpolation: Csr,
    pub saliency: Vec<f32>,
    pub volumes: Vec<f32>,
    /// The graph and the statistics, which are stored for the leaf level and above.
    pub cache: Option<(Csr, NodeStatistics)>,
}

impl Pyramid {
    /// Returns the grid of the image.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{SwaOptions, swa}};
    /// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
    /// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
    /// # let (_, pyramid) = swa(&image, &SwaOptions::default().with_sigma(0.0), Control::NONE)?;
    /// // `pyramid` is built from a 40 by 60 image, dark on the left and bright on the right.
    /// assert_eq!(pyramid.grid().shape(), [40, 60]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn grid(&self) -> &Grid {
        &self.pixel_level.grid
    }

    /// Returns the number of nodes at each level.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{SwaOptions, swa}};
    /// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
    /// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
    /// # let (_, pyramid) = swa(&image, &SwaOptions::default().with_sigma(0.0), Control::NONE)?;
    /// // `pyramid` is built from a 40 by 60 image, dark on the left and bright on the right.
    /// assert!(matches!(pyramid.node_counts()[..], [2400, .., 1]));
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn node_counts(&self) -> Vec<usize> {
        let coarse_counts = self.levels.iter().map(|level| level.seeds.len());
        std::iter::once(self.pixel_level.node_count()).chain(coarse_counts).collect()
    }

    pub(super) fn validate_level(&self, level: usize, min_level: usize) -> Result<()> {
        let top_level = self.levels.len();
        let expected = format_args!("from {min_level} to {top_level} (the top level)");
        require((min_level..=top_level).contains(&level), "level", level, expected)
    }

    fn get_coarse_level(&self, level: usize) -> Result<&CoarseLevel> {
        self.validate_level(level, 1)?;
        Ok(&self.levels[level - 1])
    }

    /// Returns the graph and the statistics of `level`, if they are stored.
    pub(super) fn get_cache(&self, level: usize) -> Option<&(Csr, NodeStatistics)> {
        self.levels[level.checked_sub(1)?].cache.as_ref()
    }

    pub(super) fn build_pixel_graph(&self, control: Control) -> Result<Csr> {
        let mut graph = self.pixel_level.build_lattice(control)?;
        self.affinity_model.modulate_weights(&mut graph, &self.pixel_level.statistics, control)?;
        Ok(graph)
    }

    /// Returns the statistics of the level above `fine_statistics`, where `None` means level 0.
    pub(super) fn aggregate_statistics(
        &self,
        fine_statistics: Option<&NodeStatistics>,
        children: &Csr,
        control: Control,
    ) -> Result<NodeStatistics> {
        let fine_statistics = fine_statistics.unwrap_or(&self.pixel_level.statistics);
        fine_statistics.aggregate_children(children, &self.pixel_level, control)
    }

    /// Returns, for each node of `level`, the index of its seed in `level - 1`.
    ///
    /// # Errors
    /// If `level` is 0 or above the top level.
    #[cfg(feature = "python")]
    pub(crate) fn seeds(&self, level: usize) -> Result<&[u32]> {
        Ok(&self.get_coarse_level(level)?.seeds)
    }

    /// Returns the matrix P. Each row gives a node of `level - 1` as a convex combination of the
    /// nodes of `level`.
    ///
    /// # Errors
    /// If `level` is 0 or above the top level.
    pub(crate) fn interpolation(&self, level: usize) -> Result<&Csr> {
        Ok(&self.get_coarse_level(level)?.interpolation)
    }

    /// Returns each node's Γ: its boundary weight divided by its internal weight. Lower values are
    /// more salient.
    ///
    /// # Errors
    /// If `level` is above the top level, or allocation fails.
    #[cfg(feature = "python")]
    pub(crate) fn saliency(&self, level: usize) -> Result<Vec<f32>> {
        self.validate_level(level, 0)?;
        match level {
            0 => memory::allocate_filled(f32::INFINITY, self.pixel_level.node_count()),
            _ => memory::copy_slice(&self.levels[level - 1].saliency),
        }
    }

    /// Returns the statistics of the nodes of `level`.
    ///
    /// # Errors
    /// If `level` is above the top level, allocation fails, or the call is canceled.
    #[cfg(feature = "python")]
    pub(crate) fn compute_statistics(
        &self,
        level: usize,
        control: Control,
    ) -> Result<NodeStatistics> {
        self.validate_level(level, 0)?;
        if let Some((_, statistics)) = self.get_cache(level) {
            return statistics.try_clone();
        }
        let mut statistics = self.pixel_level.statistics.try_clone()?;
        if level == 0 {
            let nodes = 0..statistics.node_count();
            let positions = nodes.map(|node| self.pixel_level.compute_position(node));
            statistics.spatial_moments =
                memory::collect(positions.map(SpatialMoments::from_point))?;
        }
        for coarse_level in &self.levels[..level] {
            let children = coarse_level.interpolation.transpose()?;
            statistics = self.aggregate_statistics(Some(&statistics), &children, control)?;
        }
        Ok(statistics)
    }

    /// Returns the edge weights of `level`: PᵀWP, including its diagonal, times the affinities.
    ///
    /// # Errors
    /// If `level` is above the top level, allocation fails, or the call is canceled.
    #[cfg(feature = "python")]
    pub(crate) fn compute_graph(&self, level: usize, control: Control) -> Result<Csr> {
        self.validate_level(level, 0)?;
        if let Some((graph, _)) = self.get_cache(level) {
            return Ok(Csr {
                column_count: graph.column_count,
                row_starts: memory::copy_slice(&graph.row_starts)?,
                indices: memory::copy_slice(&graph.indices)?,
                values: memory::copy_slice(&graph.values)?,
            });
        }
        let mut graph = self.build_pixel_graph(control.for_step(0, level + 1))?;
        let mut statistics = None;
        for (index, CoarseLevel { interpolation, .. }) in self.levels[..level].iter().enumerate() {
            let children = interpolation.transpose()?;
            let control = control.for_step(index + 1, level + 1);
            graph = build_coarse_graph(&graph, None, interpolation, &children, control)?;
            let aggregated = self.aggregate_statistics(statistics.as_ref(), &children, control)?;
            let coarse_statistics = statistics.insert(aggregated);
            self.affinity_model.modulate_weights(&mut graph, coarse_statistics, control)?;
        }
        Ok(graph)
    }
}
