//! Segmentation by the eigenvectors of a pixel affinity graph.

pub(super) mod min_cut;
pub(super) mod normalized_cut;
