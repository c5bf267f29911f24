//! A k-d tree for radius queries, whose nodes store the moments of their points.

use rayon::prelude::*;

use crate::numeric::sort_key::SortKey;
use crate::{Control, Result, memory};

/// The capacity of a leaf. Its points are tested together with SIMD, so large leaves are cheap.
const POINTS_PER_LEAF: usize = 64;

/// The coordinate that pads the last leaf. It is outside every query ball.
const PADDING_COORDINATE: f64 = 1e150;

/// The approximate number of points from which the split axis is chosen.
const SPLIT_SAMPLE_SIZE: usize = 16;

/// Smaller subtrees are built on the calling thread.
const MIN_POINTS_PER_TASK: usize = 4096;

/// One value for each point of a leaf.
pub(super) type LeafColumn = [f64; POINTS_PER_LEAF];

/// A k-d tree with its nodes in preorder.
///
/// A point's *slot* is its index in the tree's order, in which each node is a contiguous range of
/// complete leaves.
#[derive(Debug, Clone)]
pub(super) struct KdTree {
    pub dim_count: usize,
    /// The input index of the point in each slot.
    pub point_indices: Vec<u32>,
    /// `dim_count` columns for each leaf.
    leaf_columns: Vec<LeafColumn>,
    nodes: Vec<KdNode>,
    /// `dim_count` entries for each node.
    axis_statistics: Vec<AxisStatistics>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct KdNode {
    pub first_slot: usize,
    pub point_count: usize,
    /// The sum of the squared distances from the points to their mean.
    pub scatter: f64,
}

/// The bounds and the mean of a node's points along one axis.
#[derive(Debug, Clone, Copy)]
pub(super) struct AxisStatistics {
    min: f64,
    max: f64,
    pub mean: f64,
}

/// A node that intersects the query ball.
pub(super) enum NodeOverlap<'a> {
    /// A node whose points are all inside the ball.
    Contained(&'a KdNode, &'a [AxisStatistics]),
    /// A leaf whose points must be tested individually.
    Partial(&'a KdNode, &'a [LeafColumn]),
}

impl KdNode {
    #[inline(always)]
    fn count_descendants(&self) -> usize {
        2 * self.point_count.div_ceil(POINTS_PER_LEAF) - 2
    }
}

impl KdTree {
    /// Builds the tree of `points`, which has at least one row of `dim_count` coordinates.
    pub(super) fn new(points: &[f64], dim_count: usize, control: Control) -> Result<Self> {
        let point_count = points.len() / dim_count;
        let mut keyed_indices = memory::collect((0..point_count as u32).map(|index| (0, index)))?;
        partition_points(points, dim_count, &mut keyed_indices, control)?;
        let point_indices = memory::collect(keyed_indices.iter().map(|&(_, index)| index))?;

        let leaf_count = point_count.div_ceil(POINTS_PER_LEAF);
        let padding = [PADDING_COORDINATE; POINTS_PER_LEAF];
        let mut leaf_columns = memory::allocate_filled(padding, leaf_count * dim_count)?;
        let leaf_indices = point_indices.par_chunks(POINTS_PER_LEAF);
        leaf_columns.par_chunks_mut(dim_count).zip(leaf_indices).for_each(|(columns, indices)| {
            for (lane, &index) in indices.iter().enumerate() {
                let point = &points[index as usize * dim_count..];
                for (column, &coordinate) in columns.iter_mut().zip(point) {
                    column[lane] = coordinate;
                }
            }
        });

        let nodes = memory::with_capacity(2 * leaf_count)?;
        let axis_statistics = memory::with_capacity(2 * leaf_count * dim_count)?;
        let mut tree = Self { dim_count, point_indices, leaf_columns, nodes, axis_statistics };
        tree.append_subtree(0, point_count);
        Ok(tree)
    }

    pub(super) fn point_count(&self) -> usize {
        self.point_indices.len()
    }

