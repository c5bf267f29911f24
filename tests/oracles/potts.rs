//! The exact solver of the 1-D Potts model.

use partita::methods::potts_1d;
use partita::{Control, Result};

use super::inputs::{Rng, SEED_COUNT};
use super::reference::assert_close;

/// Returns the weighted squared error of `fit`, plus `gamma` for each jump.
fn compute_energy(signal: &[f64], weights: &[f64], gamma: f64, fit: &[f64]) -> f64 {
    let data_term: f64 = (0..fit.len()).map(|i| weights[i] * (signal[i] - fit[i]).powi(2)).sum();
    let jump_count = fit.array_windows().filter(|[left, right]| left != right).count();
    data_term + gamma * jump_count as f64
}

/// Returns the weighted segment means. Bit `i` of `jumps` ends a segment after sample `i`.
fn fit_segment_means(signal: &[f64], weights: &[f64], jumps: u32) -> Vec<f64> {
    let mut fit = Vec::new();
    for last in (0..signal.len()).filter(|&i| jumps & (1 << i) != 0 || i + 1 == signal.len()) {
        let segment = fit.len()..last + 1;
        let weighted_sum: f64 = segment.clone().map(|i| weights[i] * signal[i]).sum();
        let total_weight: f64 = weights[segment].iter().sum();
        fit.resize(last + 1, weighted_sum / total_weight);
    }
    fit
}

#[test]
fn potts_1d_matches_exhaustive_search() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let len = 1 + rng.sample_below(10);
        let signal = rng.sample_floats(len, 4.0);
        let weights: Vec<f64> = (0..len).map(|_| 0.1 + rng.sample_uniform()).collect();
        let gamma = rng.sample_uniform();
        let min_energy = (0..1 << (len - 1))
            .map(|jumps| fit_segment_means(&signal, &weights, jumps))
            .map(|fit| compute_energy(&signal, &weights, gamma, &fit))
            .fold(f64::INFINITY, f64::min);
        let fit = potts_1d(&signal, &weights, gamma, Control::NONE)?;
        assert_close(compute_energy(&signal, &weights, gamma, &fit), min_energy, 1e-9, seed);
    }
    Ok(())
}
