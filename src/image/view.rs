//! Strided image views that borrow the caller's samples.

use std::ops::Range;

use crate::error::{require, require_length};
use crate::numeric::simd::transpose::MIN_BLOCKED_ROW_LEN;
use crate::numeric::simd::vectorized;
use crate::{Grid, Result, memory};

/// A sample type that an [`ImageView`] can borrow: `u8`, `u16`, `u32`, `u64`, `i16`, `i64`, `f32`
/// or `f64`. No other type can implement it.
///
/// ```
/// # use partita::{Control, ImageView, Sample, methods::potts};
/// fn count_regions<T: Sample>(row: &[T]) -> partita::Result<usize> {
///     Ok(potts(&ImageView::interleaved(row, &[1, row.len()], 1)?, 0.1, Control::NONE)?.count())
/// }
/// assert_eq!(count_regions(&[0u16, 0, 4095, 4095])?, count_regions(&[0.0f32, 0.0, 1.0, 1.0])?);
/// # Ok::<(), partita::Error>(())
/// ```
pub trait Sample: Copy + PartialEq + Send + Sync + 'static {
    #[doc(hidden)]
    fn erase_type(samples: &[Self]) -> SampleSlice<'_>;
    #[doc(hidden)]
    fn to_f64(self) -> f64;
}

macro_rules! define_sample_types {
    ($($variant:ident $type:ty),*) => {
        /// A slice of any sample type, tagged with that type.
        #[derive(Debug, Clone, Copy, PartialEq)]
        #[expect(unnameable_types, reason = "it seals `Sample`")]
        pub enum SampleSlice<'a> {
            $($variant(&'a [$type])),*
        }

        $(impl Sample for $type {
            fn erase_type(samples: &[Self]) -> SampleSlice<'_> {
                SampleSlice::$variant(samples)
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        })*

        /// Evaluates `$body` with `$slice` bound to the typed slice inside `$samples`.
        macro_rules! with_samples {
            ($samples:expr, $slice:ident => $body:expr) => {
                match $samples {
                    $($crate::image::SampleSlice::$variant($slice) => $body),*
                }
            };
        }
        pub(crate) use with_samples;
    };
}
define_sample_types!(U8 u8, U16 u16, U32 u32, I16 i16, I64 i64, U64 u64, F32 f32, F64 f64);

/// Writes `transform(sample)` to `output` for each sample, up to the length of the shorter slice.
pub(crate) fn convert_samples<T: Sample, Output>(
    samples: &[T],
    output: &mut [Output],
    transform: impl Fn(f64) -> Output + Copy,
) {
    // A loop over function arguments vectorizes, whereas one over captured references does not.
    #[inline(always)]
    fn map_samples<T: Sample, Output>(
        samples: &[T],
        output: &mut [Output],
        transform: impl Fn(f64) -> Output,
    ) {
        for (value, sample) in output.iter_mut().zip(samples) {
            *value = transform(sample.to_f64());
        }
    }
    vectorized!(map_samples(samples, output, transform))
}

/// The interval of sample values that maps to the full intensity range.
///
/// ```
/// # use partita::{Control, DataRange, ImageView, methods::potts};
/// let scan = ImageView::interleaved(&[0i16, 0, 10, 10], &[1, 4], 1)?;
/// assert_eq!(potts(&scan, 0.1, Control::NONE)?.count(), 2);
/// let scan = scan.with_range(DataRange::Between(-1000.0, 1000.0))?;
/// assert_eq!(potts(&scan, 0.1, Control::NONE)?.count(), 1);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum DataRange {
    /// 0 to 255 for `u8`, 0 to 1 for floats in that interval, and otherwise the minimum and maximum
    /// of the valid pixels. Outliers such as hot pixels are excluded: values that are outside the
    /// 0.1 to 99.9 percentile interval by more than its width.
    #[default]
    Auto,
    /// An explicit minimum and maximum.
    Between(f64, f64),
    /// The samples are features, and are used without scaling.
    Unscaled,
}

impl DataRange {
    /// Fails if explicit bounds are not finite and ascending.
    pub(crate) fn validate(self) -> Result<()> {
        let Self::Between(min, max) = self else { return Ok(()) };
        let is_valid = min < max && min.is_finite() && max.is_finite();
        let expected = "finite (min, max) with min < max";
        require(is_valid, "data_range", format_args!("({min}, {max})"), expected)
    }
}

