//! The trained boundary detector: a small U-Net (Ronneberger, Fischer and Brox, MICCAI 2015),
//! trained by the code in `training/`.

mod input;
mod layer;
mod nodata_fill;
mod weights;

use std::ops::Range;

use rayon::prelude::*;

use self::layer::{Activations, Convolution};
use crate::error::require;
use crate::image::{Planes, zero_nodata};
use crate::numeric::simd::{math, vectorized};
use crate::{Control, Result, memory};

/// The maximum side length of a tile, without its halo.
const MAX_TILE_SIDE_PIXELS: usize = 1024;

/// A convolutional network that detects color and texture boundaries in photographs.
///
/// ```
/// # use partita::boundaries::{BoundaryOptions, Detector, Network};
/// # use partita::methods::segment;
/// # use partita::{Control, ImageView};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let network = Network::from_safetensors(&std::fs::read("models/boundaries.safetensors")?)?;
/// let options = BoundaryOptions::default().with_detector(Detector::Network(&network));
/// assert_eq!(segment(&image, None, &options, Control::NONE)?.count(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Network {
    /// The layers of each level: at 1/2 of the image's resolution, at 1/4, and so on.
    encoder: Vec<Vec<Convolution>>,
    /// The stages from the coarsest level to the finest.
    decoder: Vec<DecoderStage>,
    /// Outputs a logit for each pixel of a 2x2 block.
    head: Convolution,
}

/// The decoder's transition from one level to the next finer one.
#[derive(Debug, Clone)]
struct DecoderStage {
    /// Maps the coarse activations to the channels of the skip connection.
    projection: Convolution,
    /// Convolves the sum of the skip connection and the upsampled projection.
    fusion: Convolution,
}

/// The coordinates of a tile along one axis.
struct TileExtent {
    /// The pixels that the tile writes.
    output: Range<usize>,
    /// The pixels that the tile reads: `output` and its halo.
    input: Range<usize>,
}

impl Network {
    /// Loads a network from the bytes of a file that the training code exported.
    ///
    /// ```
    /// # use partita::boundaries::Network;
    /// let bytes = std::fs::read("models/boundaries.safetensors")?;
    /// assert!(Network::from_safetensors(&bytes).is_ok());
    /// assert!(Network::from_safetensors(&bytes[..1000]).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the file is corrupt, has another format or version, or contains non-finite weights.
    pub fn from_safetensors(bytes: &[u8]) -> Result<Self> {
        weights::load_network(bytes)
    }

    /// Returns one plane of boundary strength from 0 to 1, with 0 at nodata.
    ///
    /// `planes` are gray or sRGB from 0 to 255, and are clipped to that range. A pixel's result
    /// describes its bottom-right corner. The image is not resampled. A large one is processed in
    /// tiles, which does not change the result.
    ///
    /// # Errors
    /// If `planes` are not 2-D with 1 or 3 bands, an allocation fails, or the call is canceled.
    pub(crate) fn predict_boundaries(
        &self,
        mut planes: Planes,
        control: Control,
    ) -> Result<Planes> {
        let grid = planes.grid.clone();
        let band_count = planes.bands.len();
        require(
            grid.ndim() == 2 && matches!(band_count, 1 | 3),
            "image",
            format_args!("a {}-D image with {band_count} bands", grid.ndim()),
            "2-D and gray or RGB for the trained detector",
        )?;
        nodata_fill::reflect_into_nodata(&mut planes, control)?;
        let mut strength = memory::allocate_zeroed(grid.pixels())?;
        let y_extents = self.split_into_tiles(grid.row_count());
        let x_extents = self.split_into_tiles(grid.width());
        let tile_count = y_extents.len() * x_extents.len();
        for (tile_y, rows) in y_extents.iter().enumerate() {
            for (tile_x, columns) in x_extents.iter().enumerate() {
                let control = control.for_step(tile_y * x_extents.len() + tile_x, tile_count);
                let window = [rows.input.clone(), columns.input.clone()];
                let features = input::compute_input_features(&planes, &window, control)?;
                let logits = self.compute_logits(features, control)?;
                write_tile(&logits, rows, columns, grid.width(), &mut strength);
            }
        }
        if let Some(mask) = grid.mask() {
            zero_nodata(&mut strength, mask);
        }
        Ok(Planes { grid, bands: vec![strength] })
    }

