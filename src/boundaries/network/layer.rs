//! Activation tensors and the 2-D convolution layer.

use std::array;

use fearless_simd::{Simd, SimdBase, f32x16};
use rayon::prelude::*;

use crate::numeric::simd::LANES;
use crate::numeric::simd::vectorized;
use crate::{Control, Result, memory};

/// The number of pixels whose sums stay in registers together. AVX2 would spill more.
const PIXELS_PER_BLOCK: usize = 6;

/// [`LANES`] consecutive channels of one pixel.
pub(super) type ChannelGroup = [f32; LANES];

/// A feature map, ordered by row, channel group, column and lane.
pub(super) struct Activations {
    height: usize,
    width: usize,
    group_count: usize,
    values: Vec<ChannelGroup>,
}

impl Activations {
    /// Creates activations in parallel. `fill_row` receives a row index and all groups of that row.
    pub(super) fn from_rows(
        [height, width]: [usize; 2],
        group_count: usize,
        control: Control,
        fill_row: impl Fn(usize, &mut [ChannelGroup]) + Sync,
    ) -> Result<Self> {
        let mut values = memory::allocate_zeroed(height * group_count * width)?;
        values.par_chunks_mut(group_count * width).enumerate().try_for_each(|(y, row)| {
            fill_row(y, row);
            control.check_cancellation()
        })?;
        Ok(Self { height, width, group_count, values })
    }

    /// Returns row `y` of one channel group.
    pub(super) fn get_row(&self, y: usize, group: usize) -> &[ChannelGroup] {
        &self.values[(y * self.group_count + group) * self.width..][..self.width]
    }

    /// Adds `coarse`, which has half the resolution, with nearest-neighbor upsampling.
    pub(super) fn add_upsampled(&mut self, coarse: &Self) {
        self.values.par_chunks_mut(self.width).enumerate().for_each(|(index, row)| {
            let y = index / self.group_count;
            let coarse_row = coarse.get_row(y / 2, index % self.group_count);
            let pixel_pairs = row.as_chunks_mut::<2>().0;
            vectorized!(for (pair, addend) in pixel_pairs.iter_mut().zip(coarse_row) {
                *pair = pair.map(|pixel| array::from_fn(|lane| pixel[lane] + addend[lane]));
            })
        });
    }
}

/// The hyperparameters of a [`Convolution`].
#[derive(Debug, Clone, Copy)]
pub(super) struct ConvolutionConfig {
    /// The side length of the kernel, which is odd.
    pub kernel_size: usize,
    pub stride: usize,
    /// Whether a ReLU follows the convolution.
    pub has_relu: bool,
}

/// A 2-D convolution layer with zero padding.
#[derive(Debug, Clone)]
pub(super) struct Convolution {
    config: ConvolutionConfig,
    output_channels: usize,
    /// The weights, by output group, kernel row, input group and kernel column; then by input lane.
    taps: Vec<[ChannelGroup; LANES]>,
    bias: Vec<ChannelGroup>,
}

impl Convolution {
    /// Creates a layer from `weights` that are ordered by output channel, input channel, row and
    /// column.
    pub(super) fn new(
        config: ConvolutionConfig,
        input_channels: usize,
        weights: &[f32],
        bias: &[f32],
    ) -> Result<Self> {
        let kernel_size = config.kernel_size;
        let output_channels = bias.len();
        let input_groups = input_channels.div_ceil(LANES);
        let output_groups = output_channels.div_ceil(LANES);
        let mut taps: Vec<[ChannelGroup; LANES]> =
            memory::allocate_zeroed(output_groups * kernel_size * input_groups * kernel_size)?;
        for (kernel_index, kernel) in weights.chunks(kernel_size * kernel_size).enumerate() {
            let output = kernel_index / input_channels;
            let input = kernel_index % input_channels;
            for (index, &weight) in kernel.iter().enumerate() {
                let dy = index / kernel_size;
                let dx = index % kernel_size;
                let tap_row = (output / LANES * kernel_size + dy) * input_groups + input / LANES;
                taps[tap_row * kernel_size + dx][input % LANES][output % LANES] = weight;
            }
        }
        let mut padded_bias: Vec<ChannelGroup> = memory::allocate_zeroed(output_groups)?;
        padded_bias.as_flattened_mut()[..output_channels].copy_from_slice(bias);
        Ok(Self { config, output_channels, taps, bias: padded_bias })
    }

    pub(super) fn output_channels(&self) -> usize {
        self.output_channels
    }

    pub(super) fn convolve(&self, input: &Activations, control: Control) -> Result<Activations> {
        let [height, width] = [input.height, input.width].map(|len| len / self.config.stride);
        Activations::from_rows([height, width], self.bias.len(), control, |y, row| {
            for (output_group, output_row) in row.chunks_mut(width).enumerate() {
                vectorized!(simd => self.convolve_row(simd, input, y, output_group, output_row));
            }
        })
    }

    /// Computes row `y` of one group of output channels.
    #[inline(always)]
    fn convolve_row<S: Simd>(
        &self,
        simd: S,
        input: &Activations,
        y: usize,
        output_group: usize,
        output_row: &mut [ChannelGroup],
    ) {
        let ConvolutionConfig { kernel_size, stride, has_relu } = self.config;
        for (block, outputs) in output_row.chunks_mut(PIXELS_PER_BLOCK).enumerate() {
            let mut sums = [f32x16::from_slice(simd, &self.bias[output_group]); PIXELS_PER_BLOCK];
            for dy in 0..kernel_size {
                let input_y = (y * stride + dy).wrapping_sub(kernel_size / 2);
                if input_y >= input.height {
                    continue;
                }
                for input_group in 0..input.group_count {
                    let input_row = input.get_row(input_y, input_group);
                    let tap_row =
                        (output_group * kernel_size + dy) * input.group_count + input_group;
                    let taps = &self.taps[tap_row * kernel_size..][..kernel_size];
                    for (dx, tap) in taps.iter().enumerate() {
                        let mut pixels = [&[0.0; LANES]; PIXELS_PER_BLOCK];
                        for (x, pixel) in (block * PIXELS_PER_BLOCK..).zip(&mut pixels) {
                            let input_x = (x * stride + dx).wrapping_sub(kernel_size / 2);
                            *pixel = input_row.get(input_x).unwrap_or(pixel);
                        }
                        accumulate_tap(simd, tap, pixels, &mut sums);
                    }
                }
            }
            for (output, sum) in outputs.iter_mut().zip(sums) {
                sum.store_slice(output);
                if has_relu {
                    *output = output.map(|value| if value > 0.0 { value } else { 0.0 });
                }
            }
        }
    }
}

/// Adds the product of the weight matrix `tap` and each of `pixels` to that pixel's sum.
#[inline(always)]
fn accumulate_tap<S: Simd>(
    simd: S,
    tap: &[ChannelGroup; LANES],
    pixels: [&ChannelGroup; PIXELS_PER_BLOCK],
    sums: &mut [f32x16<S>; PIXELS_PER_BLOCK],
) {
    for (lane, weights) in tap.iter().enumerate() {
        let weights = f32x16::from_slice(simd, weights);
        for (sum, pixel) in sums.iter_mut().zip(pixels) {
            *sum += weights * pixel[lane];
        }
    }
}
