//! Algorithms on weighted graphs, independent of pixel values.

#[cfg(feature = "python")]
pub(crate) mod arc_pairing;
pub(crate) mod coarsening;
pub(crate) mod csr;
#[cfg(feature = "python")]
pub(crate) mod cut_capacity;
mod edge;
mod edge_list;
pub(crate) mod edge_sort;
mod expansion;
pub(crate) mod local_variation;
mod max_flow;
mod network;
pub(crate) mod shortest_paths;
pub(crate) mod spanning_tree;
mod sparse_accumulator;
pub mod spectral;
mod topology;
mod union_find;

pub use csr::Csr;
pub(crate) use edge::{Edge, Weight};
pub use edge_list::EdgeList;
pub use expansion::Expansion;
pub use local_variation::felzenszwalb;
pub use max_flow::{Capacity, MaxFlow};
pub use network::{Network, Run};
pub use shortest_paths::{CostMatrix, ShortestPaths, shortest_paths};
pub use spanning_tree::minimum_spanning_tree;
pub(crate) use union_find::DisjointSets;
