//! The result of the sparse eigen-solver.

use rayon::prelude::*;

use super::vector_block::{BLOCK_WIDTH, NODES_PER_TASK, VectorBlock};
use crate::{Result, memory};

/// Ascending eigenvalues and their eigenvectors, returned by
/// [`eigenvectors`](super::eigenvectors()).
///
/// ```
/// # use partita::graph::spectral::{Affinity, AffinityMatrix, EigenvectorOptions, eigenvectors};
/// # use partita::Control;
/// # let weights = [9.0, 9.0, 1.0, 1.0, 9.0, 9.0];
/// # let matrix = AffinityMatrix::new(&[0, 1, 3, 5, 6], &[1, 0, 2, 1, 3, 2], &weights)?;
/// # let graph = Affinity::new(matrix, Control::NONE)?;
/// // `graph` is a chain of four nodes, with weights 9, 1 and 9.
/// let eigenpairs = eigenvectors(&graph, 3, &EigenvectorOptions::default(), Control::NONE)?;
/// assert_eq!(eigenpairs.values().len(), 3);
/// assert_eq!(eigenpairs.vectors()?.len(), 4 * 3);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug)]
pub struct Eigenpairs {
    pub(super) values: Vec<f64>,
    /// The eigenvectors, normalized with respect to the graph's stored volumes. Lanes beyond the
    /// last eigenvalue are unspecified.
    pub(super) blocks: Vec<VectorBlock>,
    /// The input weight that corresponds to a stored weight of 1.
    pub(super) weight_scale: f64,
}

impl Eigenpairs {
    /// Returns the eigenvalues, in ascending order.
    ///
    /// ```
    /// # use partita::graph::spectral::{Affinity, AffinityMatrix, EigenvectorOptions, eigenvectors};
    /// # use partita::Control;
    /// # let weights = [9.0, 9.0, 1.0, 1.0, 9.0, 9.0];
    /// # let matrix = AffinityMatrix::new(&[0, 1, 3, 5, 6], &[1, 0, 2, 1, 3, 2], &weights)?;
    /// # let graph = Affinity::new(matrix, Control::NONE)?;
    /// // `graph` is a chain of four nodes, with weights 9, 1 and 9.
    /// let eigenpairs = eigenvectors(&graph, 2, &EigenvectorOptions::default(), Control::NONE)?;
    /// assert!(eigenpairs.values()[0] == 0.0 && eigenpairs.values()[1] > 0.0);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Returns the eigenvectors as a row-major matrix, with one row per node and one column per
    /// eigenvalue. Each eigenvector y has yᵀDy = 1, and its entry of largest magnitude is positive.
    ///
    /// ```
    /// # use partita::{Control, graph::spectral::{Affinity, AffinityMatrix, eigenvectors}};
    /// # let weights = [9.0, 9.0, 1.0, 1.0, 9.0, 9.0];
    /// # let matrix = AffinityMatrix::new(&[0, 1, 3, 5, 6], &[1, 0, 2, 1, 3, 2], &weights)?;
    /// # let graph = Affinity::new(matrix, Control::NONE)?;
    /// // `graph` is a chain of four nodes, with weights 9, 1 and 9.
    /// let rows = eigenvectors(&graph, 2, &Default::default(), Control::NONE)?.vectors()?;
    /// let get_fiedler_entry = |node: usize| rows[2 * node + 1];
    /// assert!(get_fiedler_entry(1) * get_fiedler_entry(2) < 0.0);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an allocation fails.
    pub fn vectors(&self) -> Result<Vec<f64>> {
        let vector_count = self.values.len();
        let node_count = self.blocks[0].len();
        let scales: Vec<f64> = self
            .blocks
            .par_iter()
            .flat_map_iter(|block| self.compute_signed_scales(block))
            .collect();
        let mut matrix = memory::allocate_zeroed(node_count.saturating_mul(vector_count))?;
        let rows = matrix.par_chunks_mut(vector_count).with_min_len(NODES_PER_TASK);
        rows.enumerate().for_each(|(node, row)| {
            let chunks =
                row.chunks_mut(BLOCK_WIDTH).zip(&self.blocks).zip(scales.chunks(BLOCK_WIDTH));
            for ((outputs, block), scales) in chunks {
                for ((output, &value), scale) in outputs.iter_mut().zip(&block[node]).zip(scales) {
                    // Adding zero converts -0 to +0.
                    *output = f64::from(value) * scale + 0.0;
                }
            }
        });
        Ok(matrix)
    }

    /// Returns the factor that gives each vector of `block` its documented norm and sign.
    fn compute_signed_scales(&self, block: &VectorBlock) -> [f64; BLOCK_WIDTH] {
        let extrema = block.iter().fold([0.0f32; BLOCK_WIDTH], |extrema, row| {
            std::array::from_fn(
                |i| if row[i].abs() > extrema[i].abs() { row[i] } else { extrema[i] },
            )
        });
        let scale = self.weight_scale.sqrt().recip();
        extrema.map(|extremum| scale.copysign(extremum.into()))
    }

    /// Returns the entry of `node` in eigenvector `vector`, whose sign and scale are unspecified.
    #[inline(always)]
    pub(crate) fn get_entry(&self, node: usize, vector: usize) -> f32 {
        self.blocks[vector / BLOCK_WIDTH][node][vector % BLOCK_WIDTH]
    }
}
