//! Seeded region growing, with which tiled segmentation propagates labels within a tile.

use std::collections::VecDeque;

use super::leaves::flood_from_seeds;
use crate::error::require_length;
use crate::image::{ColorSpace, Planes, PreparedImage};
use crate::{Connectivity, Control, Grid, ImageView, Result, memory};

const PIXELS_PER_CANCELLATION_CHECK: usize = 1 << 16;

/// The label of a valid pixel that no seed reaches.
const UNREACHED_LABEL: i32 = -1;

/// Returns, for each pixel, the nonzero id in `seeds` that is nearest by a path within its region
/// in `regions`, or 0 if that region has no seed. The search is a multi-source BFS.
pub(crate) fn find_nearest_seeds(
    grid: &Grid,
    regions: &[i32],
    seeds: &[i32],
    control: Control,
) -> Result<Vec<i32>> {
    require_length("regions", regions.len(), grid.pixels())?;
    require_length("seeds", seeds.len(), grid.pixels())?;
    let offsets = grid.list_all_offsets(Connectivity::Face);
    let mut nearest_seeds = memory::copy_slice(seeds)?;
    let mut queue = VecDeque::from(memory::with_capacity::<u32>(grid.pixels())?);
    queue.extend((0..grid.pixels() as u32).filter(|&pixel| seeds[pixel as usize] != 0));
    let mut visited_count: usize = 0;
    while let Some(pixel) = queue.pop_front() {
        if visited_count.is_multiple_of(PIXELS_PER_CANCELLATION_CHECK) {
            control.check_cancellation()?;
        }
        visited_count += 1;
        let pixel = pixel as usize;
        let row = pixel / grid.width();
        for &offset in &offsets {
            if !grid.get_in_bounds_run(row, offset).is_some_and(|run| run.contains(&pixel)) {
                continue;
            }
            let neighbor = offset.get_neighbor(pixel);
            if nearest_seeds[neighbor] == 0 && regions[neighbor] == regions[pixel] {
                nearest_seeds[neighbor] = nearest_seeds[pixel];
                queue.push_back(neighbor as u32);
            }
        }
    }
    Ok(nearest_seeds)
}

/// Runs a seeded watershed on the color contrast of `image`, and returns each pixel's id in
/// `seeds`. Nodata gets 0, and valid pixels that no seed reaches get -1.
pub(crate) fn flood_color_contrast(
    image: &ImageView,
    seeds: &[i32],
    control: Control,
) -> Result<Vec<i32>> {
    let colors = PreparedImage::new(image, control)?.perceptual(ColorSpace::Lab, control)?;
    let uniform_strength =
        Planes::from_rows(&colors.grid, 1, Control::NONE, |_, bands| bands[0].fill(1.0))?;
    let basins = flood_from_seeds(seeds, &uniform_strength, &colors, control)?;
    let mut seed_of_basin = memory::allocate_filled(UNREACHED_LABEL, basins.count() + 1)?;
    for (&basin, &seed) in basins.ids().iter().zip(seeds) {
        if seed != 0 {
            seed_of_basin[basin as usize] = seed;
        }
    }
    seed_of_basin[0] = 0;
    memory::collect(basins.ids().iter().map(|&basin| seed_of_basin[basin as usize]))
}
