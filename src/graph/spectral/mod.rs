//! Graph Laplacians, their eigenvectors, and normalized cuts.
//!
//! A multilevel sparse solver does the work that scales with the graph. Its dense eigenproblems, of
//! about a hundred rows, are solved by nalgebra.

mod affinity;
mod affinity_matrix;
mod bisection;
mod cut;
mod dense;
mod dense_solver;
mod discretization;
mod eigenpairs;
mod eigenvectors;
mod laplacian;
mod lobpcg;
mod merging;
mod multigrid;
mod multigrid_level;
mod rayleigh_ritz;
mod vector_block;

pub use affinity::Affinity;
pub use affinity_matrix::AffinityMatrix;
pub(crate) use cut::SpectralPartitioner;
#[cfg(feature = "python")]
pub(crate) use cut::normalized_cut_with_solver;
pub use cut::{CutMethod, normalized_cut, normalized_cut_value};
pub(crate) use dense_solver::{DenseSolver, SymmetricQr};
pub use eigenpairs::Eigenpairs;
pub(crate) use eigenvectors::eigenvectors_with_solver;
pub use eigenvectors::{EigenvectorOptions, eigenvectors};
pub use laplacian::{Normalization, laplacian};
pub(crate) use merging::merge_by_normalized_cut;
