//! The size of a maximum bipartite matching between two sets of pixels, by multi-source BFS with
//! tree grafting (Azad, Buluç and Pothen, IPDPS 2015).
//!
//! Edges are implicit and never stored, so it also scales to the surfaces in a volume.

use super::ball::Ball;
use super::bitmap::{Bitmap, RankedBitmap, iter_word_ones};
use crate::{Control, Result, memory};

const NO_VERTEX: u32 = u32::MAX;

/// Returns the size of a maximum matching in which matched pixels are within `ball` of each other.
///
/// Each phase grows an alternating BFS tree from every unmatched pixel of the smaller set, and
/// augments along the first path that each tree finds to an unmatched pixel. Trees that found none
/// are kept, and the vertices of the other trees are grafted onto them.
pub(super) fn compute_maximum_matching_size(
    first: &Bitmap,
    second: &Bitmap,
    ball: &Ball,
    control: Control,
) -> Result<usize> {
    let is_first_smaller = first.count_ones() <= second.count_ones();
    let [smaller, larger] = if is_first_smaller { [first, second] } else { [second, first] };
    let mut left = VertexSet::new(smaller)?;
    let mut right = VertexSet::new(larger)?;
    match_greedily(&mut left, &mut right, ball, control)?;

    let left_count = left.bit_indices.len();
    // The right vertices that are in no tree, and the left vertices that have left the queue.
    let mut unvisited = right.pixels.bitmap.try_clone()?;
    let mut expanded = Bitmap::new(ball.grid)?;
    // The parent of each right vertex, and the root of each left vertex.
    let mut parents = memory::allocate_zeroed::<u32>(right.bit_indices.len())?;
    let mut roots = memory::collect(0..left_count as u32)?;
    // The left vertices in all trees. Those from `queue_head` on are the BFS queue.
    let mut forest = memory::with_capacity(left_count)?;
    let mut queue_head = 0;
    let mut orphans = memory::with_capacity(left_count)?;
    forest.extend((0..left_count).filter(|&vertex| left.mates[vertex] == NO_VERTEX));
    let mut matching_size = left_count - forest.len();
    loop {
        let previous_size = matching_size;
        while let Some(&vertex) = forest.get(queue_head) {
            queue_head += 1;
            let root = roots[vertex];
            expanded.toggle_bit(left.bit_indices[vertex]);
            if left.mates[root as usize] != NO_VERTEX {
                continue;
            }
            let mut path_end = NO_VERTEX;
            ball.for_each_word(left.bit_indices[vertex], |word_index, bit_mask, _, _| {
                for bit_index in iter_word_ones(word_index, unvisited.words[word_index] & bit_mask)
                {
                    if path_end != NO_VERTEX {
                        return;
                    }
                    unvisited.toggle_bit(bit_index);
                    let neighbor = right.pixels.get_rank(bit_index);
                    parents[neighbor as usize] = vertex as u32;
                    match right.mates[neighbor as usize] {
                        NO_VERTEX => path_end = neighbor,
                        mate => {
                            roots[mate as usize] = root;
                            forest.push(mate as usize);
                        }
                    }
                }
            });
            if path_end != NO_VERTEX {
                augment_path(&mut left, &mut right, &parents, path_end);
                matching_size += 1;
            }
            control.check_cancellation()?;
        }
        if matching_size == previous_size {
            return Ok(matching_size);
        }

        let is_root_matched = |vertex: &mut usize| left.mates[roots[*vertex] as usize] != NO_VERTEX;
        orphans.extend(forest.extract_if(.., is_root_matched));
        orphans.iter().for_each(|&vertex| expanded.toggle_bit(left.bit_indices[vertex]));
        queue_head = forest.len();
        for orphan in orphans.drain(..) {
            let mate = left.mates[orphan] as usize;
            if let Some(parent_bit) = find_first_in_ball(ball, right.bit_indices[mate], &expanded) {
                let parent = left.pixels.get_rank(parent_bit);
                parents[mate] = parent;
                roots[orphan] = roots[parent as usize];
                forest.push(orphan);
            } else {
                unvisited.toggle_bit(right.bit_indices[mate]);
            }
            control.check_cancellation()?;
        }
    }
}

/// One side of the bipartite graph. A vertex is the rank of a pixel.
struct VertexSet<'a> {
    pixels: RankedBitmap<'a>,
    bit_indices: Vec<usize>,
    mates: Vec<u32>,
}

impl<'a> VertexSet<'a> {
    fn new(bitmap: &'a Bitmap) -> Result<Self> {
        let pixels = RankedBitmap::new(bitmap)?;
        let mut bit_indices = memory::with_capacity(pixels.pixel_count)?;
        bit_indices.extend(bitmap.iter_ones());
        let mates = memory::allocate_filled(NO_VERTEX, pixels.pixel_count)?;
        Ok(Self { pixels, bit_indices, mates })
    }
}

/// Augments the matching along the tree path from the unmatched right vertex `path_end`.
fn augment_path(left: &mut VertexSet, right: &mut VertexSet, parents: &[u32], path_end: u32) {
    let mut vertex = path_end;
    while vertex != NO_VERTEX {
        let parent = parents[vertex as usize];
        right.mates[vertex as usize] = parent;
        vertex = std::mem::replace(&mut left.mates[parent as usize], vertex);
    }
}

/// Matches coinciding pixels first, and then any within `ball`, which leaves few trees to grow.
fn match_greedily(
    left: &mut VertexSet,
    right: &mut VertexSet,
    ball: &Ball,
    control: Control,
) -> Result<()> {
    let mut unmatched = right.pixels.bitmap.try_clone()?;
    for searches_ball in [false, true] {
        let vertices = left.bit_indices.iter().zip(&mut left.mates).enumerate();
        for (vertex, (&bit_index, mate)) in vertices {
            let mate_bit = match (*mate, searches_ball) {
                (NO_VERTEX, false) => unmatched.contains(bit_index).then_some(bit_index),
                (NO_VERTEX, true) => find_first_in_ball(ball, bit_index, &unmatched),
                _ => None,
            };
            if let Some(mate_bit) = mate_bit {
                unmatched.toggle_bit(mate_bit);
                *mate = right.pixels.get_rank(mate_bit);
                right.mates[*mate as usize] = vertex as u32;
            }
            control.check_cancellation()?;
        }
    }
    Ok(())
}

/// Returns the bit index of the first of `pixels` in the ball around `center_bit`, in chord order.
fn find_first_in_ball(ball: &Ball, center_bit: usize, pixels: &Bitmap) -> Option<usize> {
    let mut first_bit = None;
    ball.for_each_word(center_bit, |word_index, bit_mask, _, _| {
        if first_bit.is_none() {
            first_bit = iter_word_ones(word_index, pixels.words[word_index] & bit_mask).next();
        }
    });
    first_bit
}
