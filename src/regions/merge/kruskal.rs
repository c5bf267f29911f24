//! Merging along a fixed sequence of edges, as in Kruskal's algorithm.

use std::hint::select_unpredictable;

use crate::graph::DisjointSets;
use crate::{Control, Result};

const EDGES_PER_PROGRESS_REPORT: usize = 1 << 16;

/// A linkage criterion for [`merge_in_order`], which depends on one attribute of each set.
pub(crate) trait KruskalLinkage {
    type Attribute: Copy;

    fn should_merge(&self, first: Self::Attribute, second: Self::Attribute) -> bool;

    /// Returns the attribute of the union. It is also called for pairs that do not merge.
    fn merge_attributes(first: Self::Attribute, second: Self::Attribute) -> Self::Attribute;
}

/// Never merges two sets that both contain a seed. The attribute is whether a set contains one.
pub(crate) struct SeededLinkage;

impl KruskalLinkage for SeededLinkage {
    type Attribute = bool;

    fn should_merge(&self, first: bool, second: bool) -> bool {
        !(first & second)
    }

    fn merge_attributes(first: bool, second: bool) -> bool {
        first | second
    }
}

/// Merges two sets if either has fewer pixels than this. The attribute is a set's pixel count.
pub(crate) struct MinSizeLinkage(pub usize);

impl KruskalLinkage for MinSizeLinkage {
    type Attribute = u32;

    fn should_merge(&self, first: u32, second: u32) -> bool {
        (first.min(second) as usize) < self.0
    }

    fn merge_attributes(first: u32, second: u32) -> u32 {
        first + second
    }
}

/// Visits `edges` in order, and merges the sets of their two endpoints if `linkage` accepts them.
///
/// `attributes` holds the attribute of each set at the index of its root, and is kept up to date.
pub(crate) fn merge_in_order<Edge, Linkage: KruskalLinkage>(
    sets: &mut DisjointSets,
    attributes: &mut [Linkage::Attribute],
    edges: &[Edge],
    get_endpoints: impl Fn(&Edge) -> [u32; 2],
    linkage: Linkage,
    control: Control,
) -> Result<()> {
    for (chunk_index, chunk) in edges.chunks(EDGES_PER_PROGRESS_REPORT).enumerate() {
        control.report_progress(chunk_index * EDGES_PER_PROGRESS_REPORT, edges.len())?;
        for edge in chunk {
            let [first, second] = get_endpoints(edge);
            let first_root = sets.find(first);
            let second_root = sets.find(second);
            let min_root = first_root.min(second_root);
            let max_root = first_root.max(second_root);
            let kept = attributes[min_root as usize];
            let absorbed = attributes[max_root as usize];
            // The union is branch-free: attaching a root to itself changes nothing.
            let should_merge = (min_root != max_root) & linkage.should_merge(kept, absorbed);
            sets.set_parent(max_root, select_unpredictable(should_merge, min_root, max_root));
            let merged = Linkage::merge_attributes(kept, absorbed);
            attributes[min_root as usize] = select_unpredictable(should_merge, merged, kept);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merge_path<L: KruskalLinkage>(mut attributes: [L::Attribute; 4], linkage: L) -> Vec<u32> {
        let mut sets = DisjointSets::new(4).unwrap();
        let edges = [[1, 2], [1, 2], [2, 3], [0, 1]];
        merge_in_order(&mut sets, &mut attributes, &edges, |&edge| edge, linkage, Control::NONE)
            .unwrap();
        sets.into_labels().unwrap().0
    }

    #[test]
    fn seeds_stay_separate() {
        assert_eq!(merge_path([true, false, false, true], SeededLinkage), [0, 1, 1, 1]);
    }

    #[test]
    fn small_sets_merge() {
        assert_eq!(merge_path([5, 1, 1, 5], MinSizeLinkage(3)), [0, 1, 1, 1]);
    }
}
