//! Feature extraction and label postprocessing for the methods that cluster pixels.

use crate::error::require_non_negative;
use crate::image::{ColorSpace, Planes, PreparedImage};
use crate::regions::{enforce_min_region_size, label_connected_components};
use crate::{Connectivity, Control, Grid, ImageView, Labels, Result, memory};

/// The default `min_size` if `connected` is set, in pixels.
const DEFAULT_CONNECTED_MIN_SIZE: usize = 20;

/// The options that convert pixels to feature vectors, and clusters to labels.
///
/// ```
/// # use partita::{Control, ImageView, methods::{ImageKMeansOptions, PixelClusterOptions, kmeans}};
/// let image = ImageView::interleaved(&[10u8, 200, 12, 205], &[1, 4], 1)?;
/// let pixels = PixelClusterOptions::default().with_connected(true).with_min_size(Some(0));
/// let options = ImageKMeansOptions::default().with_pixels(pixels);
/// assert_eq!(kmeans(&image, 2, &options, Control::NONE)?.ids(), [1, 2, 3, 4]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Default, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct PixelClusterOptions {
    /// The standard deviation of the Gaussian filter, in pixels of the finest axis.
    pub sigma: f32,
    /// The weight of the pixel coordinates: the length of the image's longest side, in units of
    /// lightness. 0 omits the coordinates.
    pub position: f32,
    /// Whether each connected component of a cluster gets a separate label.
    pub connected: bool,
    /// Connected components with fewer pixels are merged into their most similar neighbor. `None`
    /// selects 20 if `connected` is set, and 0 otherwise.
    pub min_size: Option<usize>,
}

impl PixelClusterOptions {
    /// Returns the smoothed bands of `image`, in L\*a\*b\* for sRGB.
    pub(super) fn extract_colors(&self, image: &ImageView, control: Control) -> Result<Planes> {
        require_non_negative("position", self.position)?;
        let source = PreparedImage::new(image, control)?;
        let colors = source.perceptual(ColorSpace::Lab, control.for_stage(0.0, 0.5))?;
        colors.smoothed(self.sigma, control.for_stage(0.5, 1.0))
    }

    /// Converts `clusters`, which has an index less than `cluster_count` for each valid pixel, to
    /// labels. Applies `connected` and `min_size`.
    pub(super) fn build_labels(
        &self,
        features: PixelFeatures,
        clusters: Vec<u32>,
        cluster_count: usize,
        control: Control,
    ) -> Result<Labels> {
        let grid = &features.grid.clone();
        let mut clusters = scatter_to_grid(grid, clusters, 1)?;
        let default_min_size = if self.connected { DEFAULT_CONNECTED_MIN_SIZE } else { 0 };
        let min_size = self.min_size.unwrap_or(default_min_size);
        if !self.connected && min_size <= 1 {
            return Labels::from_keys(grid, clusters, cluster_count);
        }
        let components = label_connected_components(
            grid,
            &clusters,
            Connectivity::Face,
            control.for_stage(0.0, 0.3),
        )?;
        let colors = features.into_planes()?;
        let control = control.for_stage(0.3, 1.0);
        if self.connected {
            return enforce_min_region_size(components, &colors, min_size, control);
        }
        let regions = enforce_min_region_size(components.try_clone()?, &colors, min_size, control)?;
        assign_dominant_clusters(&mut clusters, &components, &regions)?;
        Labels::from_keys(grid, clusters, cluster_count)
    }
}

/// Sets `clusters` in each of `regions` to the cluster of the largest of its `components`. Ties go
/// to the highest cluster index.
fn assign_dominant_clusters(
    clusters: &mut [u32],
    components: &Labels,
    regions: &Labels,
) -> Result<()> {
    let component_sizes = components.sizes()?;
    // The size and the cluster of each region's largest component.
    let mut largest_components = memory::allocate_filled((0, 0), regions.count() + 1)?;
    let pixels = regions.ids().iter().zip(components.ids()).zip(&*clusters);
    for ((&region, &component), &cluster) in pixels {
        let largest = &mut largest_components[region as usize];
        *largest = (component_sizes[component as usize], cluster).max(*largest);
    }
    for (cluster, &region) in clusters.iter_mut().zip(regions.ids()) {
        let (_, dominant_cluster) = largest_components[region as usize];
        *cluster = dominant_cluster;
    }
    Ok(())
}

/// The feature vectors of the valid pixels, in column-major order.
pub(super) struct PixelFeatures {
    pub grid: Grid,
    /// `band_count` columns of bands, followed by the pixel coordinates if they are included.
    pub columns: Vec<Vec<f32>>,
    pub band_count: usize,
}

impl PixelFeatures {
    /// Removes nodata from `planes`, and appends coordinates if `position_weight` is positive.
    pub(super) fn new(planes: Planes, position_weight: f32, control: Control) -> Result<Self> {
        let Planes { grid, bands: mut columns } = planes;
        let band_count = columns.len();
        if position_weight > 0.0 {
            let coordinates =
                Planes::from_coordinates(&grid, position_weight, control.for_stage(1.0, 1.0))?;
            columns.extend(coordinates.bands);
        }
        if let Some(mask) = grid.mask() {
            for column in &mut columns {
                control.check_cancellation()?;
                let mut validity = mask.iter();
                column.retain(|_| validity.next() == Some(&true));
            }
        }
        Ok(Self { grid, columns, band_count })
    }

    /// Returns the number of valid pixels.
    pub(super) fn len(&self) -> usize {
        self.columns[0].len()
    }

    /// Returns the bands on the full grid, without the coordinates.
    pub(super) fn into_planes(self) -> Result<Planes> {
        let columns = self.columns.into_iter().take(self.band_count);
        let bands = columns.map(|column| scatter_to_grid(&self.grid, column, 1));
        let bands = bands.collect::<Result<_>>()?;
        Ok(Planes { grid: self.grid, bands })
    }
}

/// Expands `values` from the valid pixels to all pixels of `grid`, with zeros for nodata.
pub(super) fn scatter_to_grid<T>(
    grid: &Grid,
    values: Vec<T>,
    values_per_pixel: usize,
) -> Result<Vec<T>>
where
    T: bytemuck::Zeroable + Copy,
{
    let Some(mask) = grid.mask() else { return Ok(values) };
    let mut output = memory::allocate_zeroed(mask.len().saturating_mul(values_per_pixel))?;
    let mut input_start = 0;
    let mut output_start = 0;
    for run in mask.chunk_by(|left, right| left == right) {
        let value_count = run.len() * values_per_pixel;
        let is_valid = run[0];
        if is_valid {
            let run_values = &values[input_start..][..value_count];
            output[output_start..][..value_count].copy_from_slice(run_values);
            input_start += value_count;
        }
        output_start += value_count;
    }
    Ok(output)
}
