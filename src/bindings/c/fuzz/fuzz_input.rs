//! Random choices decoded from a list of integers, so that proptest can shrink a whole sequence of
//! calls.

/// A source of choices. Once it is exhausted, every choice is the first alternative.
#[derive(Debug, Clone, Default)]
pub(super) struct FuzzInput(Vec<u16>);

impl FuzzInput {
    pub(super) fn new(integers: Vec<u16>) -> Self {
        Self(integers)
    }

    /// Returns an index below `count`.
    pub(super) fn draw_index(&mut self, count: usize) -> usize {
        (usize::from(self.0.pop().unwrap_or(0)) * count) >> 16
    }

    pub(super) fn draw_from<T: Copy>(&mut self, values: &[T]) -> T {
        values[self.draw_index(values.len())]
    }

    /// Returns `true` with probability 0.1.
    pub(super) fn draw_rare_event(&mut self) -> bool {
        self.draw_index(10) == 9
    }

    /// Draws from `edge_cases` with probability 0.1, and otherwise from `typical`.
    pub(super) fn draw_with_edge_cases<T: Copy>(&mut self, typical: &[T], edge_cases: &[T]) -> T {
        let values = if self.draw_rare_event() { edge_cases } else { typical };
        self.draw_from(values)
    }

    pub(super) fn draw_c_bool(&mut self) -> i32 {
        self.draw_with_edge_cases(&[0, 1], &[-1, 256])
    }

    pub(super) fn draw_enum(&mut self, typical: &[u32]) -> u32 {
        self.draw_with_edge_cases(typical, &[typical[0], typical[0], 9, u32::MAX])
    }

    pub(super) fn draw_usize(&mut self, typical: &[usize]) -> usize {
        self.draw_with_edge_cases(typical, &[0, 1, 1 << 31, 1 << 32, 1 << 63, usize::MAX])
    }

    pub(super) fn draw_f64(&mut self, typical: &[f64]) -> f64 {
        const EDGE_CASES: &[f64] = &[
            0.0,
            1e-44,
            1e-20,
            1e-6,
            1e4,
            1e9,
            1e20,
            f32::MAX as f64,
            1e300,
            -1.0,
            f64::INFINITY,
            f64::NAN,
        ];
        self.draw_with_edge_cases(typical, EDGE_CASES)
    }

    pub(super) fn draw_f32(&mut self, typical: &[f64]) -> f32 {
        self.draw_f64(typical) as f32
    }
}
