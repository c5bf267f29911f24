//! Contour tracing: the regions of a 2-D label image as polygons along pixel edges.

use std::ops::Range;

use super::corners::CornerGraph;
use super::simplify::select_corners;
use crate::error::require_non_negative;
use crate::numeric::radix_sort::radix_sort_by_key;
use crate::regions::LabelView;
use crate::regions::run_length::RunLengthLabels;
use crate::{Control, Result, memory};

/// The regions as multipolygons, in the nested-offset layout of GeoArrow. See [`outlines`].
///
/// Each list of offsets starts with 0, and item `i` spans `offsets[i]..offsets[i + 1]` of the
/// next level. [`Self::regions`] iterates over the levels without offsets.
///
/// ```
/// # use partita::regions::*;
/// let polygons = outlines(&LabelView::new(&[4, 9, 4], &[1, 3])?, 0.0, partita::Control::NONE)?;
/// assert_eq!((polygons.labels, polygons.region_offsets), (vec![4, 9], vec![0, 2, 3]));
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Outlines {
    /// The region labels, in ascending order.
    pub labels: Vec<i128>,
    /// The offsets of each region's polygons, one for each face-connected component.
    pub region_offsets: Vec<usize>,
    /// The offsets of each polygon's rings: its shell, of positive signed area, then its holes.
    pub polygon_offsets: Vec<usize>,
    /// The offsets of each ring's points. The last point repeats the first.
    pub ring_offsets: Vec<usize>,
    /// `[x, y]` points. The pixel in row `r` and column `c` spans `[c, r]` to `[c + 1, r + 1]`.
    pub points: Vec<[u32; 2]>,
}

impl Outlines {
    /// Returns the indices of the rings of `polygon`.
    pub(super) fn ring_indices(&self, polygon: usize) -> Range<usize> {
        self.polygon_offsets[polygon]..self.polygon_offsets[polygon + 1]
    }

    /// Returns the indices of the points of `ring`.
    pub(super) fn point_indices(&self, ring: usize) -> Range<usize> {
        self.ring_offsets[ring]..self.ring_offsets[ring + 1]
    }
}

/// Traces the contours of the regions of a 2-D label image.
///
/// The polygons are valid by the OGC rules, and adjacent polygons have the same points along their
/// shared boundary. If `simplify` is 0, areas are exact. Otherwise, boundaries are simplified
/// with the Douglas-Peucker algorithm and deviate by at most `simplify` pixels. The topology is
/// preserved: no ring collapses or gains an intersection, and junctions and the image border stay.
///
/// ```
/// use partita::regions::{LabelView, outlines};
///
/// let ring = LabelView::new(&[7, 7, 7, 7, 0, 7, 7, 7, 7], &[3, 3])?;
/// let polygons = outlines(&ring, 0.0, partita::Control::NONE)?;
/// assert_eq!(polygons.ring_offsets, [0, 5, 10]);
/// assert_eq!(polygons.points[..5], [[0, 0], [3, 0], [3, 3], [0, 3], [0, 0]]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `labels` is 3-D, `simplify` is negative or not finite, an allocation fails or the call is
/// canceled.
pub fn outlines<'a>(
    labels: impl Into<LabelView<'a>>,
    simplify: f64,
    control: Control,
) -> Result<Outlines> {
    let labels = &labels.into();
    require_non_negative("simplify", simplify)?;
    let encoded = RunLengthLabels::from_2d(labels, control.for_stage(0.0, 0.2))?;
    trace_polygons(&encoded, simplify, control.for_stage(0.2, 1.0))
}

pub(super) fn trace_polygons(
    encoded: &RunLengthLabels,
    tolerance: f64,
    control: Control,
) -> Result<Outlines> {
    let graph = CornerGraph::new(encoded, control.for_stage(0.0, 0.4))?;
    let corner_mask = if tolerance > 0.0 {
        Some(select_corners(&graph, tolerance, control.for_stage(0.4, 0.7))?)
    } else {
        None
    };
    let is_kept = |corner: &u32| corner_mask.as_ref().is_none_or(|mask| mask[*corner as usize]);
    let (mut rings, ring_corners) = graph.trace_rings(control.for_stage(0.7, 1.0))?;
    let get_region = |component: u32| graph.region_of_component[component as usize];
    let component_count = graph.region_of_component.len();
    // The sort is stable, and each shell is traced before its holes.
    radix_sort_by_key(&mut rings, &mut Vec::new(), |ring| {
        u64::from(get_region(ring.component)) * component_count as u64 + u64::from(ring.component)
    })?;

    let mut polygons = Outlines {
        labels: memory::copy_slice(&encoded.labels)?,
        region_offsets: memory::with_capacity(encoded.labels.len() + 1)?,
        polygon_offsets: memory::with_capacity(component_count + 1)?,
        ring_offsets: memory::with_capacity(rings.len() + 1)?,
        points: memory::with_capacity(ring_corners.len() + rings.len())?,
    };
    let mut previous_component = 0;
    for ring in rings {
        control.check_cancellation()?;
        if get_region(ring.component) != get_region(previous_component) {
            polygons.region_offsets.push(polygons.polygon_offsets.len());
        }
        if ring.component != previous_component {
            polygons.polygon_offsets.push(polygons.ring_offsets.len());
        }
        previous_component = ring.component;
        let first_point = polygons.points.len();
        polygons.ring_offsets.push(first_point);
        let corners = &ring_corners[ring.start..ring.start + ring.len as usize];
        let kept_corners = corners.iter().copied().filter(is_kept);
        polygons.points.extend(kept_corners.map(|corner| graph.points[corner as usize]));
        polygons.points.push(polygons.points[first_point]);
    }
    polygons.region_offsets.push(polygons.polygon_offsets.len());
    polygons.polygon_offsets.push(polygons.ring_offsets.len());
    polygons.ring_offsets.push(polygons.points.len());
    Ok(polygons)
}
