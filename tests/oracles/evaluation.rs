//! Evaluation scores, against their definitions.

use partita::evaluate::{Candidate, MAX_DISTANCE, explained_variation, score};
use partita::{Control, Grid, Result};

use super::inputs::{Lattice, Rng, SEED_COUNT};
use super::reference::{assert_close, group_indices, sum_squared_deviations};

fn compute_rand_index(first: &[u32], second: &[u32]) -> f64 {
    let mut pair_count = 0.0;
    let mut agreement_count = 0.0;
    for i in 0..first.len() {
        for j in 0..i {
            pair_count += 1.0;
            if (first[i] == first[j]) == (second[i] == second[j]) {
                agreement_count += 1.0;
            }
        }
    }
    agreement_count / pair_count
}

/// Returns the conditional entropy of `labels` given `condition`, in bits.
fn compute_conditional_entropy(labels: &[u32], condition: &[u32]) -> f64 {
    let mut total_bits = 0.0;
    for pixels in group_indices(condition).into_values() {
        for &pixel in &pixels {
            let match_count =
                pixels.iter().filter(|&&other| labels[other] == labels[pixel]).count();
            total_bits -= (match_count as f64 / pixels.len() as f64).log2();
        }
    }
    total_bits / labels.len() as f64
}

/// Returns the area-weighted mean of each `covered` region's maximum IoU with a `covering` region.
fn compute_covering(covered: &[u32], covering: &[u32]) -> f64 {
    let mut weighted_sum = 0.0;
    for pixels in group_indices(covered).into_values() {
        let mut max_iou = 0.0f64;
        for (label, other_pixels) in group_indices(covering) {
            let intersection = pixels.iter().filter(|&&pixel| covering[pixel] == label).count();
            let union = pixels.len() + other_pixels.len() - intersection;
            max_iou = max_iou.max(intersection as f64 / union as f64);
        }
        weighted_sum += pixels.len() as f64 * max_iou;
    }
    weighted_sum / covered.len() as f64
}

#[test]
fn region_scores_match_definitions() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let shape = [2 + rng.sample_below(8), 2 + rng.sample_below(12)];
        let predicted = rng.sample_labels(shape[0] * shape[1], 4);
        let ground_truth = rng.sample_labels(shape[0] * shape[1], 3);
        let grid = Grid::new(&shape)?;
        let candidate = Candidate::Labels(&[&predicted]);
        let scores = score(&grid, candidate, &[&ground_truth], MAX_DISTANCE, Control::NONE)?;
        let actual = &scores.regions[0];

        let variation = compute_conditional_entropy(&predicted, &ground_truth)
            + compute_conditional_entropy(&ground_truth, &predicted);
        assert_close(actual.variation, variation, 1e-9, seed);
        assert_close(actual.rand_index, compute_rand_index(&predicted, &ground_truth), 1e-9, seed);
        assert_close(actual.covering, compute_covering(&ground_truth, &predicted), 1e-9, seed);
        let reverse_covering = compute_covering(&predicted, &ground_truth);
        assert_close(actual.reverse_covering, reverse_covering, 1e-9, seed);
    }
    Ok(())
}

#[test]
fn explained_variation_matches_definition() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let mut lattice = Lattice::sample(&mut rng);
        // A single pixel would have no variance.
        lattice.shape[1] += 3;
        let labels = rng.sample_labels(lattice.count_pixels(), 4);
        let samples = lattice.sample_gray_levels(&mut rng, 256);
        let values: Vec<f64> = samples.iter().copied().map(f64::from).collect();
        let mut residual = 0.0;
        for pixels in group_indices(&labels).into_values() {
            let region_values: Vec<f64> = pixels.iter().map(|&pixel| values[pixel]).collect();
            residual += sum_squared_deviations(&region_values);
        }
        let actual = explained_variation(&lattice.view_image(&samples)?, &labels, Control::NONE)?;
        assert_close(actual, 1.0 - residual / sum_squared_deviations(&values), 1e-6, seed);
    }
    Ok(())
}
