//! The exact solver of the 1-D Potts model: optimal partitioning by dynamic programming, with
//! functional pruning.

use crate::error::{require, require_length, require_non_negative};
use crate::{Control, Result, memory};

/// A candidate for the start of the last segment.
#[derive(Clone, Copy)]
struct SegmentCandidate {
    start: usize,
    /// The minimum energy before `start`, plus the jump penalty and the segment's error so far.
    energy: f64,
    total_weight: f64,
    /// The distance from its mean within which the segment's value beats starting a new segment.
    radius: f64,
}

/// Returns the piecewise-constant `u` that minimizes Σ weight·|u − signal|² + γ·(jump count).
///
/// `signal` holds the interleaved bands of each sample, and is not rescaled. A sample that has
/// weight 0 or is not finite takes the value of its segment, which is NaN if no sample is valid.
///
/// The dynamic program prunes a segment start once it is not optimal for any segment value. Time is
/// nearly linear for one band. With several bands, it can approach the number of samples times the
/// segment length.
///
/// ```
/// use partita::{Control, methods::potts_1d};
///
/// let fit = potts_1d(&[0.0, 2.0, 9.0, 9.0], &[1.0; 4], 3.0, Control::NONE)?;
/// assert_eq!(fit, [1.0, 1.0, 9.0, 9.0]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `signal` or `weights` is empty, the length of `signal` is not a multiple of that of
/// `weights`, `gamma` or a weight is negative or not finite, an allocation fails or the call is
/// canceled.
pub fn potts_1d(signal: &[f64], weights: &[f64], gamma: f64, control: Control) -> Result<Vec<f64>> {
    require_non_negative("gamma", gamma)?;
    require(!signal.is_empty(), "signal", "length 0", "at least 1 sample long")?;
    require(!weights.is_empty(), "weights", "length 0", "at least 1 sample long")?;
    let band_count = signal.len().div_ceil(weights.len());
    require_length("signal", signal.len(), band_count * weights.len())?;
    weights.iter().try_for_each(|&weight| require_non_negative("weights", weight))?;
    let signal = WeightedSignal { values: signal, weights, band_count };
    let (segment_starts, valid_end) = find_segment_starts(&signal, gamma, control)?;
    backtrack_segments(&signal, &segment_starts, valid_end)
}

struct WeightedSignal<'a> {
    /// `band_count` values for each sample.
    values: &'a [f64],
    weights: &'a [f64],
    band_count: usize,
}

impl WeightedSignal<'_> {
    #[inline(always)]
    fn get_sample(&self, index: usize) -> &[f64] {
        &self.values[index * self.band_count..][..self.band_count]
    }

    #[inline(always)]
    fn is_valid(&self, index: usize) -> bool {
        self.weights[index] > 0.0 && self.get_sample(index).iter().all(|value| value.is_finite())
    }
}

/// Runs the forward pass. Returns, for each valid sample, the start of the last segment in the
/// optimal fit that ends there, and the index after the last valid sample.
fn find_segment_starts(
    signal: &WeightedSignal,
    gamma: f64,
    control: Control,
) -> Result<(Vec<usize>, usize)> {
    let &WeightedSignal { weights, band_count, .. } = signal;
    let mut segment_starts = memory::allocate_zeroed::<usize>(weights.len())?;
    let mut candidates = Vec::<SegmentCandidate>::new();
    // `band_count` values for each candidate.
    let mut means = Vec::<f64>::new();
    let mut new_segment_energy = 0.0;
    let mut valid_end = 0;
    for index in (0..weights.len()).filter(|&index| signal.is_valid(index)) {
        control.report_progress(index, weights.len())?;
        let sample = signal.get_sample(index);
        let weight = weights[index];
        memory::reserve(&mut candidates, 1)?;
        memory::reserve(&mut means, band_count)?;
        candidates.push(SegmentCandidate {
            start: valid_end,
            energy: new_segment_energy,
            total_weight: 0.0,
            radius: 0.0,
        });
        means.extend(sample);
        let mut min_energy = f64::INFINITY;
        segment_starts[index] = valid_end;
        for (candidate, candidate_means) in
            candidates.iter_mut().zip(means.chunks_exact_mut(band_count))
        {
            // Welford's update, with weights.
            let fraction = weight / (candidate.total_weight + weight);
            for (mean, value) in candidate_means.iter_mut().zip(sample) {
                candidate.energy += candidate.total_weight * fraction * (value - *mean).powi(2);
                *mean += fraction * (value - *mean);
            }
            candidate.total_weight += weight;
            if candidate.energy < min_energy {
                min_energy = candidate.energy;
                segment_starts[index] = candidate.start;
            }
        }
        new_segment_energy = min_energy + gamma;
        valid_end = index + 1;
        prune_candidates(&mut candidates, &mut means, band_count, new_segment_energy);
    }
    Ok((segment_starts, valid_end))
}

