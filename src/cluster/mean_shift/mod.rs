//! Mean shift clustering of points (Fukunaga and Hostetler, IEEE Transactions on Information Theory
//! 1975; Comaniciu and Meer, PAMI 2002).
//!
//! Points are whitened internally, so that a distance of 1 equals one bandwidth.

mod bandwidth;
mod density;
mod kd_tree;

use rayon::prelude::*;

pub(crate) use self::bandwidth::GAUSSIAN_SQUARED_CUTOFF;
pub use self::bandwidth::{Bandwidth, Kernel};
pub use self::density::{KernelDensity, ModeSearchOptions};
use self::kd_tree::KdTree;
pub(crate) use crate::numeric::cholesky::Whitening;
use crate::{Control, Result, memory};

const UNASSIGNED: u32 = u32::MAX;

/// The modes of a [`KernelDensity`], and the assignment of its points to them.
///
/// ```
/// # use partita::{Control, cluster::{Bandwidth, Kernel, KernelDensity, Modes, ModeSearchOptions}};
/// # let points = [0.0, 1.0, 10.0, 11.0];
/// # let bandwidth = Bandwidth::Scalar(2.0);
/// # let density = KernelDensity::new(&points, 1, &bandwidth, Kernel::default(), Control::NONE)?;
/// // `density` has the points 0, 1, 10 and 11, and a bandwidth of 2.
/// let Modes { positions, labels, .. } = density.modes(ModeSearchOptions::default(), false, Control::NONE)?;
/// assert_eq!(positions[labels[3] as usize], 10.5);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Modes {
    /// One row of coordinates for each mode, in descending order of density.
    pub positions: Vec<f64>,
    /// The probability density at each mode.
    pub densities: Vec<f64>,
    /// The index of each point's mode.
    pub labels: Vec<u32>,
}

impl KernelDensity {
    /// Finds the modes and assigns each point to one. A trajectory that ends within one bandwidth
    /// of a denser mode is assigned to that mode.
    ///
    /// If `exact`, mean shift runs from every point. Otherwise it runs only from seeds, a subset
    /// chosen so that every point is within one bandwidth of a seed. If the seeds near a point
    /// converge to different modes, the point is assigned to the nearest of these modes.
    ///
    /// ```
    /// # use partita::{Control, cluster::{Bandwidth, Kernel, KernelDensity, ModeSearchOptions}};
    /// # let points = [0.0, 1.0, 10.0, 11.0];
    /// # let bandwidth = Bandwidth::Scalar(2.0);
    /// # let kernel = Kernel::default();
    /// # let density = KernelDensity::new(&points, 1, &bandwidth, kernel, Control::NONE)?;
    /// // `density` has the points 0, 1, 10 and 11, and a bandwidth of 2.
    /// assert_eq!(density.modes(ModeSearchOptions::default(), true, Control::NONE)?.labels, [0, 0, 1, 1]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `options.max_iter` is 0, `options.tol` is negative or not finite, an allocation
    /// fails, or the call is canceled.
    pub fn modes(
        &self,
        options: ModeSearchOptions,
        exact: bool,
        control: Control,
    ) -> Result<Modes> {
        options.validate()?;
        let tree = &self.tree;
        let all_slots = 0..tree.point_count();
        let seed_slots = if exact {
            memory::collect(all_slots)?
        } else {
            let (leader_slots, _) = select_leaders(tree, all_slots, control)?;
            leader_slots
        };
        let mut endpoints = gather_coordinates(tree, &seed_slots)?;
        let endpoint_densities = self.shift_to_modes(&mut endpoints, options, control)?;
        let seed_modes = merge_endpoints(&endpoints, &endpoint_densities, tree.dim_count, control)?;
        let Modes { mut positions, mut densities, labels: seed_labels } = seed_modes;

        // Each seed keeps its own mode, so every mode has at least one point.
        let slot_labels = if exact {
            seed_labels
        } else {
            propagate_seed_labels(tree, &seed_slots, &seed_labels, &positions, control)?
        };
        let labels = restore_input_order(tree, &slot_labels)?;

        let log_normalizer = self.compute_log_normalizer();
        densities.iter_mut().for_each(|density| *density = (density.ln() + log_normalizer).exp());
        positions.chunks_mut(tree.dim_count).for_each(|position| self.whitening.unwhiten(position));
        Ok(Modes { positions, densities, labels })
    }

