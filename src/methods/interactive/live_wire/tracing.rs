//! The editing state of a live-wire: its contour, its anchors and the path cooling counters.

use super::geometry::Pixel;
use crate::error::require;
use crate::{Error, Result};

/// The editing state of a [`LiveWire`](super::LiveWire), which can be saved and restored.
///
/// ```
/// # use partita::{Control, ImageView, methods::{LiveWire, Tracing, WireCost, LiveWireOptions}};
/// # let options = LiveWireOptions::default().with_cost(WireCost::Given);
/// # let costs = ImageView::interleaved(&[1u8; 9], &[3, 3], 1)?;
/// # let mut wire = LiveWire::new(&costs, &options, Control::NONE)?;
/// # for point in [[0, 0], [0, 2], [2, 2]] { wire.anchor(point, Control::NONE)?; }
/// // `wire` has anchors at [0, 0], [0, 2] and [2, 2], on 3 by 3 pixels that each cost 1.
/// let Tracing { outline, anchors, .. } = wire.tracing();
/// assert_eq!(outline[anchors[1]], [0, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Tracing {
    /// The committed contour, as `[row, column]` positions.
    pub outline: Vec<Pixel>,
    /// The indices of the anchors in `outline`.
    pub anchors: Vec<usize>,
    /// The live path, with the number of cursor moves for which each pixel has stayed on it.
    pub wire: Vec<(Pixel, usize)>,
}

impl Tracing {
    /// Checks that the contour is an 8-connected path of valid pixels with an anchor at each end.
    pub(super) fn validate(&self, is_valid_pixel: impl Fn(Pixel) -> bool) -> Result<()> {
        let Self { outline, anchors, .. } = self;
        if let Some([row, column]) = outline.iter().find(|&&pixel| !is_valid_pixel(pixel)) {
            let actual = format_args!("a path through ({row}, {column})");
            return Err(Error::invalid_argument(
                "tracing",
                actual,
                "a path of valid pixels in this image",
            ));
        }
        let is_adjacent =
            |[pixel, next]: &[Pixel; 2]| (0..2).all(|axis| pixel[axis].abs_diff(next[axis]) <= 1);
        if let Some(index) = outline.array_windows().position(|pair| !is_adjacent(pair)) {
            let actual = format_args!("a gap after index {index}");
            return Err(Error::invalid_argument("tracing", actual, "an 8-connected path"));
        }
        let starts_at_anchor = anchors.first().is_none_or(|&first| first == 0);
        let ends_at_anchor = anchors.last().copied() == outline.len().checked_sub(1);
        require(
            anchors.is_sorted() && starts_at_anchor && ends_at_anchor,
            "tracing",
            format_args!("anchors {anchors:?} on {} pixels", outline.len()),
            "a path with ascending anchors, one of them at each end",
        )
    }

    /// Appends `path` to the contour and anchors its end. `path` starts at the last anchor, if
    /// there is one. Returns whether the contour changed.
    pub(super) fn append_path(&mut self, path: &[Pixel]) -> bool {
        let new_pixels = if self.outline.is_empty() { path } else { &path[1..] };
        if new_pixels.is_empty() {
            return false;
        }
        self.outline.extend(new_pixels);
        self.anchors.push(self.outline.len() - 1);
        self.wire.clear();
        true
    }

    /// Removes the last anchor and the path to it, and returns whether there was one.
    pub(super) fn pop_anchor(&mut self) -> bool {
        let had_anchor = self.anchors.pop().is_some();
        self.outline.truncate(self.anchors.last().map_or(0, |last| last + 1));
        self.wire.clear();
        had_anchor
    }

    /// Replaces the live path by `path`, counting one more cursor move for their common prefix.
    /// Returns the length of the prefix that has been unchanged for `min_move_count` moves.
    pub(super) fn update_cooling(&mut self, path: &[Pixel], min_move_count: usize) -> usize {
        let pixel_pairs = self.wire.iter().zip(path);
        let common_len =
            pixel_pairs.take_while(|&((previous, _), pixel)| previous == pixel).count();
        self.wire.truncate(common_len);
        for (_, move_count) in &mut self.wire {
            *move_count = move_count.saturating_add(1);
        }
        self.wire.extend(path[common_len..].iter().map(|&pixel| (pixel, 0)));
        self.wire.partition_point(|&(_, move_count)| move_count >= min_move_count)
    }
}
