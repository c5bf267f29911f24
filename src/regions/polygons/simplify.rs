//! Topology-preserving Douglas-Peucker simplification, applied once to each shared boundary.
//!
//! A chord replaces a polyline only if no other corner lies on the chord or between the two. It
//! then crosses no other boundary and no other such chord, so arcs can be simplified in any order.
//! The remaining conflict is between chords with the same endpoints, of which only the first is
//! accepted.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::corners::{CornerGraph, Direction};
use crate::{Control, Error, Result, memory};

/// The first and the last index of a section of [`BoundaryArcs::arc_corners`].
type Polyline = [usize; 2];

const ARCS_PER_TASK: usize = 256;

/// Returns, for each corner of `graph`, whether the simplified boundaries keep it.
pub(super) fn select_corners(
    graph: &CornerGraph,
    tolerance: f64,
    control: Control,
) -> Result<Vec<bool>> {
    let arcs = BoundaryArcs::new(graph, tolerance, control)?;
    let counter = control.create_counter(arcs.polylines.len());
    let batches = arcs.polylines.par_chunks(ARCS_PER_TASK).map(|polylines| {
        counter.add(polylines.len())?;
        arcs.split_into_chords(polylines, control)
    });
    let mut pending_batches = batches.collect::<Result<Vec<_>>>()?;

    let mut is_kept = memory::allocate_zeroed(graph.points.len())?;
    let mut accepted_chords = FxHashSet::default();
    while let Some(chords) = pending_batches.pop() {
        control.check_cancellation()?;
        let bytes = 8 * (accepted_chords.len() + chords.len());
        accepted_chords.try_reserve(chords.len()).map_err(|_| Error::OutOfMemory { bytes })?;
        for chord @ [first, last] in chords {
            let [start, end] = chord.map(|index| arcs.arc_corners[index]);
            is_kept[start as usize] = true;
            is_kept[end as usize] = true;
            let is_original_edge = last - first == 1;
            if is_original_edge {
                continue;
            }
            let endpoints = [start.min(end), start.max(end)];
            let is_duplicate = arcs.has_edge(start, end) || !accepted_chords.insert(endpoints);
            if is_duplicate {
                let (split, _) = arcs.find_farthest_corner(chord);
                let halves = [[first, split], [split, last]];
                pending_batches.push(arcs.split_into_chords(&halves, control)?);
            }
        }
    }
    Ok(is_kept)
}

/// The boundaries, split into arcs at the fixed corners: junctions and corners on the image border.
struct BoundaryArcs<'a> {
    graph: &'a CornerGraph,
    tolerance: f64,
    /// The concatenated corners of all arcs.
    arc_corners: Vec<u32>,
    /// The extent of each arc.
    polylines: Vec<Polyline>,
    /// The index in `arc_corners` of each corner that is not an endpoint of an arc.
    index_of_corner: Vec<usize>,
}

impl<'a> BoundaryArcs<'a> {
    fn new(graph: &'a CornerGraph, tolerance: f64, control: Control) -> Result<Self> {
        let corner_count = graph.points.len() as u32;
        let mut unvisited_masks =
            memory::collect((0..corner_count).map(|corner| graph.get_edge_mask(corner)))?;
        let is_fixed = memory::collect(unvisited_masks.iter().zip(&graph.points).map(
            |(edge_mask, point)| {
                let is_junction = edge_mask.count_ones() > 2;
                let is_on_border =
                    |axis: usize| point[axis] == 0 || point[axis] == graph.image_size[axis];
                is_junction || (0..2).any(is_on_border)
            },
        ))?;
        let degree_sum: usize = unvisited_masks.iter().map(|mask| mask.count_ones() as usize).sum();
        let mut arc_corners = memory::with_capacity(degree_sum)?;
        let mut polylines = Vec::new();
        let mut index_of_corner = memory::allocate_zeroed(corner_count as usize)?;
        // The edges that remain after the arcs from all fixed corners form closed loops.
        let fixed_corners = (0..corner_count).filter(|&corner| is_fixed[corner as usize]);
        for first_corner in fixed_corners.chain(0..corner_count) {
            while unvisited_masks[first_corner as usize] != 0 {
                control.check_cancellation()?;
                let first_index = arc_corners.len();
                let mut corner = first_corner;
                arc_corners.push(first_corner);
                loop {
                    let direction = unvisited_masks[corner as usize].trailing_zeros() as Direction;
                    let opposite_direction = direction ^ 2;
                    unvisited_masks[corner as usize] &= !(1 << direction);
                    corner = graph.get_neighbor(corner, direction);
                    unvisited_masks[corner as usize] &= !(1 << opposite_direction);
                    arc_corners.push(corner);
                    if corner == first_corner || is_fixed[corner as usize] {
                        break;
                    }
                    index_of_corner[corner as usize] = arc_corners.len() - 1;
                }
                memory::reserve(&mut polylines, 1)?;
                polylines.push([first_index, arc_corners.len() - 1]);
            }
        }
        Ok(Self { graph, tolerance, arc_corners, polylines, index_of_corner })
    }