    /// Appends a node and its descendants, and returns the node's index.
    fn append_subtree(&mut self, first_slot: usize, point_count: usize) -> usize {
        let node_index = self.nodes.len();
        if point_count <= POINTS_PER_LEAF {
            self.append_leaf(first_slot, point_count);
            return node_index;
        }
        let dim_count = self.dim_count;
        self.nodes.push(KdNode { first_slot, point_count, scatter: 0.0 });
        let placeholder = AxisStatistics { min: 0.0, max: 0.0, mean: 0.0 };
        self.axis_statistics.resize((node_index + 1) * dim_count, placeholder);

        let left_count = count_left_points(point_count);
        let right_count = point_count - left_count;
        let left_index = self.append_subtree(first_slot, left_count);
        let right_index = self.append_subtree(first_slot + left_count, right_count);

        let right_fraction = right_count as f64 / point_count as f64;
        let mut scatter = self.nodes[left_index].scatter + self.nodes[right_index].scatter;
        for axis in 0..dim_count {
            let left = self.axis_statistics[left_index * dim_count + axis];
            let right = self.axis_statistics[right_index * dim_count + axis];
            let mean_difference = right.mean - left.mean;
            scatter += mean_difference * mean_difference * left_count as f64 * right_fraction;
            self.axis_statistics[node_index * dim_count + axis] = AxisStatistics {
                min: left.min.min(right.min),
                max: left.max.max(right.max),
                mean: left.mean + mean_difference * right_fraction,
            };
        }
        self.nodes[node_index].scatter = scatter;
        node_index
    }

    fn append_leaf(&mut self, first_slot: usize, point_count: usize) {
        let first_column = first_slot / POINTS_PER_LEAF * self.dim_count;
        let mut scatter = 0.0;
        for column in &self.leaf_columns[first_column..][..self.dim_count] {
            // Moments about the first point avoid cancellation.
            let origin = column[0];
            let mut min = origin;
            let mut max = origin;
            let mut sum = 0.0;
            let mut sum_of_squares = 0.0;
            for &value in &column[..point_count] {
                min = min.min(value);
                max = max.max(value);
                sum += value - origin;
                sum_of_squares += (value - origin) * (value - origin);
            }
            scatter += sum_of_squares - sum * sum / point_count as f64;
            let mean = origin + sum / point_count as f64;
            self.axis_statistics.push(AxisStatistics { min, max, mean });
        }
        self.nodes.push(KdNode { first_slot, point_count, scatter });
    }

    /// Returns the columns of the leaf that contains `slot`.
    #[inline(always)]
    fn get_leaf_columns(&self, slot: usize) -> &[LeafColumn] {
        &self.leaf_columns[slot / POINTS_PER_LEAF * self.dim_count..][..self.dim_count]
    }

    pub(super) fn iter_coordinates(&self, slot: usize) -> impl Iterator<Item = f64> {
        self.get_leaf_columns(slot).iter().map(move |column| column[slot % POINTS_PER_LEAF])
    }

    /// Visits the nodes that hold the points whose squared distance from `center` is less than
    /// `squared_radius`. Without `report_contained`, it visits only [`NodeOverlap::Partial`].
    #[inline(always)]
    pub(super) fn query_ball(
        &self,
        center: &[f64],
        squared_radius: f64,
        report_contained: bool,
        mut visit_node: impl FnMut(NodeOverlap),
    ) {
        let dim_count = self.dim_count;
        let mut node_index = 0;
        while let Some(node) = self.nodes.get(node_index) {
            let axes = &self.axis_statistics[node_index * dim_count..][..dim_count];
            // The bounds on the squared distance from `center` to the node's bounding box.
            let mut min_distance = 0.0;
            let mut max_distance = 0.0;
            for (axis, coordinate) in axes.iter().zip(center) {
                let below = axis.min - coordinate;
                let above = coordinate - axis.max;
                // Comparisons are faster than `max`, which must handle NaN.
                let (near, far) = if below > above { (below, above) } else { (above, below) };
                min_distance += if near > 0.0 { near * near } else { 0.0 };
                max_distance += far * far;
            }
            node_index += 1;
            if min_distance >= squared_radius {
                node_index += node.count_descendants();
            } else if report_contained && max_distance < squared_radius {
                visit_node(NodeOverlap::Contained(node, axes));
                node_index += node.count_descendants();
            } else if node.point_count <= POINTS_PER_LEAF {
                visit_node(NodeOverlap::Partial(node, self.get_leaf_columns(node.first_slot)));
            }
        }
    }

