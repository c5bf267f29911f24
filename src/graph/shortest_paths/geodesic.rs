//! Geodesic distance transform on a grid.

use super::{Dijkstra, OutgoingArcs, estimate_bucket_width};
use crate::grid::Offset;
use crate::{Connectivity, Control, Grid, Result, memory};

/// Returns the distance from each pixel to the nearest valid pixel in `sources`. Nodata and
/// unreachable pixels get infinity.
///
/// `compute_cost` receives two adjacent valid pixels and the length of the arc from the first to
/// the second, in units of the smallest pixel spacing. It returns a non-negative cost, or infinity
/// if there is no arc.
pub(crate) fn compute_geodesic_distances(
    grid: &Grid,
    connectivity: Connectivity,
    sources: impl IntoIterator<Item = usize>,
    control: Control,
    compute_cost: impl Fn(usize, usize, f32) -> f32,
) -> Result<Vec<f32>> {
    let offsets = grid.list_all_offsets(connectivity);
    let directions = offsets.into_iter().map(|offset| ArcDirection::new(grid, offset)).collect();
    let mut graph = GeodesicGraph { grid, directions, compute_cost };

    // An odd stride avoids sampling only a few columns.
    let sample_stride = (grid.pixels() / 128) | 1;
    let mut sampled_costs = Vec::new();
    for pixel in (0..grid.pixels()).step_by(sample_stride).filter(|&pixel| grid.is_valid(pixel)) {
        graph.for_each_arc(pixel as u32, |_, cost| sampled_costs.push(cost))?;
    }

    let mut search =
        Dijkstra::new(grid.pixels(), estimate_bucket_width(sampled_costs.into_iter()))?;
    let valid_sources = sources.into_iter().filter(|&pixel| grid.is_valid(pixel));
    search.restart(valid_sources.map(|pixel| pixel as u32))?;
    search.run(&mut graph, control, |_| false)?;
    memory::collect((0..grid.pixels() as u32).map(|pixel| search.distance(pixel) as f32))
}

struct ArcDirection {
    offset: Offset,
    length: f32,
    /// One bit for each border of the grid that the offset points toward.
    border_bits: u32,
}

impl ArcDirection {
    fn new(grid: &Grid, offset: Offset) -> Self {
        let border_bits =
            pack_border_bits(|axis| [offset.displacement[axis] < 0, offset.displacement[axis] > 0]);
        Self { offset, length: grid.compute_offset_length(offset), border_bits }
    }
}

/// Packs a flag for the lower and the upper border of each axis into six bits.
#[inline(always)]
fn pack_border_bits(get_flags: impl Fn(usize) -> [bool; 2]) -> u32 {
    let flags = (0..3).map(get_flags);
    flags.fold(0, |bits, [lower, upper]| bits << 2 | u32::from(lower) << 1 | u32::from(upper))
}

struct GeodesicGraph<'a, CostFn> {
    grid: &'a Grid,
    directions: Vec<ArcDirection>,
    compute_cost: CostFn,
}

impl<CostFn: Fn(usize, usize, f32) -> f32> OutgoingArcs for GeodesicGraph<'_, CostFn> {
    #[inline(always)]
    fn for_each_arc(&mut self, node: u32, mut visit: impl FnMut(u32, f64)) -> Result<()> {
        let pixel = node as usize;
        let dims = self.grid.dims();
        let mask = self.grid.mask();
        let position = self.grid.unravel_index(pixel);
        let touched_borders =
            pack_border_bits(|axis| [position[axis] == 0, position[axis] + 1 == dims[axis]]);
        let is_in_bounds = |direction: &&ArcDirection| direction.border_bits & touched_borders == 0;
        for direction in self.directions.iter().filter(is_in_bounds) {
            let neighbor = direction.offset.get_neighbor(pixel);
            if mask.is_none_or(|mask| mask[neighbor]) {
                let cost = (self.compute_cost)(pixel, neighbor, direction.length);
                visit(neighbor as u32, cost.into());
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Returns fully connected geodesic distances by the Bellman-Ford algorithm.
    fn run_bellman_ford(
        grid: &Grid,
        sources: &[usize],
        compute_cost: impl Fn(usize, usize, f32) -> f32,
    ) -> Vec<f32> {
        let pixel_count = grid.pixels();
        let mut arcs = Vec::new();
        for tail in 0..pixel_count {
            for head in (0..pixel_count).filter(|&head| grid.is_valid(head)) {
                let get_shift = |axis: usize| {
                    grid.unravel_index(head)[axis] as isize
                        - grid.unravel_index(tail)[axis] as isize
                };
                let shifts = [0, 1, 2].map(get_shift);
                if shifts.iter().all(|shift| shift.abs() <= 1) {
                    let cost = compute_cost(
                        tail,
                        head,
                        grid.compute_offset_length(grid.create_offset(shifts)),
                    );
                    arcs.push((tail, head, f64::from(cost)));
                }
            }
        }
        let mut distances = vec![f64::INFINITY; pixel_count];
        for &source in sources.iter().filter(|&&source| grid.is_valid(source)) {
            distances[source] = 0.0;
        }
        for _ in 0..pixel_count {
            for &(tail, head, cost) in &arcs {
                distances[head] = distances[head].min(distances[tail] + cost);
            }
        }
        distances.into_iter().map(|distance| distance as f32).collect()
    }

    proptest! {
        #![proptest_config(crate::testing::create_proptest_config())]

        #[test]
        fn distances_match_bellman_ford(
            shape in prop::collection::vec(1usize..6, 2..=3),
            exponents in prop::collection::vec(-9i32..9, 125),
        ) {
            let grid = Grid::new(&shape)?.with_spacing(&[3.0, 1.0, 2.0][..shape.len()])?;
            let pixel_count = grid.pixels();
            let mask = exponents[..pixel_count].iter().map(|&exponent| exponent < 6).collect();
            let grid = grid.with_mask(mask)?;
            let compute_cost = |tail: usize, head: usize, length: f32| {
                length * 3f32.powi(exponents[head]) * (tail % 3) as f32
            };
            let sources = [0, pixel_count / 2];
            let connectivity = Connectivity::Full;
            let actual =
                compute_geodesic_distances(&grid, connectivity, sources, Control::NONE, compute_cost)?;
            prop_assert_eq!(actual, run_bellman_ford(&grid, &sources, compute_cost));
        }
    }
}
