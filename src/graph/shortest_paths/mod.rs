//! Resumable Dijkstra's algorithm, on any graph that can enumerate the outgoing arcs of a node.

mod bucket_queue;
mod cost_matrix;
mod geodesic;
mod raster;

use std::hint::select_unpredictable;

pub(crate) use bucket_queue::estimate_bucket_width;
use bucket_queue::{BucketQueue, DistanceKey, QueueEntry};
pub use cost_matrix::{CostMatrix, ShortestPaths, shortest_paths};
pub(crate) use geodesic::compute_geodesic_distances;
pub(crate) use raster::{RasterCosts, RasterGraph};

use crate::{Control, Result, memory};

/// The maximum number of nodes that are scanned together.
const NODES_PER_BATCH: usize = 64;
/// The number of candidate relaxations that are buffered before they are applied.
const CANDIDATE_BUFFER_LEN: usize = 4 * NODES_PER_BATCH;
/// Once more than one node in this many has been scanned, resetting all nodes is faster than
/// resetting the scanned ones.
const SPARSE_RESET_DIVISOR: usize = 16;
/// The number of node scans between progress reports.
const SCANS_PER_REPORT: usize = 1 << 12;

/// A directed graph, which may compute its arc costs lazily.
pub(crate) trait OutgoingArcs {
    /// Calls `visit` with the head and the cost of each outgoing arc of `node`. Costs are
    /// non-negative, and an infinite cost means that there is no arc.
    fn for_each_arc(&mut self, node: u32, visit: impl FnMut(u32, f64)) -> Result<()>;
}

/// A graph that can relax the outgoing arcs of a batch of nodes.
pub(crate) trait BatchScan {
    fn scan_batch(&mut self, batch: &[QueueEntry], forest: &mut PathForest) -> Result<()>;
}

impl<Graph: OutgoingArcs> BatchScan for Graph {
    /// Buffers the candidates before it applies any, so that no branch depends on a distance load.
    #[inline(always)]
    fn scan_batch(&mut self, batch: &[QueueEntry], forest: &mut PathForest) -> Result<()> {
        let mut buffer = std::mem::take(&mut forest.candidate_buffer);
        let candidates = &mut buffer[..CANDIDATE_BUFFER_LEN];
        let mut candidate_count = 0;
        let mut flush_result = Ok(());
        let scan_result = batch.iter().try_for_each(|&QueueEntry { key: tail_key, node: tail }| {
            let tail_distance = tail_key.to_distance();
            self.for_each_arc(
                tail,
                #[inline(always)]
                |head, cost| {
                    let key = DistanceKey::from_distance(tail_distance + cost);
                    // Branch-free append. The remainder removes the bounds check.
                    candidates[candidate_count % CANDIDATE_BUFFER_LEN] =
                        (QueueEntry { key, node: head }, tail);
                    candidate_count +=
                        usize::from(key.is_shorter_than(forest.distance_keys[head as usize]));
                    if candidate_count == CANDIDATE_BUFFER_LEN {
                        candidate_count = 0;
                        if let Err(error) = forest.relax_arcs(candidates) {
                            flush_result = Err(error);
                        }
                    }
                },
            )
        });
        let final_flush_result = forest.relax_arcs(&candidates[..candidate_count]);
        forest.candidate_buffer = buffer;
        scan_result.and(flush_result).and(final_flush_result)
    }
}

/// The tentative shortest-path forest, and the queue of nodes to scan.
pub(crate) struct PathForest {
    distance_keys: Vec<DistanceKey>,
    /// A source is its own parent. One extra last element receives the writes of failed
    /// relaxations, so that a relaxation never reads a parent.
    parents: Vec<u32>,
    queue: BucketQueue,
    /// Storage for arcs that may improve a distance: the entry for the head, and the tail.
    candidate_buffer: Vec<(QueueEntry, u32)>,
}

impl PathForest {
    /// Records the path to `entry.node` through `tail` if it is the shortest so far.
    #[inline(always)]
    fn relax_arc(&mut self, entry: QueueEntry, tail: u32) -> Result<()> {
        let head = entry.node as usize;
        let discard_index = self.distance_keys.len();
        let current_key = &mut self.distance_keys[head];
        let is_shorter = entry.key.is_shorter_than(*current_key);
        self.queue.push_if(is_shorter, entry)?;
        *current_key = select_unpredictable(is_shorter, entry.key, *current_key);
        self.parents[select_unpredictable(is_shorter, head, discard_index)] = tail;
        Ok(())
    }

