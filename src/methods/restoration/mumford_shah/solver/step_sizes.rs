//! The step size schedule and the stopping criterion of the primal-dual algorithm.

use crate::numeric::simd::math::fast_max;
use crate::{Control, Result};

const ITERATIONS_PER_CONVERGENCE_TEST: usize = 5;

/// The mean change per sample that is attributed to rounding error.
const ROUNDING_TOLERANCE: f64 = 1e-6;

/// The regularizer R, on the scale of the planes. Its parameters are greater than 0.
#[derive(Clone, Copy)]
pub(crate) enum Regularizer {
    /// min(alpha·|∇u|², gamma), with the proximal step of Strekalovskiy and Cremers (ECCV 2014).
    TruncatedQuadratic { alpha: f64, gamma: f64 },
    /// weight·|∇u|.
    TotalVariation { weight: f64 },
}

/// The proximal operator of the conjugate of R. It scales each pixel's dual vector.
#[derive(Clone, Copy)]
pub(super) enum DualProx {
    HardThreshold { max_squared_norm: f32, scale: f32 },
    BallProjection { radius: f32 },
}

impl DualProx {
    /// Returns the factor for a dual vector with `squared_norm`.
    #[inline(always)]
    pub(super) fn compute_scale(self, squared_norm: f32) -> f32 {
        match self {
            Self::HardThreshold { max_squared_norm, scale } if squared_norm <= max_squared_norm => {
                scale
            }
            Self::HardThreshold { .. } => 0.0,
            Self::BallProjection { radius } => radius / fast_max(squared_norm.sqrt(), radius),
        }
    }
}

/// The parameters of one dual ascent step.
#[derive(Clone, Copy)]
pub(super) struct DualStep {
    pub sigma: f32,
    pub prox: DualProx,
}

/// The parameters of one primal descent step and its extrapolation.
#[derive(Clone, Copy)]
pub(super) struct PrimalStep {
    pub tau: f32,
    pub theta: f32,
    /// The relative tolerance, in an iteration that tests convergence.
    pub tolerance: Option<f32>,
}

#[derive(Clone, Copy)]
pub(crate) struct StoppingCriterion {
    /// The limit on the change in one iteration, as a fraction of the total change so far. An
    /// absolute limit would stop immediately on a mostly constant image.
    pub relative_tolerance: f64,
    pub max_iterations: usize,
}

impl StoppingCriterion {
    /// Calls `run_iteration` until convergence.
    ///
    /// It receives the dual and primal steps of this iteration and the dual step of the next, and
    /// returns the amount by which the change exceeds the tolerance.
    pub(super) fn run_until_converged(
        self,
        mut step_sizes: StepSizes,
        sample_count: usize,
        control: Control,
        mut run_iteration: impl FnMut(DualStep, PrimalStep, DualStep) -> Result<f64>,
    ) -> Result<()> {
        for iteration in 1..=self.max_iterations {
            let dual_step = step_sizes.compute_dual_step();
            let tests_convergence = iteration.is_multiple_of(ITERATIONS_PER_CONVERGENCE_TEST);
            let tolerance = tests_convergence.then_some(self.relative_tolerance as f32);
            let tau = step_sizes.tau as f32;
            step_sizes.advance();
            let primal_step = PrimalStep { tau, theta: step_sizes.theta as f32, tolerance };
            let excess = run_iteration(dual_step, primal_step, step_sizes.compute_dual_step())?;
            // The iteration count is unknown, so the progress approaches 1 asymptotically.
            control.report_progress(iteration, iteration + 50)?;
            if tests_convergence && excess <= ROUNDING_TOLERANCE * sample_count as f64 {
                break;
            }
        }
        control.report_progress(1, 1)
    }
}

/// The primal step size `tau`, the dual step size `sigma` and the extrapolation weight `theta`.
#[derive(Clone, Copy)]
pub(super) struct StepSizes {
    regularizer: Regularizer,
    tau: f64,
    sigma: f64,
    theta: f64,
    /// Whether `tau` decreases in each iteration, as the strong convexity of the data term allows.
    is_accelerated: bool,
}

impl StepSizes {
    /// `squared_operator_norm` is an upper bound on the squared norm of the gradient operator.
    pub(super) fn new(regularizer: Regularizer, squared_operator_norm: f64) -> Self {
        let from_primal_step = |tau: f64, theta: f64, is_accelerated: bool| {
            let sigma = 1.0 / (tau * squared_operator_norm);
            Self { regularizer, tau, sigma, theta, is_accelerated }
        };
        match regularizer {
            // The primal and dual terms are strongly convex, so constant steps converge linearly.
            Regularizer::TruncatedQuadratic { alpha, gamma: f64::INFINITY } => {
                let rate = 2.0 / (alpha * squared_operator_norm).sqrt();
                from_primal_step(rate / 4.0, 1.0 / (1.0 + rate), false)
            }
            _ => from_primal_step(2.0 / squared_operator_norm, 1.0, true),
        }
    }

    pub(super) fn compute_dual_step(&self) -> DualStep {
        let prox = match self.regularizer {
            Regularizer::TruncatedQuadratic { alpha, gamma } => DualProx::HardThreshold {
                max_squared_norm: (gamma * self.sigma * (self.sigma / alpha + 2.0)) as f32,
                scale: (2.0 / (self.sigma / alpha + 2.0)) as f32,
            },
            Regularizer::TotalVariation { weight } => {
                DualProx::BallProjection { radius: weight.clamp(1e-15, 1e18) as f32 }
            }
        };
        DualStep { sigma: self.sigma as f32, prox }
    }

    /// Computes `theta` for this iteration, and `tau` and `sigma` for the next.
    fn advance(&mut self) {
        if self.is_accelerated {
            self.theta = (1.0 + 4.0 * self.tau).sqrt().recip();
            self.tau *= self.theta;
            self.sigma /= self.theta;
        }
    }
}
