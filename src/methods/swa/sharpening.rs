//! Top-down interpolation and sharpening of the memberships of pixels in SWA aggregates.

use bytemuck::Zeroable;

use super::Pyramid;
use crate::error::require;
use crate::graph::Csr;
use crate::numeric::sort_key::{pack_cost_key, unpack_cost_key};
use crate::regions::label_connected_components;
use crate::{Connectivity, Control, Labels, Result, memory};

/// The number of nodes that a [`Membership`] stores.
const SLOT_COUNT: usize = 3;

/// The options for sharpening memberships during top-down interpolation.
///
/// ```
/// # use partita::{Control, ImageView, methods::{SwaOptions, swa}, methods::swa::SharpeningOptions};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// # let (_, pyramid) = swa(&image, &SwaOptions::default().with_sigma(0.0), Control::NONE)?;
/// // `pyramid` is built from a 40 by 60 image, dark on the left and bright on the right.
/// let soft = SharpeningOptions::default().with_snap(0.0).with_sweeps(0);
/// let memberships = pyramid.memberships(2, soft, Control::NONE)?;
/// assert!(memberships.iter().any(|membership| membership.weights[0] < 0.8));
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct SharpeningOptions {
    /// At each level, weights below `snap` become 0, so weights above `1 - snap` become 1.
    pub snap: f32,
    /// The number of relaxation sweeps, which average fractional memberships with those of their
    /// neighbors. Sweeps run at level 0, and at the hierarchy's leaf level and above.
    pub sweeps: usize,
}

impl Default for SharpeningOptions {
    fn default() -> Self {
        Self { snap: 0.15, sweeps: 2 }
    }
}

impl SharpeningOptions {
    fn validate(self) -> Result<()> {
        require((0.0..=0.5).contains(&self.snap), "snap", self.snap, "from 0 to 0.5")
    }
}

/// The three nodes in which a pixel has the largest membership weights.
///
/// ```
/// # use partita::{Control, ImageView, methods::{SwaOptions, swa}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// # let (_, pyramid) = swa(&image, &SwaOptions::default().with_sigma(0.0), Control::NONE)?;
/// // `pyramid` is built from a 40 by 60 image, dark on the left and bright on the right.
/// let membership = pyramid.memberships(2, Default::default(), Control::NONE)?[70];
/// assert!((membership.weights.iter().sum::<f32>() - 1.0).abs() < 1e-5);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Zeroable)]
pub struct Membership {
    /// The node indices. An index whose weight is 0 is unspecified.
    pub nodes: [u32; SLOT_COUNT],
    /// The weights, in descending order. They sum to 1.
    pub weights: [f32; SLOT_COUNT],
}

impl Membership {
    #[inline(always)]
    fn from_single_node(node: usize) -> Self {
        Self { nodes: [node as u32, u32::MAX, u32::MAX], weights: [1.0, 0.0, 0.0] }
    }

    /// Returns the weight of `node`, or 0 if it is absent. The lookup is branch-free.
    #[inline(always)]
    fn get_weight(&self, node: u32) -> f32 {
        let mask_weight =
            |slot: usize| self.weights[slot].to_bits() * u32::from(self.nodes[slot] == node);
        f32::from_bits(mask_weight(0) | mask_weight(1) | mask_weight(2))
    }

