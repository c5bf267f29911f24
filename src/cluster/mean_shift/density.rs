//! Kernel density estimation and the mean shift iteration.

use std::f64::consts::{PI, TAU};

use fearless_simd::{f64x8, prelude::*};
use rayon::prelude::*;

use super::bandwidth::{Bandwidth, GAUSSIAN_SQUARED_CUTOFF, Kernel};
use super::kd_tree::{KdTree, LeafColumn, NodeOverlap, compute_squared_distances};
use crate::cluster::points::{require_complete_rows, require_finite_rows};
use crate::error::{require, require_non_negative};
use crate::numeric::cholesky::Whitening;
use crate::numeric::simd::{math, vectorized};
use crate::{Control, Error, Grid, Result, memory};

const F64_LANES: usize = 8;

/// The limit on the magnitude of a coordinate, in bandwidths.
const MAX_WHITENED_COORDINATE: f64 = 1e100;

const MIN_POINTS_PER_TASK: usize = 1 << 14;

/// The termination criteria of the mean shift iteration.
///
/// ```
/// # use partita::{Control, cluster::{Bandwidth, Kernel, KernelDensity, ModeSearchOptions}};
/// # let points = [0.0, 1.0, 10.0, 11.0];
/// # let bandwidth = Bandwidth::Scalar(2.0);
/// # let density = KernelDensity::new(&points, 1, &bandwidth, Kernel::default(), Control::NONE)?;
/// // `density` has the points 0, 1, 10 and 11, and a bandwidth of 2.
/// let options = ModeSearchOptions::default().with_max_iter(1);
/// assert_eq!(density.trajectories(&[0.0], options, Control::NONE)?, [[0.0, 0.5]]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct ModeSearchOptions {
    /// The maximum number of iterations.
    pub max_iter: usize,
    /// The convergence threshold: the iteration stops after a shift of at most `tol` bandwidths.
    pub tol: f64,
}

impl Default for ModeSearchOptions {
    fn default() -> Self {
        Self { max_iter: 300, tol: 1e-3 }
    }
}

impl ModeSearchOptions {
    pub(crate) fn validate(&self) -> Result<()> {
        require(self.max_iter > 0, "max_iter", self.max_iter, "at least 1")?;
        require_non_negative("tol", self.tol)
    }
}

/// A kernel density estimate, indexed by a k-d tree. All points are passed in row-major order.
///
/// ```
/// use partita::Control;
/// use partita::cluster::{Bandwidth, Kernel, KernelDensity, ModeSearchOptions};
///
/// let points = [0.0, 1.0, 10.0, 11.0];
/// let bandwidth = Bandwidth::Scalar(2.0);
/// let density = KernelDensity::new(&points, 1, &bandwidth, Kernel::default(), Control::NONE)?;
/// let modes = density.modes(ModeSearchOptions::default(), false, Control::NONE)?;
/// assert_eq!(modes.positions, [0.5, 10.5]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct KernelDensity {
    /// The whitened points.
    pub(super) tree: KdTree,
    pub(super) whitening: Whitening,
    kernel: Kernel,
}

/// Sums over the points in the support of a kernel.
pub(super) struct KernelSums {
    /// The sum of the mean shift weights.
    weight: f64,
    /// The sum of the kernel profile, which is proportional to the density.
    pub unnormalized_density: f64,
    /// For each axis, the partial sums of the weighted offsets from the kernel's center.
    weighted_offsets: Vec<[f64; F64_LANES]>,
}

