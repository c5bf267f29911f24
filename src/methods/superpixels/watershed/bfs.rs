//! Multi-source breadth-first search (BFS) over the cells of a height map.
//!
//! Where neighbors have different distances, each distance is rounded to an integer delay, and the
//! search advances in unit time steps. Each cell is then reached from its nearest source.

use std::hint::black_box;
use std::ops::{BitOr, Range};

use super::height_map::PaddedLayout;
use crate::{Connectivity, Control, Result, memory};

/// The delay for a distance of one pixel of the finest axis, in time steps.
const DELAY_PER_PIXEL: f32 = 2.0;
const MAX_DELAY: usize = 128;

/// The number of cells whose states are prefetched together.
pub(super) const CELLS_PER_PREFETCH: usize = 64;

/// Up to this many cells, the states fit in the cache and are not prefetched.
const MAX_CACHED_CELLS: usize = 1 << 19;

/// The value that a search propagates between cells: a label or a parent index.
pub(super) trait CellState: Copy + Default + BitOr<Output = Self> {}
impl CellState for i32 {}
impl CellState for u32 {}

/// A run of [`BfsQueue::neighbor_offsets`] with equal delays.
#[derive(Clone, Copy, PartialEq)]
struct DelayGroup {
    delay: usize,
    /// The run's end index. It starts where the previous group ends.
    offsets_end: usize,
}

/// The queue of a search, in which each cell is enqueued at most once.
pub(super) struct BfsQueue {
    /// The cell index offsets of all neighbors, in ascending order of delay.
    pub neighbor_offsets: Vec<isize>,
    delay_groups: Vec<DelayGroup>,
    /// The first `len` elements are enqueued. One extra element makes a push branch-free.
    cells: Vec<u32>,
    len: usize,
}

impl BfsQueue {
    pub(super) fn new(layout: &PaddedLayout, connectivity: Connectivity) -> Result<Self> {
        let grid = &layout.grid;
        let mut delayed_offsets = Vec::new();
        for offset in grid.list_forward_offsets(connectivity) {
            let delay = ((DELAY_PER_PIXEL * grid.compute_offset_length(offset)).round() as usize)
                .min(MAX_DELAY);
            let cell_offset = layout.to_cell_offset(offset);
            delayed_offsets.extend([(delay, -cell_offset), (delay, cell_offset)]);
        }
        delayed_offsets.sort_unstable();

        let mut delay_groups = Vec::new();
        for &(delay, _) in &delayed_offsets {
            let offsets_end = delayed_offsets.partition_point(|&(other, _)| other <= delay);
            delay_groups.push(DelayGroup { delay, offsets_end });
        }
        delay_groups.dedup();
        Ok(Self {
            neighbor_offsets: delayed_offsets.iter().map(|&(_, offset)| offset).collect(),
            delay_groups,
            cells: memory::allocate_zeroed(grid.pixels() + 1)?,
            len: 0,
        })
    }

    /// Adds `cell` as a source if `condition` is true, without a branch.
    #[inline(always)]
    pub(super) fn push_if(&mut self, condition: bool, cell: u32) {
        self.cells[self.len] = cell;
        self.len += usize::from(condition);
    }

    /// Prefetches the states of the neighbors of `cells`.
    #[inline(always)]
    pub(super) fn prefetch_neighbors<State: CellState>(
        &self,
        states: &[State],
        cells: impl Iterator<Item = u32> + Clone,
    ) {
        if states.len() > MAX_CACHED_CELLS {
            for &offset in &self.neighbor_offsets {
                prefetch_states(states, cells.clone(), offset);
            }
        }
    }

    /// Searches from the enqueued sources until no further cell is reached, and empties the queue.
    ///
    /// `visit_neighbor` receives `states`, a cell and its neighbor, and returns whether to enqueue
    /// the neighbor.
    #[inline(always)]
    pub(super) fn run_search<State: CellState>(
        &mut self,
        states: &mut [State],
        control: Control,
        visit_neighbor: impl Fn(&mut [State], usize, usize) -> bool + Copy,
    ) -> Result<()> {
        if self.len > 1 && self.delay_groups.len() > 1 {
            return self.run_weighted_search(states, control, visit_neighbor);
        }
        // With one source or equal delays, an unweighted search gives the same result.
        let mut frontier_start = 0;
        while frontier_start < self.len {
            let frontier = frontier_start..self.len;
            frontier_start = frontier.end;
            let all_offsets = 0..self.neighbor_offsets.len();
            self.expand_frontier(frontier, all_offsets, states, control, visit_neighbor)?;
        }
        self.len = 0;
        Ok(())
    }

