//! The segmentation methods. Each takes an image, its options and a [`Control`](crate::Control).

mod clustering;
mod connected_components;
pub(crate) mod contour_hierarchy;
mod felzenszwalb;
mod interactive;
mod mean_shift;
mod restoration;
mod single_linkage;
mod spectral;
pub(crate) mod superpixels;
pub mod swa;

pub use clustering::blobworld::{Blob, BlobworldOptions, blobs, blobworld, local_texture};
pub use clustering::gaussian_mixture::{ImageMixtureOptions, gaussian_mixture, ownerships};
pub use clustering::kmeans::{ImageKMeansOptions, kmeans};
pub use clustering::pixel_features::PixelClusterOptions;
pub use connected_components::connected_components;
pub use contour_hierarchy::{contour_hierarchy, hierarchy_of_boundaries, segment};
pub use felzenszwalb::hierarchy::{FelzenszwalbHierarchyOptions, felzenszwalb_hierarchy};
pub use felzenszwalb::{FelzenszwalbOptions, felzenszwalb};
pub use interactive::grabcut::{GrabCutHints, GrabCutOptions, Matte, grabcut, matte};
pub use interactive::graph_cut::{GraphCutOptions, graph_cut};
pub use interactive::live_wire::{LiveWire, LiveWireOptions, Tracing, WireCost};
#[cfg(feature = "python")]
pub(crate) use interactive::rasterize_polyline;
pub use interactive::{Canvas, Marks};
pub use mean_shift::edison::{EdisonOptions, edison};
pub use mean_shift::{MeanShiftOptions, mean_shift, mean_shift_filter};
pub use restoration::Restored;
pub use restoration::mrf::{CostVolume, Levels, Mrf, Prior};
pub use restoration::mumford_shah::{
    ConvergenceOptions, EdgeRegionOptions, MumfordShahOptions, TotalVariationOptions, edge_regions,
    mumford_shah, total_variation,
};
pub use restoration::potts::{potts, potts_1d, potts_energy, potts_fit};
pub use single_linkage::single_linkage;
pub use spectral::min_cut::{SpectralMinCutOptions, spectral_min_cut};
pub use spectral::normalized_cut::{NormalizedCutOptions, normalized_cut};
#[cfg(feature = "python")]
pub(crate) use spectral::{
    min_cut::spectral_min_cut_with_solver, normalized_cut::normalized_cut_with_solver,
};
pub use superpixels::slic::{SlicOptions, slic};
pub(crate) use superpixels::watershed::label_catchment_basins;
pub use superpixels::watershed::{WatershedOptions, seeded_watershed, watershed};
pub use swa::{SwaOptions, swa};