impl KernelDensity {
    /// Indexes `points`, which are rows of `dims` coordinates, in O(n log n) time.
    ///
    /// ```
    /// # use partita::{Control, cluster::{Bandwidth, Kernel, KernelDensity}};
    /// let points = [0.0, 0.0, 3.0, 4.0];
    /// let bandwidth = Bandwidth::Scalar(1.0);
    /// let density = KernelDensity::new(&points, 2, &bandwidth, Kernel::Gaussian, Control::NONE)?;
    /// assert!(density.evaluate(&[3.0, 4.0], Control::NONE)?[0] > 0.07);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `points` is empty or has 2³¹ or more rows, a coordinate is not finite, `bandwidth`
    /// is not positive or does not match `dims`, an allocation fails, or the call is canceled.
    pub fn new(
        points: &[f64],
        dims: usize,
        bandwidth: &Bandwidth,
        kernel: Kernel,
        control: Control,
    ) -> Result<Self> {
        require(dims > 0, "dims", dims, "at least 1")?;
        let value_count = points.len();
        let actual = format_args!("{value_count} values for {dims} dimensions");
        require(value_count >= dims, "points", actual, "non-empty")?;
        let point_count = (value_count / dims) as u64;
        let max_points = Grid::MAX_PIXELS;
        let expected = format_args!("at most {max_points} rows");
        require(point_count <= max_points, "points", format_args!("{point_count} rows"), expected)?;
        let whitening = Whitening::new("bandwidth", bandwidth, dims)?;
        let tree = KdTree::new(&whiten_points(&whitening, points)?, dims, control)?;
        Ok(Self { tree, whitening, kernel })
    }

    /// Returns the probability density at each of `points`.
    ///
    /// ```
    /// # use partita::{Control, cluster::{Bandwidth, Kernel, KernelDensity}};
    /// # let points = [0.0, 1.0, 10.0, 11.0];
    /// # let bandwidth = Bandwidth::Scalar(2.0);
    /// # let kernel = Kernel::default();
    /// # let density = KernelDensity::new(&points, 1, &bandwidth, kernel, Control::NONE)?;
    /// // `density` has the points 0, 1, 10 and 11, and a bandwidth of 2.
    /// let densities = density.evaluate(&[0.5, 5.0], Control::NONE)?;
    /// assert!(densities[0] > 0.0);
    /// assert_eq!(densities[1], 0.0);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if a coordinate is missing or not finite, an allocation fails, or the call is
    /// canceled.
    pub fn evaluate(&self, points: &[f64], control: Control) -> Result<Vec<f64>> {
        let dim_count = self.tree.dim_count;
        let points = whiten_points(&self.whitening, points)?;
        let mut densities = memory::allocate_zeroed(points.len() / dim_count)?;
        let counter = control.create_counter(densities.len());
        let log_normalizer = self.compute_log_normalizer();
        densities.par_iter_mut().zip(points.par_chunks(dim_count)).try_for_each_init(
            || self.create_kernel_sums(),
            |sums, (density, point)| {
                self.compute_kernel_sums(point, sums);
                *density = (sums.unnormalized_density.max(0.0).ln() + log_normalizer).exp();
                counter.add(1)
            },
        )?;
        Ok(densities)
    }

    /// Returns the mean shift trajectory from each of `starts`, as row-major positions that begin
    /// with the start. A start with no point in the kernel's support does not move.
    ///
    /// ```
    /// # use partita::{Control, cluster::{Bandwidth, Kernel, KernelDensity, ModeSearchOptions}};
    /// # let points = [0.0, 1.0, 10.0, 11.0];
    /// # let bandwidth = Bandwidth::Scalar(2.0);
    /// # let kernel = Kernel::default();
    /// # let density = KernelDensity::new(&points, 1, &bandwidth, kernel, Control::NONE)?;
    /// // `density` has the points 0, 1, 10 and 11, and a bandwidth of 2.
    /// let trajectories = density.trajectories(&[11.5], ModeSearchOptions::default(), Control::NONE)?;
    /// assert_eq!(trajectories[0].first(), Some(&11.5));
    /// assert_eq!(trajectories[0].last(), Some(&10.5));
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails in the same cases as [`Self::evaluate`], and if `options.max_iter` is 0 or `options.tol` is
    /// negative or not finite.
    pub fn trajectories(
        &self,
        starts: &[f64],
        options: ModeSearchOptions,
        control: Control,
    ) -> Result<Vec<Vec<f64>>> {
        options.validate()?;
        let dim_count = self.tree.dim_count;
        let mut positions = whiten_points(&self.whitening, starts)?;
        let mut trajectories = memory::allocate_filled(Vec::new(), positions.len() / dim_count)?;
        let counter = control.create_counter(trajectories.len());
        let tasks = trajectories.par_iter_mut().zip(starts.par_chunks(dim_count));
        let tasks = tasks.zip(positions.par_chunks_mut(dim_count));
        tasks.try_for_each(|((trajectory, start), position)| {
            *trajectory = memory::copy_slice(start)?;
            self.seek_mode(position, &mut self.create_kernel_sums(), options, |position| {
                memory::reserve(trajectory, dim_count)?;
                trajectory.extend_from_slice(position);
                control.check_cancellation()
            })?;
            // The start is already in data units.
            for position in trajectory.chunks_mut(dim_count).skip(1) {
                self.whitening.unwhiten(position);
            }
            counter.add(1)
        })?;
        Ok(trajectories)
    }

