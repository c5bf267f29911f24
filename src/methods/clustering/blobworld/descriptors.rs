//! Color and texture descriptors of blobs. The histogram bins are fixed, so descriptors from
//! different images are comparable.

use super::texture::{ANISOTROPY_BAND, CONTRAST_BAND, POLARITY_BAND};
use crate::image::Planes;
use crate::regions::{RegionMeans, SoftBins};
use crate::{Control, Labels, Result, memory};

const LIGHTNESS_BIN_COUNT: usize = 5;
const CHROMA_BIN_COUNT: usize = 10;
const BAND_BIN_COUNT: usize = 10;
const LIGHTNESS_BINS: SoftBins<LIGHTNESS_BIN_COUNT> = SoftBins::from_edges(0.0, 100.0);
const CHROMA_BINS: SoftBins<CHROMA_BIN_COUNT> = SoftBins::from_edges(-100.0, 100.0);
const BAND_BINS: SoftBins<BAND_BIN_COUNT> = SoftBins::from_edges(0.0, 100.0);

/// The descriptor of one blob.
///
/// ```
/// # use partita::{Control, ImageView, methods::{Blob, BlobworldOptions, blobs}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 × 60, with a dark left half and a bright right half.
/// let (_, descriptors) = blobs(&image, &BlobworldOptions::default(), Control::NONE)?;
/// let blob: &Blob = &descriptors[0];
/// assert_eq!(blob.size, 1200);
/// assert_eq!(blob.centroid, [19.5, 14.5]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Blob {
    /// The number of pixels.
    pub size: usize,
    /// The mean pixel index along each axis.
    pub centroid: Vec<f64>,
    /// The mean color: in L\*a\*b\* for sRGB, and otherwise of each band on a scale of 0 to 100.
    pub color: Vec<f64>,
    /// The color histogram, which sums to 1. It has 5 × 10 × 10 bins of L\*a\*b\* for sRGB, and
    /// otherwise 10 consecutive bins for each band.
    pub histogram: Vec<f64>,
    /// The means of anisotropy × contrast, polarity × contrast, and contrast.
    pub texture: [f64; 3],
}

/// Returns the descriptor of each region of `labels`, starting with label 1.
pub(super) fn describe_blobs(
    labels: &Labels,
    colors: &Planes,
    is_lab: bool,
    texture: &Planes,
    control: Control,
) -> Result<Vec<Blob>> {
    let grid = labels.grid();
    let bands = &colors.bands;
    let bin_count = if is_lab {
        LIGHTNESS_BIN_COUNT * CHROMA_BIN_COUNT.pow(2)
    } else {
        bands.len() * BAND_BIN_COUNT
    };
    let means = RegionMeans::from_planes(labels, bands)?;
    let mut blobs = memory::with_capacity(labels.count())?;
    for id in 1..=labels.count() as u32 {
        blobs.push(Blob {
            size: means.pixel_count(id) as usize,
            centroid: memory::allocate_zeroed(grid.ndim())?,
            color: memory::copy_slice(means.mean(id))?,
            histogram: memory::allocate_zeroed(bin_count)?,
            texture: [0.0; 3],
        });
    }

    // The other fields hold sums until they are divided by the sizes.
    for row in 0..grid.row_count() {
        control.report_progress(row, grid.row_count())?;
        let row_start = grid.get_row_range(row).start;
        let [z, y, _] = grid.unravel_index(row_start);
        for pixel in grid.get_row_range(row).filter(|&pixel| grid.is_valid(pixel)) {
            let blob = &mut blobs[labels.ids()[pixel] as usize - 1];
            // A 2-D centroid has only the last two coordinates.
            let position = [z, y, pixel - row_start];
            for (sum, &coordinate) in blob.centroid.iter_mut().rev().zip(position.iter().rev()) {
                *sum += coordinate as f64;
            }
            accumulate_texture(texture, pixel, &mut blob.texture);
            if is_lab {
                let lab = [0, 1, 2].map(|band| bands[band][pixel]);
                accumulate_lab_histogram(lab, &mut blob.histogram);
            } else {
                accumulate_band_histograms(bands, pixel, &mut blob.histogram);
            }
        }
    }

    for Blob { size, centroid, histogram, texture, .. } in &mut blobs {
        let sums = centroid.iter_mut().chain(histogram).chain(texture);
        sums.for_each(|sum| *sum /= *size as f64);
    }
    Ok(blobs)
}

fn accumulate_texture(texture: &Planes, pixel: usize, sums: &mut [f64; 3]) {
    let anisotropy = texture.bands[ANISOTROPY_BAND][pixel];
    let polarity = texture.bands[POLARITY_BAND][pixel];
    let contrast = texture.bands[CONTRAST_BAND][pixel];
    for (sum, factor) in sums.iter_mut().zip([anisotropy, polarity, 1.0]) {
        *sum += f64::from(factor * contrast);
    }
}

/// Adds one color to the joint `histogram`, with trilinear weights.
fn accumulate_lab_histogram([l, a, b]: [f32; 3], histogram: &mut [f64]) {
    let a_bins = CHROMA_BINS.compute_weights(a);
    let b_bins = CHROMA_BINS.compute_weights(b);
    for (l_bin, l_weight) in LIGHTNESS_BINS.compute_weights(l) {
        for (a_bin, a_weight) in a_bins {
            for (b_bin, b_weight) in b_bins {
                let bin = (l_bin * CHROMA_BIN_COUNT + a_bin) * CHROMA_BIN_COUNT + b_bin;
                histogram[bin] += f64::from(l_weight * a_weight * b_weight);
            }
        }
    }
}

/// Adds `pixel` to the concatenated per-band `histograms`, with a total weight of 1.
fn accumulate_band_histograms(bands: &[Vec<f32>], pixel: usize, histograms: &mut [f64]) {
    for (histogram, band) in histograms.chunks_mut(BAND_BIN_COUNT).zip(bands) {
        for (bin, weight) in BAND_BINS.compute_weights(band[pixel]) {
            histogram[bin] += f64::from(weight) / bands.len() as f64;
        }
    }
}
