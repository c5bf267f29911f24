//! Hole bridging: conversion of a polygon with holes to a single ring, for formats without holes.

use std::cmp::Reverse;
use std::ops::Range;

use super::Outlines;
use crate::{Result, memory};

/// A vertical connection from the first point of a hole up to a horizontal edge.
struct Bridge {
    /// The index of the first point of the edge.
    edge: usize,
    /// The indices of the hole's points.
    hole: Range<usize>,
}

/// A point in a singly linked ring.
struct RingNode {
    point: [u32; 2],
    next: usize,
}

impl Outlines {
    /// Returns one open ring that covers the same area as `polygon`, in which a zero-width bridge
    /// connects each hole to the boundary directly above it. The contours must not be simplified.
    pub(super) fn bridge_holes(&self, polygon: usize) -> Result<Vec<[u32; 2]>> {
        let points = &self.points;
        let rings = self.ring_indices(polygon);
        let shell = self.point_indices(rings.start);
        if rings.len() == 1 {
            return memory::copy_slice(&points[shell.start..shell.end - 1]);
        }
        let polygon_points = shell.start..self.ring_offsets[rings.end];
        let first_point = polygon_points.start;
        let mut bridges = self.find_bridges(rings)?;

        // Each hole is spliced in directly after the start of its edge, so the rightmost is first.
        bridges.sort_unstable_by_key(|bridge| Reverse(points[bridge.hole.start][0]));
        let mut nodes = memory::with_capacity(polygon_points.len() + 2 * bridges.len())?;
        let successors = points[polygon_points].iter().zip(1..);
        nodes.extend(successors.map(|(&point, next)| RingNode { point, next }));
        for Bridge { edge, hole } in bridges {
            let point = [points[hole.start][0], points[edge][1]];
            let entry_node = nodes.len();
            let exit_node = entry_node + 1;
            let edge_successor = std::mem::replace(&mut nodes[edge - first_point].next, entry_node);
            nodes[hole.end - 1 - first_point].next = exit_node;
            nodes.push(RingNode { point, next: hole.start - first_point });
            nodes.push(RingNode { point, next: edge_successor });
        }

        let mut ring = memory::with_capacity(nodes.len())?;
        let mut node = 0;
        while node != shell.len() - 1 {
            ring.push(nodes[node].point);
            node = nodes[node].next;
        }
        ring.dedup();
        Ok(ring)
    }

    /// Finds the edge above each hole among the `rings` of one polygon, by a top-down line sweep.
    fn find_bridges(&self, rings: Range<usize>) -> Result<Vec<Bridge>> {
        let points = &self.points;
        let shell = self.point_indices(rings.start);
        let edges = rings.clone().flat_map(|ring| {
            let indices = self.point_indices(ring);
            indices.start..indices.end - 1
        });
        // The interior of the polygon is below the edges that point east.
        let mut top_edges = memory::with_capacity(self.ring_offsets[rings.end] - shell.start)?;
        top_edges.extend(edges.filter(|&edge| points[edge][0] < points[edge + 1][0]));
        top_edges.sort_unstable_by_key(|&edge| points[edge][1]);
        let mut top_edges = top_edges.into_iter().peekable();

        let shell_xs = points[shell].iter().map(|&[x, _]| x);
        let (min_x, max_x) = shell_xs.fold((u32::MAX, 0), |(min, max), x| (min.min(x), max.max(x)));
        let get_column = |point_index: usize| (points[point_index][0] - min_x) as usize;
        let mut edge_above_column = memory::allocate_zeroed::<usize>((max_x - min_x) as usize)?;
        // The holes are in raster order of their first point.
        memory::collect((rings.start + 1..rings.end).map(|ring| {
            let hole = self.point_indices(ring);
            let hole_y = points[hole.start][1];
            while let Some(edge) = top_edges.next_if(|&edge| points[edge][1] < hole_y) {
                edge_above_column[get_column(edge)..get_column(edge + 1)].fill(edge);
            }
            Bridge { edge: edge_above_column[get_column(hole.start)], hole }
        }))
    }
}
