//! Region merging on the region adjacency graph.
//!
//! There are three algorithms, each parameterized by a linkage:
//! - [`agglomerate`] makes one merge at a time, of minimum cost, and updates the costs.
//! - [`run_boruvka_round`] lets all regions select a neighbor at once.
//! - [`merge_in_order`] visits edges that are sorted once, as in Kruskal's algorithm.

mod agglomeration;
mod boruvka;
mod kruskal;
mod mean_linkage;
mod region_merger;
mod remove_small;

pub(crate) use agglomeration::{Linkage, agglomerate};
pub(crate) use boruvka::{BoruvkaLinkage, run_boruvka_round};
pub(crate) use kruskal::{MinSizeLinkage, SeededLinkage, merge_in_order};
pub use mean_linkage::{Criterion, Until, merge};
pub(crate) use region_merger::{RegionMerger, enforce_min_region_size};
pub use remove_small::remove_small;