    /// At each time step, expands the cells reached `delay` steps earlier along the offsets with
    /// that delay.
    fn run_weighted_search<State: CellState>(
        &mut self,
        states: &mut [State],
        control: Control,
        visit_neighbor: impl Fn(&mut [State], usize, usize) -> bool + Copy,
    ) -> Result<()> {
        const HISTORY_LEN: usize = 2 * MAX_DELAY;
        // A ring buffer of the queue's length at the end of each recent time step.
        let mut queue_lengths = [0u32; HISTORY_LEN];
        queue_lengths[0] = self.len as u32;
        let max_delay = self.delay_groups.last().map_or(0, |group| group.delay);
        let mut time = 0usize;
        let mut last_push_time = 0;
        while time < last_push_time + max_delay {
            time += 1;
            let previous_len = self.len;
            let mut offsets_start = 0;
            let active_group_count = self.delay_groups.partition_point(|group| group.delay <= time);
            for group_index in 0..active_group_count {
                let DelayGroup { delay, offsets_end } = self.delay_groups[group_index];
                let history_index = time + HISTORY_LEN - delay;
                let start = queue_lengths[(history_index - 1) % HISTORY_LEN] as usize;
                let end = queue_lengths[history_index % HISTORY_LEN] as usize;
                let offsets = offsets_start..offsets_end;
                self.expand_frontier(start..end, offsets, states, control, visit_neighbor)?;
                offsets_start = offsets_end;
            }
            queue_lengths[time % HISTORY_LEN] = self.len as u32;
            if self.len > previous_len {
                last_push_time = time;
            }
        }
        self.len = 0;
        Ok(())
    }

    /// Visits the neighbors at `neighbor_offsets[offset_range]` of the cells in `cells[frontier]`.
    ///
    /// The frontier is traversed in reverse. The order of the sources therefore alternates between
    /// frontiers, which divides ties evenly among them.
    #[inline(always)]
    fn expand_frontier<State: CellState>(
        &mut self,
        mut frontier: Range<usize>,
        offset_range: Range<usize>,
        states: &mut [State],
        control: Control,
        visit_neighbor: impl Fn(&mut [State], usize, usize) -> bool + Copy,
    ) -> Result<()> {
        const MIN_PREFETCHED_CELLS: usize = 5;
        while !frontier.is_empty() {
            let batch_start = frontier.end.saturating_sub(CELLS_PER_PREFETCH).max(frontier.start);
            let batch = batch_start..frontier.end;
            frontier.end = batch_start;
            if batch.len() >= MIN_PREFETCHED_CELLS {
                self.prefetch_neighbors(states, self.cells[batch.clone()].iter().copied());
            }
            let cells = &mut self.cells[..];
            let offsets = &self.neighbor_offsets[offset_range.clone()];
            let mut len = self.len;
            for queue_index in batch.rev() {
                let cell = cells[queue_index] as usize;
                let mut visit_offset = |&offset: &isize| {
                    let neighbor = cell.wrapping_add_signed(offset);
                    // A branch-free push, as in `push_if`.
                    cells[len] = neighbor as u32;
                    len += usize::from(visit_neighbor(states, cell, neighbor));
                };
                // The common case of four offsets has a constant length, so it is unrolled.
                match <&[isize; 4]>::try_from(offsets) {
                    Ok(four_offsets) => four_offsets.iter().for_each(&mut visit_offset),
                    Err(_) => offsets.iter().for_each(&mut visit_offset),
                }
            }
            self.len = len;
            control.check_cancellation()?;
        }
        Ok(())
    }
}

/// Loads the states at `offset` from each of `cells` into the cache. The cache misses of
/// consecutive reads overlap, whereas those of reads between writes are serialized.
#[inline(always)]
pub(super) fn prefetch_states<State: CellState>(
    states: &[State],
    cells: impl Iterator<Item = u32>,
    offset: isize,
) {
    if states.len() > MAX_CACHED_CELLS {
        let values = cells.map(|cell| states[(cell as usize).wrapping_add_signed(offset)]);
        black_box(values.fold(State::default(), State::bitor));
    }
}