    /// Visits the slots of the points whose distance from `center` is less than 1.
    pub(super) fn for_each_in_unit_ball(&self, center: &[f64], mut visit_slot: impl FnMut(usize)) {
        self.query_ball(center, 1.0, true, |overlap| match overlap {
            NodeOverlap::Contained(node, _) => {
                (node.first_slot..node.first_slot + node.point_count).for_each(&mut visit_slot);
            }
            NodeOverlap::Partial(node, columns) => {
                let squared_distances = compute_squared_distances(columns, center);
                // The bitmask is built without branches.
                let mut inside_lanes = 0u64;
                for (lane, &squared_distance) in squared_distances.iter().enumerate() {
                    inside_lanes |= u64::from(squared_distance < 1.0) << lane;
                }
                while inside_lanes != 0 {
                    visit_slot(node.first_slot + inside_lanes.trailing_zeros() as usize);
                    inside_lanes &= inside_lanes - 1;
                }
            }
        });
    }
}

/// Returns the squared distance from `center` to each point of a leaf.
#[inline(always)]
pub(super) fn compute_squared_distances(columns: &[LeafColumn], center: &[f64]) -> LeafColumn {
    let mut squared_distances = [0.0; POINTS_PER_LEAF];
    for (column, coordinate) in columns.iter().zip(center) {
        for (sum, value) in squared_distances.iter_mut().zip(column) {
            *sum += (value - coordinate) * (value - coordinate);
        }
    }
    squared_distances
}

/// Returns the number of points in a node's left child, whose leaves are all full.
fn count_left_points(point_count: usize) -> usize {
    point_count.div_ceil(POINTS_PER_LEAF) / 2 * POINTS_PER_LEAF
}

/// Recursively partitions the points at the median of the axis with the largest range. Each of
/// `keyed_indices` is scratch space for a sort key, and a point's index.
fn partition_points(
    points: &[f64],
    dim_count: usize,
    keyed_indices: &mut [(u32, u32)],
    control: Control,
) -> Result<()> {
    if keyed_indices.len() <= POINTS_PER_LEAF {
        return Ok(());
    }
    control.check_cancellation()?;
    let axis = select_split_axis(points, dim_count, keyed_indices);
    let get_coordinate = |index: u32| points[index as usize * dim_count + axis];

    // Bounding boxes are computed from the exact coordinates, so rounded keys affect only speed.
    let (_, first_index) = keyed_indices[0];
    let origin = get_coordinate(first_index);
    for (key, index) in keyed_indices.iter_mut() {
        *key = ((get_coordinate(*index) - origin) as f32).to_sort_key();
    }
    let left_count = count_left_points(keyed_indices.len());
    keyed_indices.select_nth_unstable_by_key(left_count, |&(key, _)| key);

    let (left, right) = keyed_indices.split_at_mut(left_count);
    let mut partition_left = || partition_points(points, dim_count, left, control);
    let mut partition_right = || partition_points(points, dim_count, right, control);
    if left_count < MIN_POINTS_PER_TASK {
        partition_left()?;
        return partition_right();
    }
    let (left_result, right_result) = rayon::join(partition_left, partition_right);
    left_result.and(right_result)
}

/// Returns the axis along which a sample of the points has the largest range.
fn select_split_axis(points: &[f64], dim_count: usize, keyed_indices: &[(u32, u32)]) -> usize {
    let mut max_range = -1.0;
    let mut best_axis = 0;
    for axis in 0..dim_count {
        let mut min = PADDING_COORDINATE;
        let mut max = -PADDING_COORDINATE;
        for &(_, index) in keyed_indices.iter().step_by(keyed_indices.len() / SPLIT_SAMPLE_SIZE) {
            let coordinate = points[index as usize * dim_count + axis];
            min = min.min(coordinate);
            max = max.max(coordinate);
        }
        if max - min > max_range {
            max_range = max - min;
            best_axis = axis;
        }
    }
    best_axis
}
