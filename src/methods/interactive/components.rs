//! Removal of the connected components of a labeling that contain no seed.

use super::{NO_SEED, ResolutionLevel};
use crate::regions::label_connected_components;
use crate::{Control, Result, memory};

/// A connected component of one label.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Component {
    pub label: u32,
    pub size: usize,
    /// The size of the largest component with the same label.
    pub max_size_of_label: usize,
}

/// Relabels each component that contains no seed, unless `should_keep` accepts it, by growing the
/// neighboring components into it.
pub(crate) fn remove_unseeded_components(
    level: &ResolutionLevel,
    labels: &mut [u32],
    seeds: &[u32],
    should_keep: impl Fn(Component) -> bool,
    control: Control,
) -> Result<()> {
    let component_map =
        label_connected_components(level.grid(), labels, level.connectivity(), control)?;
    let component_ids = component_map.ids();
    // Each component has a flag for whether it is kept. Id 0 is nodata.
    let mut components =
        memory::allocate_filled((Component::default(), false), component_map.count() + 1)?;
    for ((&id, &label), &seed) in component_ids.iter().zip(&*labels).zip(seeds) {
        let (component, is_kept) = &mut components[id as usize];
        component.label = label;
        component.size += 1;
        *is_kept |= seed != NO_SEED;
    }

    let max_label = components.iter().map(|(component, _)| component.label).max().unwrap_or(0);
    let mut max_sizes = memory::allocate_zeroed::<usize>(max_label as usize + 1)?;
    for (component, _) in &components[1..] {
        let max_size = &mut max_sizes[component.label as usize];
        *max_size = component.size.max(*max_size);
    }
    for (component, is_kept) in &mut components {
        component.max_size_of_label = max_sizes[component.label as usize];
        *is_kept |= should_keep(*component);
    }

    let is_removed = |&id: &u32| {
        let (_, is_kept) = components[id as usize];
        id != 0 && !is_kept
    };
    let is_pending = memory::collect(component_ids.iter().map(is_removed))?;
    propagate_labels(level, labels, is_pending)
}

/// Propagates labels into the pending pixels by breadth-first search from the other pixels.
fn propagate_labels(
    level: &ResolutionLevel,
    labels: &mut [u32],
    mut is_pending: Vec<bool>,
) -> Result<()> {
    let mut queue = memory::with_capacity(labels.len())?;
    for pixel in (0..labels.len()).filter(|&pixel| is_pending[pixel]) {
        let mut neighbor_label = None;
        level.for_each_neighbor(pixel, |neighbor, _| {
            if neighbor_label.is_none() && !is_pending[neighbor] {
                neighbor_label = Some(labels[neighbor]);
            }
        });
        if let Some(label) = neighbor_label {
            queue.push((pixel, label));
        }
    }
    for &(pixel, _) in &queue {
        is_pending[pixel] = false;
    }
    let mut queue_head = 0;
    while let Some(&(pixel, label)) = queue.get(queue_head) {
        labels[pixel] = label;
        queue_head += 1;
        level.for_each_neighbor(pixel, |neighbor, _| {
            if is_pending[neighbor] {
                is_pending[neighbor] = false;
                queue.push((neighbor, label));
            }
        });
    }
    Ok(())
}
