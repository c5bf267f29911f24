//! The conversion of a CSR matrix of arcs to a list of bidirectional edges.

use crate::{Result, memory};

/// The endpoints of each edge, and the indices of its two entries in the matrix.
pub(crate) struct ArcPairs {
    pub endpoints: Vec<[u32; 2]>,
    pub forward_entries: Vec<u32>,
    /// The index of a missing entry is the number of entries.
    pub reverse_entries: Vec<u32>,
}

/// Joins the entries `(i, j)` and `(j, i)` of a canonical CSR matrix into one edge. Self-loops and
/// the arcs of `excluded_nodes` are dropped.
pub(crate) fn find_arc_pairs(
    row_starts: &[u32],
    columns: &[u32],
    excluded_nodes: [usize; 2],
) -> Result<ArcPairs> {
    let missing_entry = columns.len() as u32;
    let mut endpoints = memory::with_capacity(columns.len())?;
    let mut forward_entries = memory::with_capacity(columns.len())?;
    let mut reverse_entries = memory::with_capacity(columns.len())?;
    let mut is_paired = memory::allocate_zeroed::<bool>(columns.len())?;
    // Each row is searched for columns in ascending order, so one cursor for each row suffices.
    let mut cursors = memory::copy_slice(row_starts)?;
    for (row, &[row_start, row_end]) in row_starts.array_windows().enumerate() {
        if excluded_nodes.contains(&row) {
            continue;
        }
        for entry in row_start..row_end {
            let column = columns[entry as usize] as usize;
            if is_paired[entry as usize] || column == row || excluded_nodes.contains(&column) {
                continue;
            }
            let cursor = &mut cursors[column];
            let cursor_end = row_starts[column + 1];
            while *cursor < cursor_end && columns[*cursor as usize] < row as u32 {
                *cursor += 1;
            }
            let has_reverse_arc = *cursor < cursor_end && columns[*cursor as usize] == row as u32;
            if has_reverse_arc {
                is_paired[*cursor as usize] = true;
            }
            endpoints.push([row as u32, column as u32]);
            forward_entries.push(entry);
            reverse_entries.push(if has_reverse_arc { *cursor } else { missing_entry });
        }
    }
    Ok(ArcPairs { endpoints, forward_entries, reverse_entries })
}