    /// Keeps the largest of `candidates`: distinct nodes with weights that sum to `total_weight`.
    #[inline(always)]
    fn from_candidates(
        candidates: impl Iterator<Item = (u32, f32)>,
        total_weight: f32,
        snap: f32,
    ) -> Self {
        // Inverting the node index resolves ties in favor of the lower one.
        let mut top_keys = [0u64; SLOT_COUNT];
        for (node, weight) in candidates {
            let mut key = pack_cost_key(weight, !node as usize);
            for top_key in &mut top_keys {
                let smaller_key = key.min(*top_key);
                *top_key = key.max(*top_key);
                key = smaller_key;
            }
        }
        let min_weight = (snap * total_weight).max(f32::MIN_POSITIVE);
        let min_key = pack_cost_key(min_weight, 0);
        for key in &mut top_keys[1..] {
            // Branch-free: keys below the threshold become 0.
            *key *= u64::from(*key >= min_key);
        }
        let weights = top_keys.map(|key| unpack_cost_key(key).0);
        let retained_weight: f32 = weights.iter().sum();
        Self {
            nodes: top_keys.map(|key| !unpack_cost_key(key).1),
            weights: weights.map(|weight| weight / retained_weight),
        }
    }

    /// Returns the weighted sum of the memberships of the parents in one row of the matrix P.
    #[inline(always)]
    fn interpolate_parents(
        (parents, parent_weights): (&[u32], &[f32]),
        coarse_memberships: &[Self],
        snap: f32,
    ) -> Self {
        let first_membership = coarse_memberships[parents[0] as usize];
        if parents.len() == 1 {
            return first_membership;
        }
        let mut candidates = [(0, 0.0); SLOT_COUNT * 8];
        let mut candidate_count = 0;
        for (&parent, &parent_weight) in parents.iter().zip(parent_weights) {
            let membership = coarse_memberships[parent as usize];
            let entries = membership.nodes.into_iter().zip(membership.weights);
            for (node, weight) in entries.take_while(|&(_, weight)| weight > 0.0) {
                let existing_slot =
                    candidates[..candidate_count].iter().position(|&(other, _)| other == node);
                let slot = existing_slot.unwrap_or(candidate_count);
                candidates[slot] = (node, candidates[slot].1 + parent_weight * weight);
                candidate_count = candidate_count.max(slot + 1);
            }
        }
        Self::from_candidates(candidates[..candidate_count].iter().copied(), 1.0, snap)
    }

    /// Returns the weighted mean of the memberships of the neighbors of `node`, restricted to the
    /// aggregates that `node` already belongs to.
    #[inline(always)]
    fn average_neighbors(node: usize, graph: &Csr, memberships: &[Self], snap: f32) -> Self {
        let current = memberships[node];
        if current.weights[1] == 0.0 {
            return current;
        }
        let mut sums = [0.0; SLOT_COUNT];
        for (neighbor, edge_weight) in graph.entries(node).filter(|&(other, _)| other != node) {
            for (sum, aggregate) in sums.iter_mut().zip(current.nodes) {
                *sum += edge_weight * memberships[neighbor].get_weight(aggregate);
            }
        }
        let total_weight: f32 = sums.iter().sum();
        if total_weight > 0.0 {
            Self::from_candidates(current.nodes.into_iter().zip(sums), total_weight, snap)
        } else {
            current
        }
    }
}

impl Pyramid {
    /// Returns the memberships of the nodes of `fine_level` in the nodes of `coarse_level`.
    pub(super) fn interpolate_memberships(
        &self,
        coarse_level: usize,
        fine_level: usize,
        SharpeningOptions { snap, sweeps }: SharpeningOptions,
        control: Control,
    ) -> Result<Vec<Membership>> {
        let nodes = 0..self.node_counts()[coarse_level];
        let mut memberships = memory::collect(nodes.map(Membership::from_single_node))?;
        for level in (fine_level..coarse_level).rev() {
            control.check_cancellation()?;
            let interpolation = &self.levels[level].interpolation;
            memberships = interpolation.map_rows(|node| {
                Membership::interpolate_parents(interpolation.row(node), &memberships, snap)
            })?;
            let pixel_graph;
            let graph = if level == 0 && sweeps > 0 {
                pixel_graph = self.build_pixel_graph(control)?;
                &pixel_graph
            } else if let Some((graph, _)) = self.get_cache(level) {
                graph
            } else {
                continue;
            };
            for _ in 0..sweeps {
                control.check_cancellation()?;
                memberships = graph.map_rows(|node| {
                    Membership::average_neighbors(node, graph, &memberships, snap)
                })?;
            }
        }
        Ok(memberships)
    }