    /// Returns the log of the factor from an unnormalized density to a probability density.
    pub(super) fn compute_log_normalizer(&self) -> f64 {
        let dim_count = self.tree.dim_count;
        let log_kernel_integral = match self.kernel {
            Kernel::Gaussian => 0.5 * dim_count as f64 * TAU.ln(),
            Kernel::Epanechnikov => {
                // The integral is V(d) * 2 / (d + 2). The volume of the unit ball is
                // V(d) = V(d - 2) * 2π / d, with V(0) = 1 and V(1) = 2.
                let parity = dim_count % 2;
                let recurrence_dims = (2 + parity..=dim_count).step_by(2);
                let log_ratios = recurrence_dims.map(|d| (2.0 * PI / d as f64).ln());
                let base_factor = (2 + 2 * parity) as f64 / (dim_count + 2) as f64;
                log_ratios.sum::<f64>() + base_factor.ln()
            }
        };
        let log_determinant: f64 = self.whitening.diagonal.iter().map(|entry| entry.ln()).sum();
        -(log_kernel_integral + log_determinant + (self.tree.point_count() as f64).ln())
    }

    pub(super) fn create_kernel_sums(&self) -> KernelSums {
        let weighted_offsets = vec![[0.0; F64_LANES]; self.tree.dim_count];
        KernelSums { weight: 0.0, unnormalized_density: 0.0, weighted_offsets }
    }

    /// Runs the mean shift iteration on the whitened `position`, and calls `visit_position` after
    /// each shift. On return, `sums` holds the sums at the final position.
    pub(super) fn seek_mode(
        &self,
        position: &mut [f64],
        sums: &mut KernelSums,
        options: ModeSearchOptions,
        mut visit_position: impl FnMut(&[f64]) -> Result<()>,
    ) -> Result<()> {
        self.compute_kernel_sums(position, sums);
        for _ in 0..options.max_iter {
            if sums.weight == 0.0 {
                break;
            }
            let mut squared_shift = 0.0;
            for (coordinate, offsets) in position.iter_mut().zip(&sums.weighted_offsets) {
                let mean = *coordinate + offsets.iter().sum::<f64>() / sums.weight;
                squared_shift += (mean - *coordinate) * (mean - *coordinate);
                *coordinate = mean;
            }
            if squared_shift == 0.0 {
                break;
            }
            visit_position(position)?;
            self.compute_kernel_sums(position, sums);
            if squared_shift <= options.tol * options.tol {
                break;
            }
        }
        Ok(())
    }

    fn compute_kernel_sums(&self, center: &[f64], sums: &mut KernelSums) {
        vectorized!(simd => self.compute_kernel_sums_simd(simd, center, sums))
    }