    #[inline(never)]
    fn relax_arcs(&mut self, candidates: &[(QueueEntry, u32)]) -> Result<()> {
        candidates.iter().try_for_each(|&(entry, tail)| self.relax_arc(entry, tail))
    }
}

/// A shortest-path search that can stop early and resume.
///
/// Its arrays start as untouched zero pages and only visited nodes are reset, so its cost is
/// proportional to the searched area and not to the size of the graph.
pub(crate) struct Dijkstra {
    forest: PathForest,
    total_scans: usize,
    /// The scanned nodes, recorded only up to the limit that [`SPARSE_RESET_DIVISOR`] sets.
    scanned_nodes: Vec<u32>,
}

impl Dijkstra {
    /// Creates a search. Distances are exact for any `bucket_width`, which affects only the speed.
    pub(crate) fn new(node_count: usize, bucket_width: f64) -> Result<Self> {
        let forest = PathForest {
            distance_keys: memory::allocate_zeroed(node_count)?,
            parents: memory::allocate_zeroed(node_count + 1)?,
            queue: BucketQueue::new(bucket_width),
            candidate_buffer: memory::allocate_zeroed(CANDIDATE_BUFFER_LEN)?,
        };
        let scanned_nodes = memory::with_capacity(node_count / SPARSE_RESET_DIVISOR)?;
        Ok(Self { forest, total_scans: 0, scanned_nodes })
    }

    /// Discards the current search and starts a multi-source search from `sources`.
    pub(crate) fn restart(&mut self, sources: impl IntoIterator<Item = u32>) -> Result<()> {
        let PathForest { distance_keys, queue, .. } = &mut self.forest;
        if self.total_scans > self.scanned_nodes.len() {
            distance_keys.fill(DistanceKey::UNREACHED);
        }
        self.total_scans = 0;
        let mut reset_node = |node: u32| distance_keys[node as usize] = DistanceKey::UNREACHED;
        self.scanned_nodes.drain(..).for_each(&mut reset_node);
        queue.clear(reset_node);
        sources.into_iter().try_for_each(|node| {
            let entry = QueueEntry { key: DistanceKey::from_distance(0.0), node };
            self.forest.relax_arcs(&[(entry, node)])
        })
    }

    /// Searches until `should_stop` returns true or all reachable nodes are settled. The search can
    /// resume after cancellation, but must be restarted after any other error.
    pub(crate) fn run(
        &mut self,
        graph: &mut impl BatchScan,
        control: Control,
        mut should_stop: impl FnMut(&Self) -> bool,
    ) -> Result<()> {
        let mut batch = [QueueEntry::default(); NODES_PER_BATCH];
        let mut next_report = 0;
        let node_count = self.forest.distance_keys.len();
        while !should_stop(self) {
            if self.total_scans >= next_report {
                control.report_progress(self.total_scans.min(node_count), node_count)?;
                next_report = self.total_scans + SCANS_PER_REPORT;
            }
            let PathForest { distance_keys, queue, .. } = &mut self.forest;
            let batch_len = queue.pop_batch(&mut batch, distance_keys);
            if batch_len == 0 {
                if queue.advance_bucket() {
                    continue;
                }
                break;
            }
            self.total_scans += batch_len;
            if self.total_scans <= node_count / SPARSE_RESET_DIVISOR {
                self.scanned_nodes.extend(batch[..batch_len].iter().map(|entry| entry.node));
            }
            graph.scan_batch(&batch[..batch_len], &mut self.forest)?;
        }
        Ok(())
    }

    /// Returns the number of node scans since the last restart.
    pub(crate) fn scan_count(&self) -> usize {
        self.total_scans
    }

    /// Returns whether every node within `distance` of the sources is settled.
    pub(crate) fn is_settled_up_to(&self, distance: f64) -> bool {
        self.forest.queue.is_drained_up_to(distance)
    }

    /// Returns whether the distance of `node` is final.
    pub(crate) fn is_settled(&self, node: u32) -> bool {
        self.is_settled_up_to(self.distance(node))
    }

    /// Returns the tentative distance of `node`, or infinity if it has not been reached.
    pub(crate) fn distance(&self, node: u32) -> f64 {
        self.forest.distance_keys[node as usize].to_distance()
    }

    /// Returns the tentative path from `node`, which must have been reached, back to its source.
    pub(crate) fn trace_path(&self, node: u32) -> impl Iterator<Item = u32> {
        let get_parent = |&node: &u32| {
            let parent = self.forest.parents[node as usize];
            (parent != node).then_some(parent)
        };
        std::iter::successors(Some(node), get_parent)
    }
}
