//! Region properties: a table of shape and intensity statistics.

use rayon::prelude::*;

use super::accumulators::{RegionAccumulators, ShapeAccumulator};
use super::moments::BandMoments;
use crate::regions::LabelView;
use crate::regions::run_length::RunLengthLabels;
use crate::{Control, ImageView, Result, memory};

/// A table of region properties, with one entry for each region in every column.
///
/// Lengths, areas and volumes are in the unit of the labels' spacing.
///
/// ```
/// # use partita::regions::*;
/// let table = statistics(&LabelView::new(&[8, 3, 3], &[1, 3])?, None, partita::Control::NONE)?;
/// assert_eq!((table.labels, table.pixels), (vec![3, 8], vec![2, 1]));
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// The region labels, in ascending order.
    pub labels: Vec<i128>,
    /// The number of pixels.
    pub pixels: Vec<u32>,
    /// The area, or in 3-D the volume.
    pub areas: Vec<f64>,
    /// The boundary length along pixel edges, including holes, or in 3-D the surface area.
    pub perimeters: Vec<f64>,
    /// The centroids and bounding boxes along each axis.
    pub axes: Vec<AxisColumns>,
    /// The intensity statistics in each band of the image.
    pub bands: Vec<BandColumns>,
}

/// The centroids and bounding boxes of the regions along one axis.
///
/// ```
/// # use partita::regions::*;
/// let table = statistics(&LabelView::new(&[0, 3, 3], &[1, 3])?, None, partita::Control::NONE)?;
/// assert_eq!(table.axes[1].starts[0]..table.axes[1].stops[0], 1..3);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct AxisColumns {
    /// The mean pixel index, multiplied by the spacing.
    pub centroids: Vec<f64>,
    /// The inclusive start index of the bounding box.
    pub starts: Vec<u32>,
    /// The exclusive end index of the bounding box.
    pub stops: Vec<u32>,
}

/// The intensity statistics of the regions in one band, in the units of the image's samples.
///
/// ```
/// # use partita::regions::*;
/// let image = partita::ImageView::interleaved(&[1000u16, 1004], &[1, 2], 1)?;
/// let labels = LabelView::new(&[1, 1], &[1, 2])?;
/// let band = &statistics(&labels, Some(&image), partita::Control::NONE)?.bands[0];
/// assert_eq!((band.means[0], band.deviations[0]), (1002.0, 2.0));
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct BandColumns {
    /// The mean.
    pub means: Vec<f64>,
    /// The population standard deviation, whose divisor is the number of pixels.
    pub deviations: Vec<f64>,
    /// The minimum.
    pub minima: Vec<f64>,
    /// The maximum.
    pub maxima: Vec<f64>,
}

/// Measures every region in one pass over `image`, whose nodata pixels belong to no region.
///
/// ```
/// use partita::regions::{LabelView, statistics};
/// use partita::{Control, ImageView};
///
/// let labels = LabelView::new(&[4, 4, 9, 9], &[1, 4])?;
/// let image = ImageView::interleaved(&[10.0, 20.0, 5.0, f32::NAN], &[1, 4], 1)?;
/// let table = statistics(&labels, Some(&image), Control::NONE)?;
/// assert_eq!(table.labels, [4, 9]);
/// assert_eq!(table.perimeters, [6.0, 4.0]);
/// assert_eq!(table.axes[1].centroids, [0.5, 2.0]);
/// assert_eq!(table.bands[0].means, [15.0, 5.0]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `labels` and `image` differ in shape, an allocation fails or the call is canceled.
pub fn statistics<'a>(
    labels: impl Into<LabelView<'a>>,
    image: Option<&ImageView>,
    control: Control,
) -> Result<Statistics> {
    let labels = &labels.into();
    let encoded = RunLengthLabels::new(labels, image, control.for_stage(0.0, 0.3))?;
    let accumulators = RegionAccumulators::new(&encoded, image, control.for_stage(0.3, 1.0))?;
    let shapes = &accumulators.shapes[1..];
    let axes = 3 - encoded.grid.ndim()..3;
    let pixel_area = labels.spacing.iter().product::<f64>();
    let face_areas = labels.compute_face_areas();
    let compute_area = |shape: &ShapeAccumulator| f64::from(shape.pixel_count) * pixel_area;
    let compute_perimeter = |shape: &ShapeAccumulator| {
        let count_faces =
            |axis: usize| 2.0 * f64::from(shape.pixel_count - shape.interior_faces[axis]);
        axes.clone().map(|axis| count_faces(axis) * face_areas[axis]).sum()
    };
    let axis_columns = axes
        .clone()
        .into_par_iter()
        .map(|axis| build_axis_columns(shapes, axis, labels.spacing[axis]));
    let band_columns = (0..accumulators.band_count).into_par_iter().map(|band| {
        control.check_cancellation()?;
        build_band_columns(&accumulators, band)
    });
    Ok(Statistics {
        pixels: memory::collect(shapes.iter().map(|shape| shape.pixel_count))?,
        areas: memory::collect(shapes.iter().map(compute_area))?,
        perimeters: memory::collect(shapes.iter().map(compute_perimeter))?,
        axes: axis_columns.collect::<Result<_>>()?,
        bands: band_columns.collect::<Result<_>>()?,
        labels: encoded.labels,
    })
}

fn build_axis_columns(
    shapes: &[ShapeAccumulator],
    axis: usize,
    spacing: f64,
) -> Result<AxisColumns> {
    let compute_centroid = |shape: &ShapeAccumulator| {
        shape.coordinate_sums[axis] as f64 / f64::from(shape.pixel_count) * spacing
    };
    Ok(AxisColumns {
        centroids: memory::collect(shapes.iter().map(compute_centroid))?,
        starts: memory::collect(shapes.iter().map(|shape| shape.start[axis]))?,
        stops: memory::collect(shapes.iter().map(|shape| shape.stop[axis]))?,
    })
}

fn build_band_columns(accumulators: &RegionAccumulators, band: usize) -> Result<BandColumns> {
    let build_column = |compute_statistic: fn(&BandMoments, f64) -> f64| {
        memory::collect((1..accumulators.shapes.len()).map(|region| {
            let moments = &accumulators.band_moments(region)[band];
            compute_statistic(moments, accumulators.pixel_count(region))
        }))
    };
    Ok(BandColumns {
        means: build_column(BandMoments::compute_mean)?,
        deviations: build_column(BandMoments::compute_standard_deviation)?,
        minima: build_column(|moments, _| moments.min)?,
        maxima: build_column(|moments, _| moments.max)?,
    })
}
