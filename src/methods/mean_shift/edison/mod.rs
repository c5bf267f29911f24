//! EDISON: synergistic segmentation by mean shift and edge detection (Christoudias, Georgescu and
//! Meer, ICPR 2002).

mod edge_strength;
mod gradient;

use super::{EdgeConstraint, MeanShiftOptions, MeanShiftPipeline};
use crate::cluster::Bandwidth;
use crate::error::{require, require_fraction, require_length};
use crate::{Control, Grid, ImageView, Labels, Result, memory};

/// The options of [`edison`].
///
/// ```
/// # use partita::{Control, ImageView, methods::{EdisonOptions, edison}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let options = EdisonOptions::default().with_gradient_radius(3).with_edge_threshold(0.5);
/// assert_eq!(edison(&image, &options, Control::NONE)?.count(), 2);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct EdisonOptions<'a> {
    /// The bandwidths, the minimum region size and the mode seeking options.
    pub mean_shift: MeanShiftOptions,
    /// The radius of the window in which edges are measured, from 1 to 8 pixels.
    pub gradient_radius: usize,
    /// The fraction of the edge strength that depends only on the gradient rank. The remainder is
    /// also multiplied by the confidence: the correlation of the window with an ideal step edge.
    pub mixture: f32,
    /// Regions do not fuse across a boundary whose mean edge strength is at least this value.
    pub edge_threshold: f32,
    /// The edge strength of each pixel, from 0 to 1. It replaces the measured edge strength.
    pub edges: Option<&'a [f32]>,
}

impl Default for EdisonOptions<'_> {
    fn default() -> Self {
        Self {
            mean_shift: MeanShiftOptions {
                spatial_bandwidth: 7.0,
                range_bandwidth: Bandwidth::Scalar(6.5),
                ..Default::default()
            },
            gradient_radius: 2,
            mixture: 0.3,
            edge_threshold: 0.85,
            edges: None,
        }
    }
}

/// Segments an image by edge-guided mean shift (Christoudias, Georgescu and Meer, ICPR 2002).
///
/// Unlike in [`mean_shift`](super::mean_shift()), pixels on edges have lower weights in the means,
/// and regions do not fuse across an edge. With measured edges, a weaker boundary also allows less
/// similar regions to fuse.
///
/// ```
/// use partita::methods::{EdisonOptions, edison};
/// use partita::{Control, ImageView};
///
/// let edges: Vec<f32> = (0..20 * 30).map(|p| f32::from(p % 30 == 15)).collect();
/// let constant_image = ImageView::interleaved(&[90u8; 20 * 30], &[20, 30], 1)?;
/// let options = EdisonOptions::default().with_edges(Some(&edges));
/// assert_eq!(edison(&constant_image, &options, Control::NONE)?.count(), 2);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// As for [`mean_shift`](super::mean_shift()), and if an option or the edge strength of a valid
/// pixel is out of range.
pub fn edison(image: &ImageView, options: &EdisonOptions, control: Control) -> Result<Labels> {
    let &EdisonOptions { gradient_radius, mixture, edge_threshold, edges, .. } = options;
    require((1..=8).contains(&gradient_radius), "gradient_radius", gradient_radius, "from 1 to 8")?;
    require_fraction("mixture", mixture)?;
    require_fraction("edge_threshold", edge_threshold)?;
    let pipeline = MeanShiftPipeline::new(image, &options.mean_shift, control)?;
    let features = pipeline.compute_segmentation_features(control)?;
    let strengths = match edges {
        Some(edges) => prepare_edge_map(edges, &features.grid)?,
        None => {
            let control = control.for_stage(0.02, 0.1);
            edge_strength::compute_edge_strengths(&features, gradient_radius, mixture, control)?
        }
    };
    let constraint = EdgeConstraint {
        strengths: &strengths,
        threshold: edge_threshold,
        is_measured: edges.is_none(),
    };
    pipeline.segment_features(features, Some(constraint), control.for_stage(0.1, 1.0))
}

/// Returns a validated copy of the caller's `edges`, with 0 at nodata.
fn prepare_edge_map(edges: &[f32], grid: &Grid) -> Result<Vec<f32>> {
    require_length("edges", edges.len(), grid.pixels())?;
    let mask_nodata = |(pixel, &strength)| if grid.is_valid(pixel) { strength } else { 0.0 };
    let strengths = memory::collect(edges.iter().enumerate().map(mask_nodata))?;
    for &strength in &strengths {
        require_fraction("a value in edges", strength)?;
    }
    Ok(strengths)
}