/// Follows `segment_starts` backward from `valid_end`, and fills each segment with its mean.
fn backtrack_segments(
    signal: &WeightedSignal,
    segment_starts: &[usize],
    valid_end: usize,
) -> Result<Vec<f64>> {
    let &WeightedSignal { values, weights, band_count } = signal;
    let mut fit = memory::allocate_filled(f64::NAN, values.len())?;
    let mut end = valid_end;
    // The last segment also covers any invalid samples after `valid_end`.
    let mut fill_end = weights.len();
    while end > 0 {
        let start = segment_starts[end - 1];
        let mut means = memory::allocate_zeroed::<f64>(band_count)?;
        let mut total_weight = 0.0;
        for index in (start..end).filter(|&index| signal.is_valid(index)) {
            total_weight += weights[index];
            let fraction = weights[index] / total_weight;
            for (mean, value) in means.iter_mut().zip(signal.get_sample(index)) {
                *mean += fraction * (value - *mean);
            }
        }
        let segment = &mut fit[start * band_count..fill_end * band_count];
        segment.chunks_exact_mut(band_count).for_each(|sample| sample.copy_from_slice(&means));
        end = start;
        fill_end = start;
    }
    Ok(fit)
}

/// Removes the candidates that can never become optimal.
///
/// For a given segment value, later samples add the same cost to every candidate. A candidate must
/// therefore beat a new segment at some value for which no earlier candidate beats it.
fn prune_candidates(
    candidates: &mut Vec<SegmentCandidate>,
    means: &mut Vec<f64>,
    band_count: usize,
    new_segment_energy: f64,
) {
    let mut kept_count = 0;
    for index in 0..candidates.len() {
        let SegmentCandidate { energy, total_weight, .. } = candidates[index];
        let radius = ((new_segment_energy - energy) / total_weight).sqrt();
        // An earlier candidate has a larger total weight. If its ball contains this candidate's
        // ball, it has the lower cost everywhere in that ball.
        let is_dominated_by = |earlier: usize| {
            let candidate_means = &means[index * band_count..][..band_count];
            let mean_pairs = means[earlier * band_count..].iter().zip(candidate_means);
            let squared_differences =
                mean_pairs.map(|(earlier_mean, mean)| (earlier_mean - mean).powi(2));
            let max_distance = candidates[earlier].radius - radius;
            max_distance >= 0.0 && squared_differences.sum::<f64>() <= max_distance * max_distance
        };
        let is_dominated =
            || kept_count > 0 && (is_dominated_by(kept_count - 1) || is_dominated_by(0));
        if energy < new_segment_energy && !is_dominated() {
            candidates[kept_count] = SegmentCandidate { radius, ..candidates[index] };
            for band in 0..band_count {
                means[kept_count * band_count + band] = means[index * band_count + band];
            }
            kept_count += 1;
        }
    }
    candidates.truncate(kept_count);
    means.truncate(kept_count * band_count);
}
