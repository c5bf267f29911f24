//! The watershed transform of surfaces without equal heights, for which it is unique.

use partita::methods::{WatershedOptions, seeded_watershed, watershed};
use partita::{Control, ImageView, Result};

use super::inputs::{Lattice, Rng, SEED_COUNT};
use super::reference::relabel_sequentially;

/// Runs Meyer's flooding, with a linear search in place of a priority queue.
fn flood_from_markers(lattice: &Lattice, heights: &[u16], markers: &[i32]) -> Vec<i32> {
    let mut labels = markers.to_vec();
    let mut queue: Vec<usize> = (0..markers.len()).filter(|&pixel| markers[pixel] != 0).collect();
    while let Some(queue_index) = (0..queue.len()).min_by_key(|&i| heights[queue[i]]) {
        let pixel = queue.swap_remove(queue_index);
        for neighbor in lattice.list_neighbors(pixel) {
            if labels[neighbor] == 0 {
                labels[neighbor] = labels[pixel];
                queue.push(neighbor);
            }
        }
    }
    labels
}

/// Returns the local minimum that the path of steepest descent from `pixel` ends at.
fn descend_to_minimum(lattice: &Lattice, heights: &[u16], pixel: usize) -> usize {
    match lattice.list_neighbors(pixel).into_iter().min_by_key(|&neighbor| heights[neighbor]) {
        Some(lowest) if heights[lowest] < heights[pixel] => {
            descend_to_minimum(lattice, heights, lowest)
        }
        _ => pixel,
    }
}

#[test]
fn seeded_watershed_matches_flooding() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let lattice = Lattice::sample(&mut rng);
        let heights = rng.sample_permutation(lattice.count_pixels());
        let mut markers = vec![0; heights.len()];
        for marker in [3, 7, -2, 7] {
            markers[rng.sample_below(heights.len())] = marker;
        }
        let surface = ImageView::interleaved(&heights, &lattice.shape, 1)?;
        let options = WatershedOptions::default().with_connectivity(lattice.connectivity);
        let labels = seeded_watershed(&surface, &markers, &options, Control::NONE)?;
        assert_eq!(labels, flood_from_markers(&lattice, &heights, &markers), "seed {seed}");
    }
    Ok(())
}

#[test]
fn basins_match_steepest_descent() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let lattice = Lattice::sample(&mut rng);
        let heights = rng.sample_permutation(lattice.count_pixels());
        let surface = ImageView::interleaved(&heights, &lattice.shape, 1)?;
        let options = WatershedOptions::default().with_connectivity(lattice.connectivity);
        let labels = watershed(&surface, &options, Control::NONE)?;
        let minima: Vec<usize> =
            (0..heights.len()).map(|pixel| descend_to_minimum(&lattice, &heights, pixel)).collect();
        assert_eq!(labels.ids(), relabel_sequentially(&minima), "seed {seed}");
    }
    Ok(())
}
