//! Boundary detection by a network, with test-time augmentation over scales and flips.

use super::Network;
use crate::features::Alignment;
use crate::image::Planes;
use crate::{Control, Result};

/// The scale of each augmented image, and whether it is flipped horizontally. Their errors differ,
/// so they partly cancel in the mean.
const AUGMENTATIONS: [(f64, bool); 3] = [(0.6, true), (1.0, false), (1.5, true)];

#[cfg(feature = "trained")]
pub(super) fn load_built_in_network() -> Result<Network> {
    Network::from_safetensors(include_bytes!("../../models/boundaries.safetensors"))
}

#[cfg(not(feature = "trained"))]
pub(super) fn load_built_in_network() -> Result<Network> {
    let expected = "another detector in a build without the `trained` feature";
    Err(crate::Error::invalid_argument("detector", "trained", expected))
}

/// Returns the mean boundary strength on a grid of shape `dims`. Every augmented image is
/// resampled from the full-resolution `planes`.
pub(super) fn detect_boundaries(
    network: &Network,
    planes: &Planes,
    dims: [usize; 3],
    control: Control,
) -> Result<Planes> {
    let grid = planes.create_resized_grid(dims, Alignment::default())?;
    let mut mean_strength = Planes::from_rows(&grid, 1, Control::NONE, |_, _| ())?;
    for (index, (scale, is_flipped)) in AUGMENTATIONS.into_iter().enumerate() {
        let control = control.for_step(index, AUGMENTATIONS.len());
        let input_alignment = Alignment { is_corner_sampled: false, is_flipped };
        let input_dims = [1, dims[1], dims[2]]
            .map(|len| if len > 1 { (len as f64 * scale).round() as usize } else { 1 });
        let input_grid = planes.create_resized_grid(input_dims, input_alignment)?;
        let input = planes.resample(&input_grid, input_alignment, control.for_stage(0.0, 0.1))?;
        let strength = network.predict_boundaries(input, control.for_stage(0.1, 0.9))?;
        let output_alignment = Alignment { is_corner_sampled: true, is_flipped };
        let strength = strength.resample(&grid, output_alignment, control.for_stage(0.9, 1.0))?;
        for (mean, value) in mean_strength.bands[0].iter_mut().zip(&strength.bands[0]) {
            *mean = (*mean + value / AUGMENTATIONS.len() as f32).min(1.0);
        }
    }
    Ok(mean_strength)
}
