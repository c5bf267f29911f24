//! Robust estimates of location and scale.

/// Returns the median of `values` and their median absolute deviation (MAD) from it.
///
/// The MAD excludes deviations of 0, and is 0 if no others exist. Both are 0 for empty `values`.
pub(super) fn compute_median_and_mad(mut values: Vec<f64>) -> (f64, f64) {
    let median = select_median(&mut values);
    values.retain_mut(|value| {
        *value = (*value - median).abs();
        *value > 0.0
    });
    (median, select_median(&mut values))
}

fn select_median(values: &mut [f64]) -> f64 {
    if values.is_empty() {
        return 0.0;
    }
    let (_, median, _) = values.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
    *median
}
