//! An owned array with a random memory layout.

use super::fuzz_input::FuzzInput;
use crate::bindings::c::array::{Array, Type, with_sample_type};

/// The initial value of every byte. As a float, it is a very large number.
const CANARY_BYTE: u8 = 0x7e;
/// The padding before the lowest sample.
const LEADING_PADDING_BYTES: usize = 8;

/// Returns the byte offset from `array.data` of each sample, in raster order with the bands last.
pub(super) fn list_byte_offsets(array: &Array) -> Vec<i128> {
    let spatial_axes = array.shape.into_iter().zip(array.strides).take(array.ndim as usize);
    let mut offsets = vec![0];
    for (len, stride) in spatial_axes.chain([(array.bands, array.band_stride)]) {
        let expand_axis = |start| (0..len as i128).map(move |i| start + i * stride as i128);
        offsets = offsets.into_iter().flat_map(expand_axis).collect();
    }
    offsets
}

pub(super) struct StridedBuffer {
    pub array: Array,
    sample_type: Type,
    memory: Vec<u64>,
    /// The index of each sample in `memory`, in units of samples.
    sample_indices: Vec<usize>,
}

impl StridedBuffer {
    /// Allocates an array whose axes are in random order, each possibly padded or reversed.
    pub(super) fn new(
        layout_input: &mut FuzzInput,
        sample_type: Type,
        shape: &[usize],
        band_count: usize,
    ) -> Self {
        let mut array =
            Array::new_contiguous(std::ptr::null(), sample_type as u32, shape, band_count);
        let sample_size = sample_type.size_in_bytes();
        let mut axes: Vec<_> = shape.iter().copied().zip(&mut array.strides).collect();
        axes.push((band_count, &mut array.band_stride));
        let mut span = sample_size;
        let mut data_offset = LEADING_PADDING_BYTES;
        while !axes.is_empty() {
            let (len, stride) = axes.remove(axes.len() - 1 - layout_input.draw_index(axes.len()));
            let stride_magnitude = span + sample_size * layout_input.draw_from(&[0, 0, 1, 3]);
            *stride = stride_magnitude as isize * layout_input.draw_from(&[1, 1, 1, 1, 1, -1]);
            let axis_extent = stride_magnitude * (len - 1);
            if *stride < 0 {
                data_offset += axis_extent;
            }
            span += axis_extent;
        }
        let mut memory = vec![u64::from_ne_bytes([CANARY_BYTE; 8]); span / 8 + 3];
        array.data = memory.as_mut_ptr().wrapping_byte_add(data_offset).cast();
        let to_sample_index = |offset: i128| (data_offset as i128 + offset) as usize / sample_size;
        let sample_indices = list_byte_offsets(&array).into_iter().map(to_sample_index).collect();
        Self { array, sample_type, memory, sample_indices }
    }

    /// Sets each sample to `get_value` of its index in raster order.
    pub(super) fn with_values(mut self, mut get_value: impl FnMut(usize) -> f64) -> Self {
        for (raster_index, &index) in self.sample_indices.iter().enumerate() {
            with_sample_type!(self.sample_type, T => {
                bytemuck::cast_slice_mut(&mut self.memory)[index] = get_value(raster_index) as T;
            });
        }
        self
    }

    #[expect(clippy::useless_conversion, reason = "the other sample types need the conversion")]
    pub(super) fn read_values(&self) -> Vec<f64> {
        with_sample_type!(self.sample_type, T => {
            let memory: &[T] = bytemuck::cast_slice(&self.memory);
            self.sample_indices.iter().map(|&index| f64::from(memory[index])).collect()
        })
    }

    /// Returns whether every byte is unchanged, apart from the samples if `ignore_samples` is set.
    pub(super) fn is_unmodified(&self, ignore_samples: bool) -> bool {
        let mut bytes = bytemuck::cast_slice::<_, u8>(&self.memory).to_vec();
        let sample_size = self.sample_type.size_in_bytes();
        if ignore_samples {
            for index in &self.sample_indices {
                bytes[index * sample_size..][..sample_size].fill(CANARY_BYTE);
            }
        }
        bytes.iter().all(|&byte| byte == CANARY_BYTE)
    }
}