    /// Moves each row of the whitened `positions` to its mode. Returns the unnormalized densities
    /// at the modes.
    fn shift_to_modes(
        &self,
        positions: &mut [f64],
        options: ModeSearchOptions,
        control: Control,
    ) -> Result<Vec<f64>> {
        let dim_count = self.tree.dim_count;
        let mut densities = memory::allocate_zeroed::<f64>(positions.len() / dim_count)?;
        let counter = control.for_stage(0.1, 0.9).create_counter(densities.len());
        positions.par_chunks_mut(dim_count).zip(&mut densities).try_for_each_init(
            || self.create_kernel_sums(),
            |sums, (position, density)| {
                self.seek_mode(position, sums, options, |_| control.check_cancellation())?;
                *density = sums.unnormalized_density;
                counter.add(1)
            },
        )?;
        Ok(densities)
    }
}

/// Merges each endpoint into the densest mode within distance 1. The result has a label for each
/// endpoint, and the units of `endpoints` and `densities`.
fn merge_endpoints(
    endpoints: &[f64],
    densities: &[f64],
    dim_count: usize,
    control: Control,
) -> Result<Modes> {
    let tree = KdTree::new(endpoints, dim_count, control)?;
    let get_density = |slot: usize| densities[tree.point_indices[slot] as usize];
    let mut slots_by_density = memory::collect(0..densities.len())?;
    slots_by_density.par_sort_unstable_by(|&left, &right| {
        get_density(right).total_cmp(&get_density(left)).then(left.cmp(&right))
    });
    let (mode_slots, slot_labels) = select_leaders(&tree, slots_by_density.into_iter(), control)?;
    Ok(Modes {
        positions: gather_coordinates(&tree, &mode_slots)?,
        densities: memory::collect(mode_slots.iter().map(|&slot| get_density(slot)))?,
        labels: restore_input_order(&tree, &slot_labels)?,
    })
}

/// Runs leader clustering: each of `candidate_slots` becomes a leader unless one is already within
/// distance 1. Returns the leaders' slots, and for each slot the index of the first such leader.
fn select_leaders(
    tree: &KdTree,
    candidate_slots: impl Iterator<Item = usize>,
    control: Control,
) -> Result<(Vec<usize>, Vec<u32>)> {
    let mut leader_of_slot = memory::allocate_filled(UNASSIGNED, tree.point_count())?;
    let mut leader_slots = Vec::new();
    for candidate_slot in candidate_slots {
        if leader_of_slot[candidate_slot] == UNASSIGNED {
            control.check_cancellation()?;
            let leader_index = leader_slots.len() as u32;
            let center = gather_coordinates(tree, &[candidate_slot])?;
            tree.for_each_in_unit_ball(&center, |slot| {
                leader_of_slot[slot] = leader_of_slot[slot].min(leader_index);
            });
            memory::reserve(&mut leader_slots, 1)?;
            leader_slots.push(candidate_slot);
        }
    }
    Ok((leader_slots, leader_of_slot))
}

/// Labels each slot with the nearest of the modes reached by the seeds within distance 1 of it.
fn propagate_seed_labels(
    tree: &KdTree,
    seed_slots: &[usize],
    seed_labels: &[u32],
    mode_positions: &[f64],
    control: Control,
) -> Result<Vec<u32>> {
    let mut slot_labels = memory::allocate_filled(UNASSIGNED, tree.point_count())?;
    let compute_squared_distance = |slot: usize, mode: u32| -> f64 {
        let mode_position = &mode_positions[mode as usize * tree.dim_count..];
        let pairs = tree.iter_coordinates(slot).zip(mode_position);
        pairs.map(|(left, right)| (left - right) * (left - right)).sum()
    };
    for (&seed_slot, &mode) in seed_slots.iter().zip(seed_labels) {
        control.check_cancellation()?;
        let center = gather_coordinates(tree, &[seed_slot])?;
        tree.for_each_in_unit_ball(&center, |slot| {
            let current_mode = slot_labels[slot];
            let is_nearer = current_mode == UNASSIGNED
                || (current_mode != mode
                    && compute_squared_distance(slot, mode)
                        < compute_squared_distance(slot, current_mode));
            if is_nearer {
                slot_labels[slot] = mode;
            }
        });
    }
    Ok(slot_labels)
}

/// Returns the points in `slots`, in row-major order.
fn gather_coordinates(tree: &KdTree, slots: &[usize]) -> Result<Vec<f64>> {
    let mut coordinates = memory::with_capacity(slots.len() * tree.dim_count)?;
    coordinates.extend(slots.iter().flat_map(|&slot| tree.iter_coordinates(slot)));
    Ok(coordinates)
}

/// Permutes `slot_labels` from the order of the tree's slots to the order of its input points.
fn restore_input_order(tree: &KdTree, slot_labels: &[u32]) -> Result<Vec<u32>> {
    let mut labels = memory::allocate_zeroed(slot_labels.len())?;
    for (&point_index, &label) in tree.point_indices.iter().zip(slot_labels) {
        labels[point_index as usize] = label;
    }
    Ok(labels)
}
