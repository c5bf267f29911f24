//! The options of the live-wire.

/// The cost function: the cost per unit length of a link between 8-connected pixels.
///
/// ```
/// # use partita::{Control, ImageView, methods::{LiveWire, WireCost, LiveWireOptions}};
/// let costs = ImageView::interleaved(&[2u8, 4, 6], &[1, 3], 1)?;
/// let options = LiveWireOptions::default().with_cost(WireCost::Given);
/// let mut wire = LiveWire::new(&costs, &options, Control::NONE)?;
/// wire.anchor([0, 0], Control::NONE)?;
/// assert_eq!(wire.cost_to([0, 2], Control::NONE)?, 3.0 + 5.0);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum WireCost {
    /// Mortensen and Barrett's sum of Laplacian zero-crossing, gradient magnitude and gradient
    /// direction terms.
    #[default]
    Scissors,
    /// The maximum derivative perpendicular to any link, minus that perpendicular to this link.
    Filter,
    /// The mean of the link's two pixels. The image is one band of costs, which are not rescaled.
    Given,
}

/// The options of a [`LiveWire`](super::LiveWire).
///
/// ```
/// # use partita::{Control, ImageView, methods::{LiveWire, LiveWireOptions}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let options = LiveWireOptions::default().with_snap(6.0);
/// let mut wire = LiveWire::new(&image, &options, Control::NONE)?;
/// assert!(matches!(wire.anchor([9, 26], Control::NONE)?, [_, 29 | 30]));
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Default, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct LiveWireOptions {
    /// The cost function.
    pub cost: WireCost,
    /// The standard deviation of the Gaussian filter, in pixels. `None` means 1 for
    /// [`WireCost::Scissors`], and otherwise 0.
    pub sigma: Option<f32>,
    /// The cursor snap radius, in pixels of the finest axis. Each point moves to the strongest
    /// edge within it.
    pub snap: f32,
    /// Path cooling: a prefix of the live path that is unchanged for this many cursor moves is
    /// anchored. 0 disables it.
    pub cooling: usize,
    /// Whether [`WireCost::Scissors`] is trained on the most recent contour pixels at each anchor.
    pub training: bool,
}
