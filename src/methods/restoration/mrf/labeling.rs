//! MAP labeling of a cost volume under a Markov random field prior.

use super::edge_weights::WeightedGrid;
use super::{CostVolume, Mrf};
use crate::methods::restoration::sum_rows;
use crate::{Control, Result, memory};

impl Mrf {
    /// Returns a labeling that no expansion move improves, or no swap move for the quadratic
    /// prior, unless `max_cycles` passes over the labels end the search first.
    ///
    /// The search starts from `initial`, or from the minimum-cost label of each pixel. Nodata
    /// pixels get `u32::MAX`.
    ///
    /// ```
    /// use partita::methods::{CostVolume, Mrf, Prior};
    /// use partita::{Control, Grid};
    ///
    /// let costs = CostVolume::new(&Grid::new(&[1, 3])?, &[0.0, 9.0, 2.0, 0.0, 0.0, 9.0])?;
    /// let mrf = Mrf { prior: Prior::Potts, weight: 3.0, truncation: f64::INFINITY };
    /// assert_eq!(mrf.label(&costs, None, usize::MAX, Control::NONE)?, [0, 0, 0]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `weight` or `truncation` is negative, `initial` has the wrong length or a label
    /// out of range, or the call is canceled.
    pub fn label(
        self,
        costs: &CostVolume,
        initial: Option<&[u32]>,
        max_cycles: usize,
        control: Control,
    ) -> Result<Vec<u32>> {
        self.validate()?;
        let grid = costs.grid();
        let copy_initial = |labels: &[u32]| {
            costs.validate_labels("initial", labels)?;
            // Only nodata pixels can be out of range here.
            let max_label = costs.label_count as u32 - 1;
            memory::collect(labels.iter().map(|&label| label.min(max_label)))
        };
        let initial = initial.map(copy_initial).transpose()?;
        let graph = WeightedGrid::new(grid, costs.guide.as_ref());
        let compute_label_distance = |a: usize, b: usize| a.abs_diff(b) as f64;
        let solver =
            self.build_solver(&graph, costs.label_count, compute_label_distance, control)?;
        let get_unary = |pixel, label| costs.get_cost(pixel, label);
        let mut labels =
            solver.with_max_cycles(max_cycles).minimize(get_unary, initial, control)?;
        for (pixel, label) in labels.iter_mut().enumerate() {
            if !grid.is_valid(pixel) {
                *label = u32::MAX;
            }
        }
        Ok(labels)
    }

    /// Returns the energy of `labels`, which is the objective of [`Self::label`].
    ///
    /// ```
    /// # use partita::{Control, Grid, methods::{CostVolume, Mrf, Prior}};
    /// let costs = CostVolume::new(&Grid::new(&[1, 2])?, &[1.0, 9.0, 9.0, 2.0])?;
    /// let mrf = Mrf { prior: Prior::Potts, weight: 4.0, truncation: f64::INFINITY };
    /// assert_eq!(mrf.label_energy(&costs, &[0, 1], Control::NONE)?, 1.0 + 2.0 + 4.0);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `weight` or `truncation` is negative, or `labels` has the wrong length or a label
    /// out of range.
    pub fn label_energy(self, costs: &CostVolume, labels: &[u32], control: Control) -> Result<f64> {
        self.validate()?;
        costs.validate_labels("labels", labels)?;
        let grid = costs.grid();
        let graph = WeightedGrid::new(grid, costs.guide.as_ref());
        let get_unary = |pixel: usize| f64::from(costs.get_cost(pixel, labels[pixel] as usize));
        sum_rows(grid, control, |row, weights| {
            let mut energy: f64 = grid.get_row_range(row).map(get_unary).sum();
            graph.network.for_each_run(grid.get_row_range(row), |run| {
                graph.fill_edge_weights(run.clone(), weights);
                for ((pixel, neighbor), &weight) in run.range.zip(run.neighbours).zip(&*weights) {
                    if grid.is_valid(pixel) && grid.is_valid(neighbor) {
                        let label_distance = labels[pixel].abs_diff(labels[neighbor]).into();
                        energy += f64::from(weight) * self.compute_pairwise_cost(label_distance);
                    }
                }
            });
            energy
        })
    }
}