/// A 2-D or 3-D image of any number of bands, borrowed from the caller.
///
/// Pixels with a NaN or infinite sample are nodata, as are those that the mask excludes.
///
/// ```
/// # use partita::{Control, ImageView, methods::potts};
/// let heights = ImageView::interleaved(&[1.0, 1.0, f32::NAN, 5.0], &[1, 4], 1)?;
/// assert_eq!(potts(&heights, 0.1, Control::NONE)?.ids(), [1, 1, 0, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct ImageView<'a> {
    pub(crate) samples: SampleSlice<'a>,
    pub(crate) grid: Grid,
    pub(crate) band_count: usize,
    /// The strides along `[z, y, x]`, in samples.
    pub(crate) strides: [usize; 3],
    pub(crate) band_stride: usize,
    pub(crate) data_range: DataRange,
    /// Whether three bands are interpreted as sRGB.
    pub(crate) is_color: bool,
}

impl<'a> ImageView<'a> {
    /// Creates a view of pixels in raster order, each with `bands` consecutive samples.
    ///
    /// ```
    /// # use partita::ImageView;
    /// let rgb = vec![0u8; 480 * 640 * 3];
    /// assert_eq!(ImageView::interleaved(&rgb, &[480, 640], 3)?.grid().pixels(), 480 * 640);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If [`Grid::new`] rejects `shape`, or the length of `samples` does not match it.
    pub fn interleaved<T: Sample>(samples: &'a [T], shape: &[usize], bands: usize) -> Result<Self> {
        let expected_len = Grid::new(shape)?.pixels().saturating_mul(bands);
        require_length("samples", samples.len(), expected_len)?;
        let compute_stride = |axis: usize| bands * shape[axis + 1..].iter().product::<usize>();
        let strides: Vec<_> = (0..shape.len()).map(compute_stride).collect();
        Self::strided(samples, shape, &strides, bands, 1)
    }

    /// Creates a view of any layout, such as planar bands or padded rows. Strides are in samples.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::potts};
    /// let padded = [0u8, 255, 77, 77, 0, 255, 77, 77]; // Rows of two pixels, four samples apart.
    /// let image = ImageView::strided(&padded, &[2, 2], &[4, 1], 1, 0)?;
    /// assert_eq!(potts(&image, 0.1, Control::NONE)?.ids(), [1, 2, 1, 2]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If [`Grid::new`] rejects `shape`, `bands` is 0, `band_stride` is 0 with more than
    /// 65,536 bands, or the view extends past the end of `samples`.
    pub fn strided<T: Sample>(
        samples: &'a [T],
        shape: &[usize],
        strides: &[usize],
        bands: usize,
        band_stride: usize,
    ) -> Result<Self> {
        let grid = Grid::new(shape)?;
        require(bands > 0, "bands", bands, "at least 1")?;
        // With a band stride of 0, the length of `samples` does not bound the band count.
        let is_bounded = band_stride > 0 || bands <= 1 << 16;
        require(is_bounded, "bands", bands, "at most 65536 when band_stride is 0")?;
        require_length("strides", strides.len(), shape.len())?;

        let axes = shape.iter().zip(strides).chain([(&bands, &band_stride)]);
        let axis_extents = axes.map(|(len, stride)| stride.saturating_mul(len - 1));
        let min_len = axis_extents.fold(1usize, usize::saturating_add);
        let actual = format_args!("length {}", samples.len());
        let expected = format_args!("of length at least {min_len}");
        require(min_len <= samples.len(), "samples", actual, expected)?;

        let mut padded_strides = [0; 3];
        padded_strides[3 - strides.len()..].copy_from_slice(strides);
        Ok(Self {
            samples: T::erase_type(samples),
            grid,
            band_count: bands,
            strides: padded_strides,
            band_stride,
            data_range: DataRange::Auto,
            is_color: true,
        })
    }

    /// Creates an unscaled view of `samples`, which hold one plane of `grid` after another.
    pub(crate) fn from_planar(samples: SampleSlice<'a>, grid: &Grid, band_count: usize) -> Self {
        let [_, height, width] = grid.dims();
        Self {
            samples,
            grid: grid.clone(),
            band_count,
            strides: [height * width, width, 1],
            band_stride: grid.pixels(),
            data_range: DataRange::Unscaled,
            is_color: false,
        }
    }

    /// Sets a mask that is `false` for nodata. Those pixels are ignored, and get label 0.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::potts};
    /// let image = ImageView::interleaved(&[7u8; 3], &[1, 3], 1)?.with_mask(&[true, false, true])?;
    /// assert_eq!(potts(&image, 0.1, Control::NONE)?.ids(), [1, 0, 2]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless `mask` has one element for each pixel.
    pub fn with_mask(self, mask: &[bool]) -> Result<Self> {
        Ok(Self { grid: self.grid.with_mask(memory::copy_slice(mask)?)?, ..self })
    }

