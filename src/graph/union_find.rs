//! Union-find (a disjoint-set forest) with path compression.

use crate::{Result, memory};

/// A disjoint-set forest over `0..len`. The caller chooses the root of each union, and stores any
/// per-set data at the roots.
///
/// `parents` may be a borrowed slice, so that threads can work on separate ranges of one forest.
#[derive(Debug, Default)]
pub(crate) struct DisjointSets<Parents = Vec<u32>> {
    pub parents: Parents,
}

impl DisjointSets {
    pub(crate) fn new(len: usize) -> Result<Self> {
        Ok(Self { parents: memory::collect(0..len as u32)? })
    }

    /// Resets the forest to `len` singletons, reusing the allocation.
    pub(crate) fn reset(&mut self, len: usize) -> Result<()> {
        self.parents.clear();
        memory::reserve(&mut self.parents, len)?;
        self.parents.extend(0..len as u32);
        Ok(())
    }

    /// Labels the sets from 0, in order of their first element. Returns the label of each element
    /// and the set count.
    pub(crate) fn into_labels(mut self) -> Result<(Vec<u32>, usize)> {
        let mut labels = memory::allocate_filled(u32::MAX, self.parents.len())?;
        let mut set_count = 0;
        for element in 0..labels.len() {
            let root = self.find(element as u32) as usize;
            // Branch-free: an unlabeled root holds `u32::MAX`, so it gets the next label.
            let label = labels[root].min(set_count);
            set_count += u32::from(label == set_count);
            labels[root] = label;
            labels[element] = label;
        }
        Ok((labels, set_count as usize))
    }
}

impl<Parents: AsMut<[u32]>> DisjointSets<Parents> {
    /// Returns the root of the set that contains `element`.
    #[inline(always)]
    pub(crate) fn find(&mut self, element: u32) -> u32 {
        let parents = self.parents.as_mut();
        // Paths are short, and two unconditional hops cost less than a mispredicted loop.
        let mut root = parents[parents[element as usize] as usize];
        while parents[root as usize] != root {
            let grandparent = parents[parents[root as usize] as usize];
            parents[root as usize] = grandparent;
            root = grandparent;
        }
        parents[element as usize] = root;
        root
    }

    /// Makes `root` the root of the set whose current root is `child`.
    #[inline(always)]
    pub(crate) fn set_parent(&mut self, child: u32, root: u32) {
        self.parents.as_mut()[child as usize] = root;
    }

    /// Merges the sets of two elements under the lower root. Returns whether they were disjoint.
    #[inline(always)]
    pub(crate) fn union(&mut self, first: u32, second: u32) -> bool {
        let first_root = self.find(first);
        let second_root = self.find(second);
        self.set_parent(first_root.max(second_root), first_root.min(second_root));
        first_root != second_root
    }
}
