//! Selection of the most salient segments from all levels of the SWA pyramid.

use std::cmp::Ordering;

use super::Pyramid;
use crate::{Result, memory};

/// A node and its main parent are the same segment if the node has this fraction of its volume.
const SAME_SEGMENT_VOLUME_RATIO: f32 = 0.7;

/// One node of a [`Pyramid`].
///
/// ```
/// # use partita::{Control, ImageView, methods::{SwaOptions, swa}, methods::swa::{Segment, SharpeningOptions}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// # let (_, pyramid) = swa(&image, &SwaOptions::default().with_sigma(0.0), Control::NONE)?;
/// // `pyramid` is built from a 40 by 60 image, dark on the left and bright on the right.
/// let Segment { level, node, .. } = pyramid.salient_segments(1)?[0];
/// let nodes = pyramid.nodes(level, SharpeningOptions::default(), Control::NONE)?;
/// assert_eq!(nodes.iter().filter(|&&assigned| assigned as usize == node).count(), 1200);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Segment {
    /// The level of the node.
    pub level: usize,
    /// The index of the node in its level.
    pub node: usize,
    /// Γ: the boundary weight divided by the internal weight. Lower values are more salient.
    pub saliency: f32,
    /// The pixel count, weighted by membership.
    pub volume: f32,
}

impl Pyramid {
    /// Returns up to `count` nodes with the lowest saliency Γ, in ascending order of Γ.
    ///
    /// A segment that persists for several levels is listed once, at its most salient level. An
    /// entire connected component of valid pixels has no boundary, and is omitted.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{SwaOptions, swa}};
    /// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
    /// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
    /// # let (_, pyramid) = swa(&image, &SwaOptions::default().with_sigma(0.0), Control::NONE)?;
    /// // `pyramid` is built from a 40 by 60 image, dark on the left and bright on the right.
    /// assert!(pyramid.salient_segments(2)?.iter().all(|half| half.volume.round() == 1200.0));
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If allocation fails.
    pub fn salient_segments(&self, count: usize) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        // For each node of the previous level, the most salient occurrence of its segment.
        let mut previous_best: Vec<Segment> = Vec::new();
        for (level, coarse_level) in (1..).zip(&self.levels) {
            let mut current_best = memory::collect((0..coarse_level.seeds.len()).map(|node| {
                let saliency = coarse_level.saliency[node];
                let saliency = if saliency > 0.0 { saliency } else { f32::INFINITY };
                Segment { level, node, saliency, volume: coarse_level.volumes[node] }
            }))?;
            memory::reserve(&mut segments, previous_best.len() + current_best.len())?;
            for (child, segment) in previous_best.into_iter().enumerate() {
                let (parents, _) = coarse_level.interpolation.row(child);
                let main_parent = parents[0] as usize;
                if segment.volume < SAME_SEGMENT_VOLUME_RATIO * coarse_level.volumes[main_parent] {
                    segments.push(segment);
                } else if segment.saliency < current_best[main_parent].saliency {
                    current_best[main_parent] = segment;
                }
            }
            previous_best = current_best;
        }
        segments.append(&mut previous_best);
        segments.retain(|segment| segment.saliency.is_finite());
        if count < segments.len() {
            segments.select_nth_unstable_by(count, compare_segments);
            segments.truncate(count);
        }
        segments.sort_unstable_by(compare_segments);
        Ok(segments)
    }
}

/// Orders by ascending Γ, then by descending level, then by ascending node index.
fn compare_segments(first: &Segment, second: &Segment) -> Ordering {
    let by_saliency = first.saliency.total_cmp(&second.saliency);
    by_saliency.then(second.level.cmp(&first.level)).then(first.node.cmp(&second.node))
}
