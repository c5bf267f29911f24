//! Connected-component labeling with a threshold on the distance between neighboring pixels.

use crate::error::require_non_negative;
use crate::image::PreparedImage;
use crate::numeric::simd::vectorized;
use crate::regions::{MAX_RUN_LEN, label_components_by};
use crate::{Connectivity, Control, DataRange, ImageView, Labels, Result};

/// Labels the components in which neighboring pixels differ by at most `threshold`.
///
/// The difference is the Euclidean distance, for values from 0 to 255. With a `threshold` of 0 the
/// raw samples are compared, so this also splits a label image of any integer type into its
/// connected components.
///
/// ```
/// # use partita::{Connectivity, Control, ImageView, methods::connected_components};
/// let image = ImageView::interleaved(&[10u8, 12, 90, 10], &[1, 4], 1)?;
/// let labels = connected_components(&image, 5.0, Connectivity::Face, Control::NONE)?;
/// assert_eq!(labels.ids(), [1, 1, 2, 3]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `threshold` is negative or not finite, an allocation fails or the call is canceled.
pub fn connected_components(
    image: &ImageView,
    threshold: f32,
    connectivity: Connectivity,
    control: Control,
) -> Result<Labels> {
    require_non_negative("threshold", threshold)?;
    if threshold == 0.0 {
        let source = PreparedImage::new(&image.clone().with_range(DataRange::Unscaled)?, control)?;
        return label_components_by(
            source.grid(),
            connectivity,
            control,
            |run, neighbors, connected| {
                source.compare_pixels(run, neighbors, connected);
            },
        );
    }
    let planes = PreparedImage::new(image, control)?.planes(control.for_stage(0.0, 0.2))?;
    label_components_by(
        planes.grid(),
        connectivity,
        control.for_stage(0.2, 1.0),
        |run, neighbors, connected| {
            let mut squared_distances = [0.0; MAX_RUN_LEN];
            planes.compute_squared_distances(
                run,
                neighbors,
                &mut squared_distances[..connected.len()],
            );
            vectorized!(for (is_connected, squared_distance) in
                connected.iter_mut().zip(&squared_distances)
            {
                *is_connected = squared_distance.sqrt() <= threshold;
            })
        },
    )
}
