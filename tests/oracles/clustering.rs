//! k-means and Gaussian mixtures on points. Both compute in single precision.

use std::f64::consts::TAU;

use partita::cluster::{Gaussians, KMeansOptions, kmeans};
use partita::{Control, Result};

use super::inputs::{Rng, SEED_COUNT};
use super::reference::{assert_close, compute_mean, group_indices};

const TOLERANCE: f64 = 1e-4;

fn compute_squared_distance(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(x, y)| (x - y).powi(2)).sum()
}

#[test]
fn kmeans_reaches_lloyd_fixed_point() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let dims = 1 + rng.sample_below(5);
        let cluster_count = 1 + rng.sample_below(5);
        let point_count = 10 + rng.sample_below(50);
        let points = rng.sample_floats(point_count * dims, 10.0);
        let options = KMeansOptions::default().with_tol(1e-12).with_seed(seed);
        let clusters = kmeans(&points, dims, cluster_count, &options, Control::NONE)?;
        assert!(clusters.converged, "seed {seed}");

        let centers: Vec<&[f64]> = clusters.centers.chunks(dims).collect();
        let mut inertia = 0.0;
        for (point, &label) in points.chunks(dims).zip(&clusters.labels) {
            let squared_distance = compute_squared_distance(point, centers[label as usize]);
            let to_centers = centers.iter().map(|center| compute_squared_distance(point, center));
            assert_close(squared_distance, to_centers.fold(f64::MAX, f64::min), TOLERANCE, seed);
            inertia += squared_distance;
        }
        assert_close(clusters.inertia, inertia, TOLERANCE, seed);

        let members_by_label = group_indices(&clusters.labels);
        assert_eq!(members_by_label.len(), cluster_count, "seed {seed}");
        for (label, members) in members_by_label {
            for (axis, &center) in centers[label as usize].iter().enumerate() {
                let values: Vec<f64> = members.iter().map(|&i| points[i * dims + axis]).collect();
                assert_close(center, compute_mean(&values), TOLERANCE, seed);
            }
        }
    }
    Ok(())
}

/// Returns the density of a 2-D normal distribution, from the explicit inverse of `covariance`.
fn compute_normal_density(point: &[f64], mean: &[f64], covariance: &[f64]) -> f64 {
    let dx = point[0] - mean[0];
    let dy = point[1] - mean[1];
    let determinant = covariance[0] * covariance[3] - covariance[1] * covariance[2];
    let quadratic_form =
        covariance[3] * dx * dx - 2.0 * covariance[1] * dx * dy + covariance[0] * dy * dy;
    (-0.5 * quadratic_form / determinant).exp() / (TAU * determinant.sqrt())
}

#[test]
fn mixture_density_matches_formula() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let covariance = rng.sample_uniform();
        let mixture = Gaussians {
            weights: vec![0.3, 0.7],
            means: rng.sample_floats(4, 4.0),
            covariances: vec![1.0, covariance, covariance, 2.0, 3.0, -covariance, -covariance, 0.5],
        };
        let points = rng.sample_floats(2 * 21, 4.0);
        let prediction = mixture.predict(&points, 2, Control::NONE)?;
        let log_densities = prediction.log_densities(Control::NONE)?;
        let responsibilities = prediction.ownerships(Control::NONE)?;
        for (i, point) in points.chunks(2).enumerate() {
            let joint_densities = [0, 1].map(|k| {
                let mean = &mixture.means[2 * k..];
                let covariance = &mixture.covariances[4 * k..];
                mixture.weights[k] * compute_normal_density(point, mean, covariance)
            });
            let density: f64 = joint_densities.iter().sum();
            assert_close(log_densities[i].into(), density.ln(), TOLERANCE, seed);
            let responsibility = joint_densities[0] / density;
            assert_close(responsibilities[2 * i].into(), responsibility, TOLERANCE, seed);
        }
    }
    Ok(())
}
