//! SLIC's initial centers. The valid pixels are recursively bisected into approximately square
//! boxes with equal pixel counts, and each box gets one seed.

use crate::grid::BoundingBox;
use crate::{Control, Grid, Result, memory};

/// For each axis, the number of valid pixels of a box at each coordinate along it.
type ProjectionProfiles = [Vec<usize>; 3];

/// The initial center of one superpixel.
pub(super) struct SlicSeed {
    /// The index of the valid pixel nearest to the center of the seed's box.
    pub pixel: usize,
    pub box_dims: [usize; 3],
}

/// The location of a tile in a larger image.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TileContext {
    /// The dimensions of the full image.
    pub image_dims: [usize; 3],
    /// The position of the tile's first pixel in the full image.
    pub origin: [usize; 3],
}

impl TileContext {
    /// Returns whether the tile intersects `bounds`, which is in the full image's coordinates.
    fn intersects(&self, tile_grid: &Grid, bounds: &BoundingBox) -> bool {
        (0..3).all(|axis| {
            let tile_start = self.origin[axis];
            let tile_end = tile_start + tile_grid.dims()[axis];
            tile_start < bounds.0[axis].end && bounds.0[axis].start < tile_end
        })
    }

    /// Returns the index in the tile of the center of `bounds`, if it is a valid pixel of the tile.
    fn find_center_pixel(&self, tile_grid: &Grid, bounds: &BoundingBox) -> Option<usize> {
        let center = bounds.center();
        let position = [0, 1, 2].map(|axis| center[axis].wrapping_sub(self.origin[axis]));
        let is_inside = (0..3).all(|axis| position[axis] < tile_grid.dims()[axis]);
        is_inside
            .then(|| tile_grid.ravel_index(position))
            .filter(|&pixel| tile_grid.is_valid(pixel))
    }
}

/// Returns `seed_count` seeds, or one for each valid pixel if there are fewer valid pixels.
///
/// If `tile` is present, the seeds are laid out on the full image without regard to nodata, and
/// those within the tile are returned. All tiles therefore agree on the seeds.
pub(super) fn generate_seeds(
    grid: &Grid,
    tile: Option<TileContext>,
    seed_count: usize,
    control: Control,
) -> Result<Vec<SlicSeed>> {
    let image_dims = tile.map_or(grid.dims(), |tile| tile.image_dims);
    let mask = if tile.is_some() { None } else { grid.mask() };
    let mut seeds = Vec::new();
    let mut stack = vec![(BoundingBox::from_dims(image_dims), seed_count)];
    while let Some((mut bounds, seed_count)) = stack.pop() {
        control.check_cancellation()?;
        if tile.is_some_and(|tile| !tile.intersects(grid, &bounds)) {
            continue;
        }
        let mut profiles = compute_profiles(grid, mask, &bounds)?;
        if mask.is_some() {
            crop_to_valid_pixels(&mut bounds, &mut profiles);
        }
        let valid_count: usize = profiles[0].iter().sum();
        let seed_count = seed_count.min(valid_count);
        let box_dims = bounds.dims();
        if seed_count <= 1 {
            let pixel = match tile {
                Some(tile) => tile.find_center_pixel(grid, &bounds),
                None => find_central_valid_pixel(grid, &bounds),
            };
            if let Some(pixel) = pixel {
                memory::reserve(&mut seeds, 1)?;
                seeds.push(SlicSeed { pixel, box_dims });
            }
            continue;
        }

        let (axis, layer_count) = select_split_axis(grid, box_dims, seed_count);
        let (split_offset, first_seed_count) =
            find_split(&profiles[axis], valid_count, seed_count, layer_count);
        let mut second_bounds = bounds.clone();
        second_bounds.0[axis].start += split_offset;
        bounds.0[axis].end = second_bounds.0[axis].start;
        stack.push((second_bounds, seed_count - first_seed_count));
        stack.push((bounds, first_seed_count));
    }
    Ok(seeds)
}

/// Returns the longest axis that can be split, and the number of layers along it in a layout of
/// `seed_count` approximately square cells.
fn select_split_axis(grid: &Grid, box_dims: [usize; 3], seed_count: usize) -> (usize, usize) {
    let get_side_length = |axis: usize| box_dims[axis] as f64 * f64::from(grid.spacing()[axis]);
    // Repeatedly subdividing the axis with the longest cells needs no roots, and suits thin boxes.
    let find_longest_axis = |layer_counts: &[usize; 3]| {
        let get_cell_length =
            |&axis: &usize| get_side_length(axis) / (layer_counts[axis] as f64 + 0.5);
        let divisible_axes = (0..3).filter(|&axis| layer_counts[axis] < box_dims[axis]);
        divisible_axes
            .max_by(|left, right| get_cell_length(left).total_cmp(&get_cell_length(right)))
    };
    let mut layer_counts = [1; 3];
    let split_axis = find_longest_axis(&layer_counts).unwrap_or(2);
    while layer_counts.iter().product::<usize>() < seed_count
        && let Some(axis) = find_longest_axis(&layer_counts)
    {
        layer_counts[axis] += 1;
    }
    (split_axis, layer_counts[split_axis].clamp(2, seed_count))
}

