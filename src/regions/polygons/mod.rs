//! Vectorization of 2-D label images: contour tracing, simplification and COCO export.

mod coco;
mod corners;
mod hole_bridging;
mod iterators;
mod outlines;
mod simplify;

pub use coco::{Annotation, coco_polygons, coco_rle};
pub use iterators::{Polygon, RegionOutline};
pub use outlines::{Outlines, outlines};