    /// Splits an axis into nearly equal tiles that are aligned to the pixels of the coarsest level.
    fn split_into_tiles(&self, axis_len: usize) -> Vec<TileExtent> {
        let alignment = 1 << self.encoder.len();
        // The receptive field's radius grows by one pixel of its level with each encoder layer,
        // with one decoder layer per level, and with the head.
        let levels = self.encoder.iter().zip(1..);
        let radius: usize = levels.map(|(layers, level)| (layers.len() + 1) << level).sum();
        let halo_width = (radius + 2).next_multiple_of(alignment);
        let tile_count = axis_len.div_ceil(MAX_TILE_SIDE_PIXELS);
        let tile_len = axis_len.div_ceil(tile_count).next_multiple_of(alignment);
        let padded_len = axis_len.next_multiple_of(alignment);
        let create_extent = |start: usize| TileExtent {
            output: start..axis_len.min(start + tile_len),
            input: start.saturating_sub(halo_width)..padded_len.min(start + tile_len + halo_width),
        };
        (0..axis_len).step_by(tile_len).map(create_extent).collect()
    }

    /// Runs the forward pass.
    fn compute_logits(&self, features: Activations, control: Control) -> Result<Activations> {
        let encoder_layer_count: usize = self.encoder.iter().map(Vec::len).sum();
        let counter = control.create_counter(encoder_layer_count + 2 * self.decoder.len() + 1);
        let apply_layer = |layer: &Convolution, input: &Activations| {
            counter.add(1)?;
            layer.convolve(input, control)
        };
        let mut activations = features;
        let mut skip_connections = Vec::new();
        for (level, layers) in self.encoder.iter().enumerate() {
            for (index, layer) in layers.iter().enumerate() {
                let output = apply_layer(layer, &activations)?;
                let input = std::mem::replace(&mut activations, output);
                if level > 0 && index == 0 {
                    skip_connections.push(input);
                }
            }
        }
        for (stage, mut skip) in self.decoder.iter().zip(skip_connections.into_iter().rev()) {
            skip.add_upsampled(&apply_layer(&stage.projection, &activations)?);
            activations = apply_layer(&stage.fusion, &skip)?;
        }
        apply_layer(&self.head, &activations)
    }
}

/// Unpacks the 2x2 blocks of a tile's `logits` (depth-to-space), and writes their sigmoid to the
/// tile's output pixels in `strength`.
fn write_tile(
    logits: &Activations,
    rows: &TileExtent,
    columns: &TileExtent,
    image_width: usize,
    strength: &mut [f32],
) {
    let left_halo_width = columns.output.start - columns.input.start;
    let image_rows = strength.par_chunks_mut(image_width).enumerate();
    image_rows.skip(rows.output.start).take(rows.output.len()).for_each(|(image_y, image_row)| {
        let y = image_y - rows.input.start;
        let blocks = &logits.get_row(y / 2, 0)[left_halo_width / 2..];
        let values = &mut image_row[columns.output.clone()];
        for (x, value) in values.iter_mut().enumerate() {
            *value = blocks[x / 2][y % 2 * 2 + x % 2];
        }
        vectorized!(values.iter_mut().for_each(|value| *value = apply_sigmoid(*value)));
    });
}

/// Returns the logistic function of `logit`. NaN, which huge weights can produce by overflow,
/// counts as no boundary.
#[inline(always)]
fn apply_sigmoid(logit: f32) -> f32 {
    let logit = if logit > -30.0 { logit.min(30.0) } else { -30.0 };
    1.0 / (1.0 + math::exp(-logit))
}
