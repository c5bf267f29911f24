//! Division of several buffers among parallel tasks.

/// Splits `buffers`, which have the same length, into chunks of `chunk_len` elements. Returns, for
/// each task, its chunk of every buffer.
pub(crate) fn split_into_task_chunks<'a, T, Buffer: AsMut<[T]> + ?Sized + 'a>(
    buffers: impl IntoIterator<Item = &'a mut Buffer>,
    chunk_len: usize,
) -> Vec<Vec<&'a mut [T]>> {
    let mut tasks = Vec::new();
    for buffer in buffers {
        let chunks = buffer.as_mut().chunks_mut(chunk_len);
        tasks.resize_with(chunks.len(), Vec::new);
        for (task, chunk) in tasks.iter_mut().zip(chunks) {
            task.push(chunk);
        }
    }
    tasks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_chunks_by_task() {
        let mut buffers = [[1, 2, 3], [4, 5, 6]];
        let tasks = split_into_task_chunks(&mut buffers, 2);
        assert_eq!(tasks, [[&[1, 2][..], &[4, 5]], [&[3], &[6]]]);
    }
}