/// Splits a box after half of its `layer_count` layers, given its `profile` along the split axis,
/// which sums to `valid_count`. Returns the length and the number of seeds of the first half.
fn find_split(
    profile: &[usize],
    valid_count: usize,
    seed_count: usize,
    layer_count: usize,
) -> (usize, usize) {
    let multiply_wide = |left: usize, right: usize| left as u128 * right as u128;
    let target_seed_count = (seed_count * (layer_count / 2) + layer_count / 2) / layer_count;
    // The first half grows until it has `target_seed_count / seed_count` of the valid pixels.
    let target = multiply_wide(valid_count, target_seed_count);
    let mut split_offset = 1;
    let mut first_valid_count = profile[0];
    while split_offset + 1 < profile.len()
        && multiply_wide(first_valid_count + profile[split_offset] / 2, seed_count) < target
    {
        first_valid_count += profile[split_offset];
        split_offset += 1;
    }

    // Seeds are divided in proportion to the valid pixels. Each half has at least one seed, and at
    // most one for each valid pixel.
    let numerator = multiply_wide(seed_count, first_valid_count) + valid_count as u128 / 2;
    let proportional_count = (numerator / valid_count as u128) as usize;
    let min_count = seed_count.saturating_sub(valid_count - first_valid_count).max(1);
    let max_count = first_valid_count.min(seed_count - 1);
    (split_offset, proportional_count.clamp(min_count, max_count))
}

fn compute_profiles(
    grid: &Grid,
    mask: Option<&[bool]>,
    bounds: &BoundingBox,
) -> Result<ProjectionProfiles> {
    let box_dims = bounds.dims();
    // Without a mask the profiles are constant. With a mask they start at 0.
    let initial_total = if mask.is_none() { box_dims.iter().product() } else { 0 };
    let [z_profile, y_profile, x_profile] =
        box_dims.map(|len| memory::allocate_filled(initial_total / len, len));
    let mut profiles = [z_profile?, y_profile?, x_profile?];
    let Some(mask) = mask else { return Ok(profiles) };
    for [z, y] in bounds.iter_row_positions(1) {
        let pixels = bounds.get_row_range([z, y], grid);
        let mut row_total = 0;
        // The loop is branch-free, so it vectorizes.
        for (column_total, &is_valid) in profiles[2].iter_mut().zip(&mask[pixels]) {
            *column_total += usize::from(is_valid);
            row_total += usize::from(is_valid);
        }
        profiles[0][z - bounds.0[0].start] += row_total;
        profiles[1][y - bounds.0[1].start] += row_total;
    }
    Ok(profiles)
}

/// Removes the leading and trailing zeros of `profiles`, and shrinks `bounds` to match.
fn crop_to_valid_pixels(bounds: &mut BoundingBox, profiles: &mut ProjectionProfiles) {
    for (profile, range) in profiles.iter_mut().zip(&mut bounds.0) {
        let end = profile.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1);
        profile.truncate(end);
        let start = profile.iter().position(|&count| count > 0).unwrap_or(0);
        profile.drain(..start);
        range.start += start;
        range.end = range.start + profile.len();
    }
}

/// Returns the valid pixel of `bounds` that is nearest to its center, if any pixel is valid.
fn find_central_valid_pixel(grid: &Grid, bounds: &BoundingBox) -> Option<usize> {
    let center = bounds.center();
    if !bounds.0[0].is_empty() && grid.is_valid(grid.ravel_index(center)) {
        return Some(grid.ravel_index(center));
    }
    let compute_squared_distance = |&pixel: &usize| -> usize {
        let pairs = grid.unravel_index(pixel).into_iter().zip(center);
        pairs.map(|(left, right)| left.abs_diff(right).pow(2)).sum()
    };
    let pixels =
        bounds.iter_row_positions(1).flat_map(|position| bounds.get_row_range(position, grid));
    pixels.filter(|&pixel| grid.is_valid(pixel)).min_by_key(compute_squared_distance)
}
