//! Label images, region adjacency graphs, hierarchies, region merging, measurements and polygons.

mod components;
mod forest;
mod hierarchy;
mod histograms;
mod label_upsampling;
mod label_view;
mod labels;
mod measure;
mod merge;
mod polygons;
mod region_graph;
mod region_means;
mod render;
mod run_length;

pub(crate) use components::{MAX_RUN_LEN, label_components_by, label_connected_components};
pub use hierarchy::Hierarchy;
pub(crate) use histograms::{SoftBins, add_histogram, compute_chi_squared, compute_valid_range};
pub(crate) use label_upsampling::upsample_labels;
pub use label_view::{Label, LabelView};
pub use labels::Labels;
pub use measure::{Adjacency, AxisColumns, BandColumns, Statistics, adjacency, statistics};
pub(crate) use merge::{
    BoruvkaLinkage, Linkage, MinSizeLinkage, RegionMerger, SeededLinkage, agglomerate,
    enforce_min_region_size, merge_in_order, run_boruvka_round,
};
pub use merge::{Criterion, Until, merge, remove_small};
pub use polygons::{
    Annotation, Outlines, Polygon, RegionOutline, coco_polygons, coco_rle, outlines,
};
pub(crate) use region_graph::for_each_difference;
pub use region_graph::{Border, RegionGraph};
pub(crate) use region_means::{RegionMeans, compute_ward_weight};
pub use render::RenderedImage;
