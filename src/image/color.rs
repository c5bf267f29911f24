//! Conversion between sRGB and CIE L\*a\*b\* or L\*u\*v\*, with the D65 white point.

use crate::numeric::simd::math::pow;
use crate::numeric::simd::vectorized;

/// The intensity that the maximum of the data range maps to.
pub(crate) const MAX_INTENSITY: f32 = 255.0;

/// A color space in which Euclidean distance approximates perceived color difference.
///
/// ```
/// # use partita::{Control, ImageView, features::{ColorSpace, PreparedImage}};
/// let red = PreparedImage::new(&ImageView::interleaved(&[255u8, 0, 0], &[1, 1], 3)?, Control::NONE)?;
/// assert_eq!(red.perceptual(ColorSpace::Lab, Control::NONE)?.bands()[1][0].round(), 80.0);
/// assert_eq!(red.perceptual(ColorSpace::Luv, Control::NONE)?.bands()[1][0].round(), 175.0);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum ColorSpace {
    /// CIE L\*a\*b\*.
    #[default]
    Lab,
    /// CIE L\*u\*v\*.
    Luv,
}

const RGB_TO_XYZ: [[f32; 3]; 3] = [
    [0.412_456_4, 0.357_576_1, 0.180_437_5],
    [0.212_672_9, 0.715_152_2, 0.072_175],
    [0.019_333_9, 0.119_192, 0.950_304_1],
];
const XYZ_TO_RGB: [[f32; 3]; 3] = [
    [3.240_454_2, -1.537_138_5, -0.498_531_4],
    [-0.969_266, 1.876_010_8, 0.041_556],
    [0.055_643_4, -0.204_025_9, 1.057_225_2],
];
const D65_WHITE_POINT: [f32; 3] = [0.950_47, 1.0, 1.088_83];

/// Converts rows of sRGB from 0 to 255 to `space`, in place. Values outside that range are clipped.
pub(super) fn convert_from_srgb(
    space: ColorSpace,
    red: &mut [f32],
    green: &mut [f32],
    blue: &mut [f32],
) {
    #[inline(always)]
    fn convert_rows([red, green, blue]: [&mut [f32]; 3], from_xyz: impl Fn([f32; 3]) -> [f32; 3]) {
        for ((red, green), blue) in red.iter_mut().zip(green).zip(blue) {
            let xyz = linear_rgb_to_xyz(decode_srgb(*red), decode_srgb(*green), decode_srgb(*blue));
            [*red, *green, *blue] = from_xyz(xyz);
        }
    }
    match space {
        ColorSpace::Lab => vectorized!(convert_rows(
            [red, green, blue],
            #[inline(always)]
            |xyz| xyz_to_lab(xyz, D65_WHITE_POINT)
        )),
        ColorSpace::Luv => vectorized!(convert_rows(
            [red, green, blue],
            #[inline(always)]
            |xyz| xyz_to_luv(xyz, D65_WHITE_POINT)
        )),
    }
}

/// Converts interleaved L\*u\*v\* pixels to sRGB from 0 to 1, in place. Colors outside the sRGB
/// gamut are clipped, and NaN is preserved.
pub(super) fn convert_luv_to_srgb(pixels: &mut [f64]) {
    vectorized!(for pixel in pixels.as_chunks_mut::<3>().0 {
        let [x, y, z] = luv_to_xyz([pixel[0] as f32, pixel[1] as f32, pixel[2] as f32]);
        for (value, row) in pixel.iter_mut().zip(XYZ_TO_RGB) {
            *value = encode_srgb(row[0] * x + row[1] * y + row[2] * z).into();
        }
    });
}

/// Applies the sRGB transfer function to a linear intensity from 0 to 1.
#[inline(always)]
fn encode_srgb(linear: f32) -> f32 {
    let value = linear.clamp(0.0, 1.0);
    let power_law = (1.055 * pow(value, 1.0 / 2.4) - 0.055).min(1.0);
    if value > 0.003_130_8 { power_law } else { value * 12.92 }
}

/// Converts an sRGB value from 0 to 255 to a linear intensity from 0 to 1.
#[inline(always)]
fn decode_srgb(encoded: f32) -> f32 {
    let value = (encoded * (1.0 / MAX_INTENSITY)).clamp(0.0, 1.0);
    let power_law = pow((value + 0.055) * (1.0 / 1.055), 2.4);
    if value > 0.040_45 { power_law } else { value * (1.0 / 12.92) }
}

#[inline(always)]
fn luv_to_xyz([lightness, u, v]: [f32; 3]) -> [f32; 3] {
    let y_cbrt = (lightness + 16.0) / 116.0;
    let y = if lightness > 8.0 { y_cbrt * y_cbrt * y_cbrt } else { lightness * (27.0 / 24389.0) };
    let [white_u, white_v] = compute_chromaticity(D65_WHITE_POINT);
    let scale = 1.0 / (13.0 * lightness.max(1e-6));
    let u_prime = u * scale + white_u;
    let v_prime = (v * scale + white_v).max(1e-6);
    [y * 2.25 * u_prime / v_prime, y, y * (3.0 - 0.75 * u_prime - 5.0 * v_prime) / v_prime]
}

#[inline(always)]
fn linear_rgb_to_xyz(red: f32, green: f32, blue: f32) -> [f32; 3] {
    let [x_row, y_row, z_row] = RGB_TO_XYZ;
    let multiply_row = |row: [f32; 3]| row[0] * red + row[1] * green + row[2] * blue;
    [multiply_row(x_row), multiply_row(y_row), multiply_row(z_row)]
}

/// Returns CIE's function f of a ratio to the white point: the cube root, but linear near 0.
#[inline(always)]
fn apply_cie_nonlinearity(ratio: f32) -> f32 {
    let cube_root = pow(ratio, 1.0 / 3.0);
    if ratio > 216.0 / 24389.0 { cube_root } else { ratio * (841.0 / 108.0) + 4.0 / 29.0 }
}

#[inline(always)]
fn xyz_to_lab([x, y, z]: [f32; 3], white_point: [f32; 3]) -> [f32; 3] {
    let f_x = apply_cie_nonlinearity(x * (1.0 / white_point[0]));
    let f_y = apply_cie_nonlinearity(y);
    let f_z = apply_cie_nonlinearity(z * (1.0 / white_point[2]));
    [116.0 * f_y - 16.0, 500.0 * (f_x - f_y), 200.0 * (f_y - f_z)]
}

#[inline(always)]
fn xyz_to_luv(xyz: [f32; 3], white_point: [f32; 3]) -> [f32; 3] {
    let lightness = 116.0 * apply_cie_nonlinearity(xyz[1]) - 16.0;
    let [u_prime, v_prime] = compute_chromaticity(xyz);
    let [white_u, white_v] = compute_chromaticity(white_point);
    [lightness, 13.0 * lightness * (u_prime - white_u), 13.0 * lightness * (v_prime - white_v)]
}

/// Returns the CIE 1976 chromaticity coordinates (u′, v′).
#[inline(always)]
fn compute_chromaticity([x, y, z]: [f32; 3]) -> [f32; 2] {
    let scale = 1.0 / (x + 15.0 * y + 3.0 * z + 1e-20);
    [4.0 * x * scale, 9.0 * y * scale]
}
