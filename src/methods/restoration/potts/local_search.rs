//! The local search: schedules of moves at increasing boundary penalties.

use self::Move::{BandCut, Fusion, Icm, Split};
use super::partition::Partition;
use crate::{Control, Result, memory};

/// The schedule that each slab runs independently.
pub(super) const SLAB_SCHEDULE: [Move; 2] =
    [Fusion { penalties: [0.003, 0.03], tolerance: 0.1 }, Icm { penalty: 0.1, sweep_count: 1 }];

/// The schedule for the full image.
///
/// Jagged boundaries have an inflated length, and a merge is never undone, so graph cuts smooth the
/// boundaries at each penalty. The last fusion runs to convergence, and leaves the regions
/// connected and numbered in raster order.
pub(super) const MAIN_SCHEDULE: [Move; 11] = [
    Fusion { penalties: [0.05, 0.1], tolerance: 0.05 },
    BandCut { penalty: 0.3, radius: 4 },
    Fusion { penalties: [0.2, 0.3], tolerance: 0.05 },
    BandCut { penalty: 0.5, radius: 4 },
    Icm { penalty: 0.7, sweep_count: 1 },
    Fusion { penalties: [0.4, 0.6], tolerance: 0.02 },
    BandCut { penalty: 1.0, radius: 8 },
    Fusion { penalties: [1.0, 1.0], tolerance: 0.02 },
    BandCut { penalty: 1.0, radius: 12 },
    Icm { penalty: 1.0, sweep_count: 3 },
    Fusion { penalties: [1.0, 1.0], tolerance: 0.0 },
];

/// The maximum number of regions for which [`REFINEMENT_SCHEDULES`] run. With so few regions, a
/// single wrong one affects the energy noticeably, and boundaries may have to move far.
pub(super) const MAX_REGIONS_FOR_REFINEMENT: usize = 100;

/// Schedules whose result is kept only if it has a lower energy. The second can split regions.
pub(super) const REFINEMENT_SCHEDULES: [&[Move]; 2] = [
    &[
        BandCut { penalty: 1.0, radius: 30 },
        BandCut { penalty: 1.0, radius: 30 },
        Fusion { penalties: [1.0, 1.0], tolerance: 0.0 },
    ],
    &[
        Split { cells_per_axis: 4 },
        Fusion { penalties: [0.0, 0.0], tolerance: 0.0 },
        BandCut { penalty: 1.0, radius: 30 },
        Fusion { penalties: [0.5, 1.0], tolerance: 0.0 },
        BandCut { penalty: 1.0, radius: 30 },
        BandCut { penalty: 1.0, radius: 30 },
        Fusion { penalties: [1.0, 1.0], tolerance: 0.0 },
    ],
];

/// The schedule that is tried if the number of regions exceeds half the number of pixels.
///
/// With noise in many bands, no merge of two pixels lowers the energy, although larger regions
/// would. A penalty above γ escapes that local minimum.
pub(super) const OVERSHOOT_SCHEDULE: [Move; 3] = [
    Fusion { penalties: [2.0, 4.0], tolerance: 0.0 },
    Icm { penalty: 1.0, sweep_count: 3 },
    Fusion { penalties: [1.0, 1.0], tolerance: 0.0 },
];

/// One step of the local search. Its penalties per unit of boundary length are multiples of γ.
#[derive(Debug, Clone, Copy)]
pub(super) enum Move {
    /// Region fusion from the first to the second penalty, until an iteration merges at most the
    /// fraction `tolerance` of the regions.
    Fusion { penalties: [f32; 2], tolerance: f32 },
    /// Iterated conditional modes on the boundary pixels.
    Icm { penalty: f32, sweep_count: usize },
    /// Graph cuts within `radius` pixels of the boundaries.
    BandCut { penalty: f32, radius: usize },
    /// A split of the regions along a regular grid.
    Split { cells_per_axis: usize },
}

impl Partition<'_> {
    /// Applies the moves of `schedule` in order.
    pub(super) fn run_schedule(
        &mut self,
        schedule: &[Move],
        gamma: f32,
        control: Control,
    ) -> Result<()> {
        let mut cut_count = 0;
        for (index, &next_move) in schedule.iter().enumerate() {
            let control = control.for_step(index, schedule.len());
            match next_move {
                Fusion { penalties, tolerance } => {
                    self.fuse_regions(
                        penalties.map(|penalty| penalty * gamma),
                        tolerance,
                        control,
                    )?;
                }
                Split { cells_per_axis } => self.split_regions(cells_per_axis),
                // Without a boundary penalty, fusion alone leaves a squared error of 0.
                _ if gamma == 0.0 => {}
                Icm { penalty, sweep_count } => {
                    self.run_icm(penalty * gamma, sweep_count, control)?
                }
                BandCut { penalty, radius } => {
                    self.run_band_cuts(penalty * gamma, radius, cut_count, control)?;
                    cut_count += 1;
                }
            }
            control.report_progress(1, 1)?;
        }
        Ok(())
    }

    /// Runs `schedule`, whose moves may increase the energy, on a copy of the partition. Keeps the
    /// copy only if its final energy is lower.
    pub(super) fn try_schedule(
        &mut self,
        schedule: &[Move],
        gamma: f32,
        control: Control,
    ) -> Result<()> {
        let lattice = self.lattice;
        let ids = memory::copy_slice(&self.ids)?;
        let means = lattice.compute_means(&ids, self.means.region_count())?;
        let mut candidate = Partition { lattice, ids, means };
        candidate.run_schedule(schedule, gamma, control)?;
        if candidate.compute_energy(gamma)? < self.compute_energy(gamma)? {
            *self = candidate;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Grid;
    use crate::methods::restoration::potts::lattice::PottsLattice;

    const MOVES: [Move; 3] = [
        Fusion { penalties: [0.1, 1.0], tolerance: 0.0 },
        Icm { penalty: 1.0, sweep_count: 2 },
        BandCut { penalty: 1.0, radius: 3 },
    ];

    proptest! {
        #![proptest_config(crate::testing::create_proptest_config())]
        #[test]
        fn moves_never_increase_energy(
            shape in prop::sample::select(vec![vec![12, 10], vec![60, 2], vec![4, 5, 6]]),
            pixels in prop::collection::vec((0f32..10.0, 0u32..5), 120),
            gamma in 0.1f32..20.0,
            move_indices in prop::collection::vec(0..MOVES.len(), 6),
        ) {
            let (values, ids): (Vec<_>, Vec<_>) = pixels.into_iter().unzip();
            let lattice = PottsLattice::new(Grid::new(&shape).unwrap(), &values).unwrap();
            let means = lattice.compute_means(&ids, 5).unwrap();
            let mut partition = Partition { lattice: &lattice, ids, means };
            for index in move_indices {
                let old_energy = partition.compute_energy(gamma).unwrap();
                partition.run_schedule(&[MOVES[index]], gamma, Control::NONE).unwrap();
                let new_energy = partition.compute_energy(gamma).unwrap();
                prop_assert!(new_energy <= old_energy * (1.0 + 1e-6));
            }
        }
    }
}
