//! The leaves of the hierarchy: the watershed basins of the boundary map.

use crate::image::Planes;
use crate::methods::{WatershedOptions, label_catchment_basins, seeded_watershed};
use crate::numeric::simd::vectorized;
use crate::numeric::sort_key::{pack_cost_key, unpack_cost_key};
use crate::regions::label_connected_components;
use crate::{Connectivity, Control, DataRange, Grid, ImageView, Labels, Result, memory};

/// The color difference, in units of lightness, that increases the boundary strength by 50%.
const HALF_SATURATION_CONTRAST: f32 = 8.0;

pub(super) fn label_basins(strength: &Planes, control: Control) -> Result<Labels> {
    label_catchment_basins(&strength.grid, &strength.bands[0], Connectivity::Face, control)
}

/// Returns a marker image on `grid` with one seed at the minimum of each basin of `strength`,
/// which may have a lower resolution.
pub(super) fn find_seeds(strength: &Planes, grid: &Grid, control: Control) -> Result<Vec<i32>> {
    let basins = label_basins(strength, control)?;
    // The height's bits in the high half and the pixel in the low half. Heights are non-negative,
    // so their bits have the same order.
    let mut min_keys = memory::allocate_filled(u64::MAX, basins.count() + 1)?;
    for (pixel, (&basin, &height)) in basins.ids().iter().zip(&strength.bands[0]).enumerate() {
        let key = pack_cost_key(height, pixel);
        min_keys[basin as usize] = key.min(min_keys[basin as usize]);
    }
    let coarse_grid = &strength.grid;
    let mut markers = memory::allocate_zeroed(grid.pixels())?;
    for (id, &min_key) in (1..).zip(&min_keys[1..]) {
        let (_, pixel) = unpack_cost_key(min_key);
        let coarse_position = coarse_grid.unravel_index(pixel as usize);
        let map_pixel_center = |axis: usize| {
            (2 * coarse_position[axis] + 1) * grid.dims()[axis] / (2 * coarse_grid.dims()[axis])
        };
        markers[grid.ravel_index([0, 1, 2].map(map_pixel_center))] = id;
    }
    Ok(markers)
}

/// Runs a seeded watershed on `strength`, amplified where neighboring `colors` differ.
///
/// The ridges of a boundary detector are blurred. The amplification aligns each watershed line
/// with the edge in the image.
pub(crate) fn flood_from_seeds(
    seeds: &[i32],
    strength: &Planes,
    colors: &Planes,
    control: Control,
) -> Result<Labels> {
    let grid = &strength.grid;
    let offsets = grid.list_all_offsets(Connectivity::Face);
    let height_map = Planes::from_rows(grid, 1, control.for_stage(0.0, 0.2), |row, bands| {
        let pixels = grid.get_row_range(row);
        colors.add_squared_neighbor_distances(row, &offsets, |_| 1.0, bands[0]);
        vectorized!(
            for (output, strength) in bands[0].iter_mut().zip(&strength.bands[0][pixels]) {
                let contrast = output.sqrt();
                *output = strength * (1.0 + contrast / (contrast + HALF_SATURATION_CONTRAST));
            }
        );
    })?;
    let mut view = ImageView::interleaved(&height_map.bands[0], grid.shape(), 1)?
        .with_range(DataRange::Unscaled)?;
    view.grid = grid.clone();
    let ids =
        seeded_watershed(&view, seeds, &WatershedOptions::default(), control.for_stage(0.2, 1.0))?;
    let key_limit = ids.iter().max().map_or(0, |&id| id as usize) + 1;
    Labels::from_keys(grid, bytemuck::cast_vec(ids), key_limit)
}

/// Splits `leaves` along successively finer checkerboards, until there are at least `min_count`
/// regions or one for each pixel.
pub(super) fn split_leaves(
    mut leaves: Labels,
    min_count: usize,
    control: Control,
) -> Result<Labels> {
    let grid = leaves.grid().clone();
    let mut cell_side = grid.dims().into_iter().max().unwrap_or(1).next_power_of_two();
    while leaves.count() < min_count && cell_side > 1 {
        cell_side /= 2;
        // A checkerboard with far too few cells would cost a pass without adding enough regions.
        let cell_count: usize = grid.dims().iter().map(|len| len.div_ceil(cell_side)).product();
        if cell_side > 1 && 4 * cell_count < min_count {
            continue;
        }
        let keys = memory::collect(leaves.ids().iter().enumerate().map(|(pixel, &leaf)| {
            // Adjacent cells differ in the parity of the sum of their coordinates.
            let cell = grid.unravel_index(pixel).map(|coordinate| coordinate / cell_side);
            let parity = cell.iter().sum::<usize>() % 2;
            leaf << 1 | parity as u32
        }))?;
        leaves = label_connected_components(&grid, &keys, Connectivity::Face, control)?;
    }
    Ok(leaves)
}
