//! Borrowed views that iterate over the regions, polygons, rings and points of [`Outlines`].

use super::Outlines;

/// The polygons of one region. See [`Outlines::regions`].
///
/// ```
/// # use partita::{Control, regions::{LabelView, RegionOutline, outlines}};
/// let outlines = outlines(LabelView::new(&[4, 9, 4], &[1, 3])?, 0.0, Control::NONE)?;
/// let regions: Vec<RegionOutline> = outlines.regions().collect();
/// assert_eq!(regions.len(), 2);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct RegionOutline<'a> {
    outlines: &'a Outlines,
    index: usize,
}

/// One face-connected component of a region: an exterior ring and its holes.
///
/// A ring is a slice of `[x, y]` points, whose last point repeats the first.
///
/// ```
/// # use partita::{Control, regions::{LabelView, Polygon, outlines}};
/// let outlines = outlines(LabelView::new(&[4, 9, 4], &[1, 3])?, 0.0, Control::NONE)?;
/// let polygons: Vec<Polygon> = outlines.regions().flat_map(|region| region.polygons()).collect();
/// assert_eq!(polygons.len(), 3);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Polygon<'a> {
    outlines: &'a Outlines,
    index: usize,
}

impl Outlines {
    /// Iterates over the regions, in ascending order of label.
    ///
    /// ```
    /// # use partita::{Control, Labels, regions::outlines};
    /// let labels = Labels::new(&[1, 3], vec![1, 1, 2])?;
    /// let mut points = Vec::new();
    /// for region in outlines(&labels, 0.0, Control::NONE)?.regions() {
    ///     for polygon in region.polygons() {
    ///         for ring in polygon.rings() {
    ///             points.extend(ring.iter().map(|&[x, y]| (region.label(), x, y)));
    ///         }
    ///     }
    /// }
    /// assert_eq!(points[..3], [(1, 0, 0), (1, 2, 0), (1, 2, 1)]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn regions(&self) -> impl ExactSizeIterator<Item = RegionOutline<'_>> + Clone {
        (0..self.labels.len()).map(|index| RegionOutline { outlines: self, index })
    }

    fn get_ring(&self, ring: usize) -> &[[u32; 2]] {
        &self.points[self.point_indices(ring)]
    }
}

impl<'a> RegionOutline<'a> {
    /// Returns the label of the region.
    ///
    /// ```
    /// # use partita::{Control, regions::{LabelView, outlines}};
    /// let outlines = outlines(LabelView::new(&[9, 4], &[1, 2])?, 0.0, Control::NONE)?;
    /// assert!(outlines.regions().map(|region| region.label()).eq([4, 9]));
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn label(self) -> i128 {
        self.outlines.labels[self.index]
    }

    /// Iterates over the polygons, one for each face-connected component of the region.
    ///
    /// ```
    /// # use partita::{Control, regions::{LabelView, outlines}};
    /// let outlines = outlines(LabelView::new(&[4, 9, 4], &[1, 3])?, 0.0, Control::NONE)?;
    /// assert!(outlines.regions().map(|region| region.polygons().len()).eq([2, 1]));
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn polygons(self) -> impl ExactSizeIterator<Item = Polygon<'a>> + Clone {
        let Self { outlines, index } = self;
        let indices = outlines.region_offsets[index]..outlines.region_offsets[index + 1];
        indices.map(move |index| Polygon { outlines, index })
    }
}

impl<'a> Polygon<'a> {
    /// Iterates over the rings: the exterior, and then the holes.
    ///
    /// ```
    /// # use partita::{Control, regions::{LabelView, outlines}};
    /// # let labels = LabelView::new(&[7, 7, 7, 7, 0, 7, 7, 7, 7], &[3, 3])?;
    /// # let outlines = outlines(labels, 0.0, Control::NONE)?;
    /// # let polygon = outlines.regions().flat_map(|region| region.polygons()).next().unwrap();
    /// // `polygon` is a square of 3 × 3 pixels without its center pixel.
    /// assert!(polygon.rings().map(|ring| ring[0]).eq([[0, 0], [1, 1]]));
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn rings(self) -> impl ExactSizeIterator<Item = &'a [[u32; 2]]> + Clone {
        self.outlines.ring_indices(self.index).map(|ring| self.outlines.get_ring(ring))
    }

    /// Returns the points of the exterior ring, which has a positive signed area.
    ///
    /// ```
    /// # use partita::{Control, regions::{LabelView, outlines}};
    /// # let labels = LabelView::new(&[7, 7, 7, 7, 0, 7, 7, 7, 7], &[3, 3])?;
    /// # let outlines = outlines(labels, 0.0, Control::NONE)?;
    /// # let polygon = outlines.regions().flat_map(|region| region.polygons()).next().unwrap();
    /// // `polygon` is a square of 3 × 3 pixels without its center pixel.
    /// assert_eq!(polygon.exterior(), [[0, 0], [3, 0], [3, 3], [0, 3], [0, 0]]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn exterior(self) -> &'a [[u32; 2]] {
        self.outlines.get_ring(self.outlines.polygon_offsets[self.index])
    }

    /// Iterates over the rings of the holes.
    ///
    /// ```
    /// # use partita::{Control, regions::{LabelView, outlines}};
    /// # let labels = LabelView::new(&[7, 7, 7, 7, 0, 7, 7, 7, 7], &[3, 3])?;
    /// # let outlines = outlines(labels, 0.0, Control::NONE)?;
    /// # let polygon = outlines.regions().flat_map(|region| region.polygons()).next().unwrap();
    /// // `polygon` is a square of 3 × 3 pixels without its center pixel.
    /// assert_eq!(polygon.holes().len(), 1);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn holes(self) -> impl ExactSizeIterator<Item = &'a [[u32; 2]]> + Clone {
        self.rings().skip(1)
    }
}