    #[inline(always)]
    fn compute_kernel_sums_simd<S: Simd>(&self, simd: S, center: &[f64], sums: &mut KernelSums) {
        // Epanechnikov weights are uniform, so the moments of a contained node replace its points.
        let is_epanechnikov = self.kernel == Kernel::Epanechnikov;
        let squared_radius = if is_epanechnikov { 1.0 } else { GAUSSIAN_SQUARED_CUTOFF.into() };
        let zero = f64x8::splat(simd, 0.0);
        // Contained nodes and individual points have separate accumulators.
        let mut node_weight = 0.0;
        let mut node_scatter = 0.0;
        let mut point_weight = zero;
        let mut point_scatter = zero;
        sums.weighted_offsets.fill([0.0; F64_LANES]);
        self.tree.query_ball(
            center,
            squared_radius,
            is_epanechnikov,
            #[inline(always)]
            |overlap| match overlap {
                NodeOverlap::Contained(node, axes) => {
                    let point_count = node.point_count as f64;
                    node_weight += point_count;
                    node_scatter += node.scatter;
                    let dimensions = sums.weighted_offsets.iter_mut().zip(axes).zip(center);
                    for ((offset_sum, axis), coordinate) in dimensions {
                        let offset = axis.mean - coordinate;
                        offset_sum[0] += point_count * offset;
                        node_scatter += point_count * offset * offset;
                    }
                }
                NodeOverlap::Partial(_, columns) => {
                    let distances = compute_squared_distances(columns, center);
                    let weights = compute_weights(&distances, is_epanechnikov);
                    for (weights, distances) in
                        weights.chunks(F64_LANES).zip(distances.chunks(F64_LANES))
                    {
                        let weights = f64x8::from_slice(simd, weights);
                        let distances = f64x8::from_slice(simd, distances).min(squared_radius);
                        point_weight += weights;
                        point_scatter += weights * distances;
                    }
                    let dimensions = sums.weighted_offsets.iter_mut().zip(columns).zip(center);
                    for ((offset_sum, column), &coordinate) in dimensions {
                        let mut leaf_sum = zero;
                        for (weights, values) in
                            weights.chunks(F64_LANES).zip(column.chunks(F64_LANES))
                        {
                            let offsets = f64x8::from_slice(simd, values) - coordinate;
                            leaf_sum += f64x8::from_slice(simd, weights) * offsets;
                        }
                        (f64x8::from_slice(simd, offset_sum) + leaf_sum).store_slice(offset_sum);
                    }
                }
            },
        );
        sums.weight = node_weight + point_weight.reduce_sum();
        // The Epanechnikov profile is 1 minus the squared distance, and the Gaussian profile equals
        // the weight.
        let scatter = if is_epanechnikov { node_scatter + point_scatter.reduce_sum() } else { 0.0 };
        sums.unnormalized_density = sums.weight - scatter;
    }
}

/// Returns the mean shift weight of each point of a leaf.
#[inline(always)]
fn compute_weights(squared_distances: &LeafColumn, is_epanechnikov: bool) -> LeafColumn {
    let mut lanes = *squared_distances;
    if is_epanechnikov {
        lanes.iter_mut().for_each(|lane| *lane = if *lane < 1.0 { 1.0 } else { 0.0 });
    } else {
        for lane in &mut lanes {
            let squared_distance = *lane;
            let weight = math::exp(-0.5 * squared_distance as f32).into();
            *lane = if squared_distance < GAUSSIAN_SQUARED_CUTOFF.into() { weight } else { 0.0 };
        }
    }
    lanes
}

/// Validates the row-major `points`, and returns them in units of the bandwidth.
fn whiten_points(whitening: &Whitening, points: &[f64]) -> Result<Vec<f64>> {
    let dim_count = whitening.diagonal.len();
    require_complete_rows("points", points.len(), dim_count)?;
    require_finite_rows("points", points, dim_count)?;
    let mut whitened = memory::copy_slice(points)?;
    let rows = whitened.par_chunks_mut(dim_count).with_min_len(MIN_POINTS_PER_TASK);
    rows.for_each(|point| whitening.whiten(point));
    let is_out_of_range = |value: &&f64| value.is_nan() || value.abs() > MAX_WHITENED_COORDINATE;
    if let Some(value) = whitened.iter().find(is_out_of_range) {
        let actual = format_args!("a coordinate of {value:.1e} bandwidths");
        let expected = "at least 1e-100 times the largest coordinate";
        return Err(Error::invalid_argument("bandwidth", actual, expected));
    }
    Ok(whitened)
}