    /// Splits `polylines` at their farthest corners until each can be replaced by its chord.
    fn split_into_chords(&self, polylines: &[Polyline], control: Control) -> Result<Vec<Polyline>> {
        let mut stack = polylines.to_vec();
        let mut chords = Vec::new();
        let mut crossings = Vec::new();
        while let Some(polyline @ [first, last]) = stack.pop() {
            if last - first > 1 {
                control.check_cancellation()?;
                let (split, distance) = self.find_farthest_corner(polyline);
                let is_loop = self.arc_corners[first] == self.arc_corners[last];
                if is_loop
                    || distance > self.tolerance
                    || !self.preserves_topology(polyline, &mut crossings)?
                {
                    memory::reserve(&mut stack, 2)?;
                    stack.extend([[first, split], [split, last]]);
                    continue;
                }
            }
            memory::reserve(&mut chords, 1)?;
            chords.push(polyline);
        }
        Ok(chords)
    }

    fn get_point(&self, index: usize) -> [f64; 2] {
        self.graph.points[self.arc_corners[index] as usize].map(f64::from)
    }

    /// Returns the index of the corner that is farthest from the chord, and its distance.
    fn find_farthest_corner(&self, [first, last]: Polyline) -> (usize, f64) {
        let [x0, y0] = self.get_point(first);
        let [x1, y1] = self.get_point(last);
        let [dx, dy] = [x1 - x0, y1 - y0];
        let squared_length = dx * dx + dy * dy;
        let mut farthest_index = first + 1;
        // A score is a squared distance, multiplied by `squared_length` unless that is 0.
        let mut max_score = -1.0;
        for index in first + 1..last {
            let [x, y] = self.get_point(index);
            let [x, y] = [x - x0, y - y0];
            let dot_product = x * dx + y * dy;
            let cross_product = x * dy - y * dx;
            let overshoot = (-dot_product).max(dot_product - squared_length).max(0.0);
            let score = if squared_length == 0.0 {
                x * x + y * y
            } else {
                cross_product * cross_product + overshoot * overshoot
            };
            // Ties are broken toward the middle, or a long staircase would take quadratic time.
            if score > max_score || (score == max_score && 2 * index <= first + last) {
                farthest_index = index;
                max_score = score;
            }
        }
        (farthest_index, (max_score / squared_length.max(1.0)).sqrt())
    }

    /// Returns whether no other corner lies on the chord, or between the chord and the polyline.
    ///
    /// `crossings` is scratch space.
    fn preserves_topology(
        &self,
        [first, last]: Polyline,
        crossings: &mut Vec<(u32, f64)>,
    ) -> Result<bool> {
        // The (y, x) at which the closed curve crosses a scanline just below each grid line. By the
        // even-odd rule, consecutive pairs delimit its interior.
        crossings.clear();
        let segments = (first..last).map(|index| (index, index + 1)).chain([(first, last)]);
        for (start, end) in segments {
            let [x0, y0] = self.get_point(start);
            let [x1, y1] = self.get_point(end);
            let lines = y0.min(y1) as u32..y0.max(y1) as u32;
            memory::reserve(crossings, lines.len())?;
            crossings.extend(lines.map(|y| (y, x0 + (x1 - x0) * (f64::from(y) - y0) / (y1 - y0))));
        }
        crossings.sort_unstable_by_key(|&(y, x)| (y, x.to_bits()));

        let is_on_polyline = |corner: usize| {
            (first + 1..last).contains(&self.index_of_corner[corner])
                || [self.arc_corners[first], self.arc_corners[last]].contains(&(corner as u32))
        };
        let [x0, y0] = self.get_point(first);
        let [x1, y1] = self.get_point(last);
        let horizontal_chord = (y0 == y1).then_some((y0 as u32, x0.min(x1), x0.max(x1)));
        let (crossing_pairs, _) = crossings.as_chunks::<2>();
        let interior_spans =
            crossing_pairs.iter().map(|&[(y, min_x), (_, max_x)]| (y, min_x, max_x));
        let mut spans = interior_spans.chain(horizontal_chord);
        Ok(spans.all(|(y, min_x, max_x)| self.find_corners(y, min_x, max_x).all(is_on_polyline)))
    }

    /// Returns the corners on grid line `y` from `min_x` to `max_x`, inclusive.
    fn find_corners(&self, y: u32, min_x: f64, max_x: f64) -> Range<usize> {
        let [start, end] = [y, y + 1].map(|line| self.graph.line_starts[line as usize] as usize);
        let points = &self.graph.points[start..end];
        let offset = points.partition_point(|point| f64::from(point[0]) < min_x);
        let count =
            points[offset..].iter().take_while(|point| f64::from(point[0]) <= max_x).count();
        start + offset..start + offset + count
    }

    /// Returns whether an edge of the graph already connects the corners `start` and `end`.
    fn has_edge(&self, start: u32, end: u32) -> bool {
        let edge_mask = self.graph.get_edge_mask(start);
        (0..4).any(|direction| {
            edge_mask >> direction & 1 == 1 && self.graph.get_neighbor(start, direction) == end
        })
    }
}
