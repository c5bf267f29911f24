//! Markov random fields on the face-connected pixel grid, minimized by the expansion and swap moves
//! of Boykov, Veksler and Zabih (PAMI 2001).

mod cost_volume;
mod edge_weights;
mod image_restoration;
mod labeling;

pub use self::cost_volume::CostVolume;
use self::edge_weights::WeightedGrid;
pub use self::image_restoration::Levels;
use crate::error::require;
use crate::graph::Expansion;
use crate::{Control, Result, memory};

/// The pairwise cost table is quadratic in the number of labels, and its validation is cubic.
const MAX_LABEL_COUNT: usize = 1024;

/// The pairwise potential of neighbors whose labels are a distance `d` apart.
///
/// ```
/// # use partita::{Control, Grid, methods::{CostVolume, Mrf, Prior}};
/// let costs = CostVolume::new(&Grid::new(&[1, 2])?, &[0.0; 8])?;
/// let compute_energy = |prior| {
///     Mrf { prior, weight: 1.0, truncation: 9.0 }.label_energy(&costs, &[0, 3], Control::NONE)
/// };
/// assert_eq!(compute_energy(Prior::Potts)?, 1.0);
/// assert_eq!(compute_energy(Prior::Quadratic)?, 9.0);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prior {
    /// 0 if `d` is 0, and 1 otherwise.
    Potts,
    /// min(d, truncation).
    Linear,
    /// min(d, truncation)², the weak membrane model. It is not a metric, so it is minimized by
    /// swap moves.
    Quadratic,
}

/// The smoothness term of a Markov random field.
///
/// Each pair of face neighbors costs `weight` times the prior, divided by the distance between the
/// pixel centers.
///
/// ```
/// # use partita::{Control, Grid, methods::{CostVolume, Mrf, Prior}};
/// let costs = CostVolume::new(&Grid::new(&[1, 2])?, &[0.0; 8])?;
/// let mrf = Mrf { prior: Prior::Linear, weight: 5.0, truncation: 2.0 };
/// assert_eq!(mrf.label_energy(&costs, &[0, 3], Control::NONE)?, 10.0);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mrf {
    /// The pairwise potential.
    pub prior: Prior,
    /// The factor on the pairwise potential.
    pub weight: f64,
    /// The label distance above which the potential is constant. It may be infinite.
    pub truncation: f64,
}

impl Mrf {
    fn validate(self) -> Result<()> {
        require((0.0..=1e24).contains(&self.weight), "weight", self.weight, "from 0 to 1e24")?;
        require(self.truncation >= 0.0, "truncation", self.truncation, "at least 0")
    }

    fn compute_pairwise_cost(self, label_distance: f64) -> f64 {
        let potential = match self.prior {
            Prior::Potts => f64::from(label_distance > 0.0),
            Prior::Linear => label_distance.min(self.truncation),
            Prior::Quadratic => label_distance.min(self.truncation).powi(2),
        };
        self.weight * potential
    }

    /// Builds the move-making solver on `graph` for `label_count` labels.
    fn build_solver(
        self,
        graph: &WeightedGrid,
        label_count: usize,
        compute_label_distance: impl Fn(usize, usize) -> f64,
        control: Control,
    ) -> Result<Expansion<f32>> {
        let compute_entry = |index| {
            let distance = compute_label_distance(index / label_count, index % label_count);
            self.compute_pairwise_cost(distance) as f32
        };
        let cost_table = memory::collect((0..label_count * label_count).map(compute_entry))?;
        let fill_weights = |run, weights: &mut [f32]| graph.fill_edge_weights(run, weights);
        Expansion::new(
            &graph.network,
            label_count,
            &cost_table,
            fill_weights,
            control.without_progress(),
        )
    }
}

fn require_label_count(name: &'static str, count: usize) -> Result<()> {
    let expected = format_args!("such that the number of labels is from 1 to {MAX_LABEL_COUNT}");
    require((1..=MAX_LABEL_COUNT).contains(&count), name, format_args!("{count} labels"), expected)
}