    /// Returns the membership of each valid pixel, in raster order, in the nodes of `level`.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{SwaOptions, swa}, methods::swa::SharpeningOptions};
    /// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
    /// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
    /// # let (_, pyramid) = swa(&image, &SwaOptions::default().with_sigma(0.0), Control::NONE)?;
    /// // `pyramid` is built from a 40 by 60 image, dark on the left and bright on the right.
    /// let memberships = pyramid.memberships(3, SharpeningOptions::default(), Control::NONE)?;
    /// assert_ne!(memberships[29].nodes[0], memberships[30].nodes[0]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `level` is above the top level, `snap` is not from 0 to 0.5, allocation fails, or the
    /// call is canceled.
    pub fn memberships(
        &self,
        level: usize,
        sharpening: SharpeningOptions,
        control: Control,
    ) -> Result<Vec<Membership>> {
        self.validate_level(level, 0)?;
        sharpening.validate()?;
        self.interpolate_memberships(level, 0, sharpening, control)
    }

    /// Returns, for each pixel, the node of `level` with the largest membership weight, or
    /// `u32::MAX` for nodata.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{SwaOptions, swa}, methods::swa::SharpeningOptions};
    /// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
    /// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
    /// # let (_, pyramid) = swa(&image, &SwaOptions::default().with_sigma(0.0), Control::NONE)?;
    /// // `pyramid` is built from a 40 by 60 image, dark on the left and bright on the right.
    /// let top_level = pyramid.node_counts().len() - 1;
    /// assert_eq!(pyramid.nodes(top_level, SharpeningOptions::default(), Control::NONE)?, [0; 40 * 60]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Self::memberships`].
    pub fn nodes(
        &self,
        level: usize,
        sharpening: SharpeningOptions,
        control: Control,
    ) -> Result<Vec<u32>> {
        if level == 0 || sharpening.sweeps > 0 {
            let memberships = self.memberships(level, sharpening, control)?;
            return self.pixel_level.scatter_to_pixels(u32::MAX, |node| memberships[node].nodes[0]);
        }
        // Without sweeps, the memberships of level 0 do not have to be stored.
        self.validate_level(level, 0)?;
        sharpening.validate()?;
        let coarse_memberships = self.interpolate_memberships(level, 1, sharpening, control)?;
        let interpolation = self.interpolation(1)?;
        let assignments = interpolation.map_rows(|node| {
            let parents = interpolation.row(node);
            Membership::interpolate_parents(parents, &coarse_memberships, sharpening.snap).nodes[0]
        })?;
        if assignments.len() == self.grid().pixels() {
            return Ok(assignments);
        }
        self.pixel_level.scatter_to_pixels(u32::MAX, |node| assignments[node])
    }

    /// Returns the connected components of [`Self::nodes`].
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{SwaOptions, swa}, methods::swa::SharpeningOptions};
    /// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
    /// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
    /// # let (_, pyramid) = swa(&image, &SwaOptions::default().with_sigma(0.0), Control::NONE)?;
    /// // `pyramid` is built from a 40 by 60 image, dark on the left and bright on the right.
    /// let level = pyramid.salient_segments(1)?[0].level;
    /// assert_eq!(pyramid.labels(level, SharpeningOptions::default(), Control::NONE)?.count(), 2);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Self::memberships`].
    pub fn labels(
        &self,
        level: usize,
        sharpening: SharpeningOptions,
        control: Control,
    ) -> Result<Labels> {
        let nodes = self.nodes(level, sharpening, control.for_stage(0.0, 0.8))?;
        label_connected_components(
            self.grid(),
            &nodes,
            Connectivity::Face,
            control.for_stage(0.8, 1.0),
        )
    }
}
