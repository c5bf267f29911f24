//! The adjacent region pairs of a label image, and the lengths of their shared boundaries.

use crate::regions::run_length::RunLengthLabels;
use crate::regions::{LabelView, RegionGraph};
use crate::{Connectivity, Control, ImageView, Result, memory};

/// The region adjacency graph of a label image, as an edge list.
///
/// ```
/// # use partita::regions::*;
/// let labels = LabelView::new(&[5, 0, 0, 8], &[2, 2])?;
/// let graph = adjacency(&labels, None, partita::Connectivity::Full, partita::Control::NONE)?;
/// assert_eq!(graph.pairs[0].map(|index| graph.labels[index as usize]), [5, 8]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Adjacency {
    /// The region labels, in ascending order.
    pub labels: Vec<i128>,
    /// Each pair of adjacent regions, listed once, as indices into `labels`.
    pub pairs: Vec<[u32; 2]>,
    /// The length, or in 3-D the area, of the pixel faces that each pair shares, in the unit of
    /// the labels' spacing. It is 0 for regions that are only diagonally adjacent.
    pub borders: Vec<f64>,
}

/// Finds the pairs of adjacent regions. `image` is used only for its nodata mask.
///
/// ```
/// use partita::regions::{LabelView, adjacency};
/// use partita::{Connectivity, Control};
///
/// let labels = LabelView::new(&[5, 8, 0, 9, 5, 8, 0, 9], &[2, 4])?.with_spacing(&[0.5, 1.0])?;
/// let graph = adjacency(&labels, None, Connectivity::Face, Control::NONE)?;
/// assert_eq!(graph.labels, [5, 8, 9]);
/// assert_eq!((graph.pairs, graph.borders), (vec![[0, 1]], vec![1.0]));
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `labels` and `image` differ in shape, an allocation fails or the call is canceled.
pub fn adjacency<'a>(
    labels: impl Into<LabelView<'a>>,
    image: Option<&ImageView>,
    connectivity: Connectivity,
    control: Control,
) -> Result<Adjacency> {
    let labels = &labels.into();
    let encoded = RunLengthLabels::new(labels, image, control.for_stage(0.0, 0.3))?;
    let (leaves, region_of_leaf) = encoded.to_labels(control)?;
    let grid = leaves.grid();
    let face_areas = labels.compute_face_areas();
    let mut unique_areas = face_areas[3 - grid.ndim()..].to_vec();
    unique_areas.sort_by(f64::total_cmp);
    unique_areas.dedup();

    // Strengths are `f32`, so each pass counts the faces of one area instead of summing areas.
    let mut pairs = Vec::new();
    let mut boundary_areas = Vec::new();
    for (pass, &area) in unique_areas.iter().enumerate() {
        let is_counted_face = |pixel: usize, neighbor: usize| {
            if connectivity == Connectivity::Face && unique_areas.len() == 1 {
                return true;
            }
            let position = grid.unravel_index(pixel);
            let neighbor_position = grid.unravel_index(neighbor);
            let mut differing_axes =
                (0..3).filter(|&axis| position[axis] != neighbor_position[axis]);
            let has_area = differing_axes.next().is_some_and(|axis| face_areas[axis] == area);
            has_area && differing_axes.next().is_none()
        };
        let control = control.for_stage(0.3, 1.0).for_step(pass, unique_areas.len());
        let graph = RegionGraph::new(&leaves, connectivity, control, |pixel, neighbor| {
            is_counted_face(pixel, neighbor).into()
        })?;
        if pass == 0 {
            let get_label_index = |id: u32| region_of_leaf[id as usize] - 1;
            let id_pairs = graph.borders().iter().map(|boundary| boundary.regions);
            pairs = memory::collect(id_pairs.map(|ids| ids.map(get_label_index)))?;
            boundary_areas = memory::allocate_zeroed(pairs.len())?;
        }
        for (boundary_area, boundary) in boundary_areas.iter_mut().zip(graph.borders()) {
            *boundary_area += f64::from(boundary.strength) * area;
        }
    }
    Ok(Adjacency { labels: encoded.labels, pairs, borders: boundary_areas })
}