    /// Sets the pixel spacing along each axis.
    ///
    /// ```
    /// # use partita::ImageView;
    /// let voxels = ImageView::interleaved(&[0u16; 8], &[2, 2, 2], 1)?;
    /// assert!(voxels.clone().with_spacing(&[2.5, 0.7, 0.7]).is_ok());
    /// assert!(voxels.with_spacing(&[0.7, 0.7]).is_err());
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// See [`Grid::with_spacing`].
    pub fn with_spacing(self, spacing: &[f64]) -> Result<Self> {
        Ok(Self { grid: self.grid.with_spacing(spacing)?, ..self })
    }

    /// Sets the data range.
    ///
    /// ```
    /// # use partita::{Control, DataRange, ImageView, features::PreparedImage};
    /// let twelve_bits = ImageView::interleaved(&[100u16, 900], &[1, 2], 1)?;
    /// let image = twelve_bits.with_range(DataRange::Between(0.0, 4095.0))?;
    /// assert_eq!(PreparedImage::new(&image, Control::NONE)?.range(), Some((0.0, 4095.0)));
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the bounds are not finite, or the minimum is not less than the maximum.
    pub fn with_range(self, data_range: DataRange) -> Result<Self> {
        data_range.validate()?;
        Ok(Self { data_range, ..self })
    }

    /// Sets whether three bands are sRGB and a constant fourth band is padding, which is the
    /// default. With `false`, bands have no color interpretation.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::PreparedImage};
    /// let image = ImageView::interleaved(&[1u8, 2, 3, 255, 4, 5, 6, 255], &[1, 2], 4)?;
    /// assert_eq!(PreparedImage::new(&image, Control::NONE)?.bands(), 3);
    /// assert_eq!(PreparedImage::new(&image.with_color(false), Control::NONE)?.bands(), 4);
    /// # Ok::<(), partita::Error>(())
    /// ```
    #[must_use]
    pub fn with_color(self, color: bool) -> Self {
        Self { is_color: color, ..self }
    }

    /// Returns the image's shape, spacing and mask.
    ///
    /// ```
    /// # use partita::ImageView;
    /// assert_eq!(ImageView::interleaved(&[0u8; 18], &[2, 3], 3)?.grid().shape(), [2, 3]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Returns the samples of `band` from `first_pixel` to at least the end of its row, at a stride
    /// of `strides[2]`. `samples` is the typed slice inside `self.samples`.
    #[inline(always)]
    pub(crate) fn get_band_row<'s, T>(
        &self,
        samples: &'s [T],
        band: usize,
        first_pixel: usize,
    ) -> &'s [T] {
        let [z, y, x] = self.grid.unravel_index(first_pixel);
        let [z_stride, y_stride, x_stride] = self.strides;
        &samples[z * z_stride + y * y_stride + x * x_stride + band * self.band_stride..]
    }

    /// Returns all samples of `run`, which is within one row, if the image has many bands that are
    /// interleaved without padding. Reading such an image band by band would be slow.
    #[inline(always)]
    pub(crate) fn get_packed_samples<'s, T>(
        &self,
        samples: &'s [T],
        run: Range<usize>,
    ) -> Option<&'s [T]> {
        let is_packed = self.band_count >= MIN_BLOCKED_ROW_LEN
            && self.band_stride == 1
            && self.strides[2] == self.band_count;
        is_packed.then(|| &self.get_band_row(samples, 0, run.start)[..run.len() * self.band_count])
    }

    /// Calls `visit` with each element of `output` and the corresponding sample of `band`, along
    /// the row that starts at `first_pixel`.
    #[inline(always)]
    pub(crate) fn zip_band_row<T: Copy, Output>(
        &self,
        samples: &[T],
        band: usize,
        first_pixel: usize,
        output: &mut [Output],
        mut visit: impl FnMut(&mut Output, T),
    ) {
        #[inline(always)]
        fn zip_strided<T: Copy, Output>(
            row: &[T],
            stride: usize,
            output: &mut [Output],
            visit: &mut impl FnMut(&mut Output, T),
        ) {
            // `row` may end at its last sample, without a full stride after it.
            let Some((last, leading)) = output.split_last_mut() else { return };
            for (element, pixel) in leading.iter_mut().zip(row.chunks_exact(stride)) {
                visit(element, pixel[0]);
            }
            visit(last, row[leading.len() * stride]);
        }
        let row = self.get_band_row(samples, band, first_pixel);
        // A constant stride lets the loop vectorize.
        match self.strides[2] {
            0 => output.iter_mut().for_each(|element| visit(element, row[0])),
            1 => zip_strided(row, 1, output, &mut visit),
            3 => zip_strided(row, 3, output, &mut visit),
            stride => zip_strided(row, stride, output, &mut visit),
        }
    }
}
