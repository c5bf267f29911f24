//! Fuzz tests of the C interface. `PARTITA_FUZZ` multiplies the number of cases.

#![expect(unsafe_op_in_unsafe_fn)]

mod fuzz_case;
mod fuzz_input;
mod strided_buffer;

use std::collections::HashSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::Config;

use self::fuzz_case::FuzzCase;
use self::fuzz_input::FuzzInput;
use self::strided_buffer::list_byte_offsets;
use super::array::Array;
use super::checked_array::CheckedArray;

fn build_config(case_count: u32) -> Config {
    let factor = std::env::var("PARTITA_FUZZ").map_or(1, |factor| factor.parse().unwrap());
    Config {
        cases: case_count * factor,
        max_shrink_iters: 200,
        ..crate::testing::create_proptest_config()
    }
}

fn generate_input(len: usize) -> impl Strategy<Value = FuzzInput> {
    vec(any::<u16>(), len).prop_map(FuzzInput::new)
}

/// Runs `scenario` on contiguous and on randomly strided arrays. No call may hang or have an
/// internal error, and the layout and the thread count must not change any result.
fn assert_layout_independent(
    scenario: unsafe fn(&mut FuzzCase),
    input: FuzzInput,
    layout_input: FuzzInput,
) {
    let run_scenario = |layout_input| {
        let mut case = FuzzCase::new(input.clone(), layout_input);
        // SAFETY: the arrays of a case describe memory that it owns.
        unsafe { scenario(&mut case) };
        case.results
    };
    let contiguous_results = run_scenario(FuzzInput::default());
    let strided_results = run_scenario(layout_input);
    assert_eq!(contiguous_results, strided_results);
}

proptest! {
    #![proptest_config(build_config(40))]

    #[test]
    fn partition_ignores_layout(input in generate_input(300), layout in generate_input(300)) {
        assert_layout_independent(FuzzCase::fuzz_partition, input, layout);
    }

    #[test]
    fn hierarchy_ignores_layout(input in generate_input(300), layout in generate_input(300)) {
        assert_layout_independent(FuzzCase::fuzz_hierarchy, input, layout);
    }

    #[test]
    fn canvas_ignores_layout(input in generate_input(300), layout in generate_input(300)) {
        assert_layout_independent(FuzzCase::fuzz_canvas, input, layout);
    }

    #[test]
    fn live_wire_ignores_layout(input in generate_input(300), layout in generate_input(300)) {
        assert_layout_independent(FuzzCase::fuzz_live_wire, input, layout);
    }
}

fn draw_axis_len(input: &mut FuzzInput) -> usize {
    input.draw_with_edge_cases(&[1, 2, 3], &[0, 1 << 31, 1 << 62, usize::MAX])
}

fn draw_stride(input: &mut FuzzInput) -> isize {
    let sign = input.draw_from(&[1, -1]);
    let magnitude = input.draw_from(&[0, 1, 2, 3, 4, 8, 24, 72, 216, 1000]);
    input.draw_with_edge_cases(&[sign * magnitude], &[isize::MIN, isize::MAX, 1 << 62, -1 << 62])
}

proptest! {
    #![proptest_config(build_config(1000))]

    /// Validation does not dereference the data pointer, so it can be any address.
    #[test]
    fn accepted_layouts_are_sound(mut input in generate_input(30)) {
        let address = input.draw_with_edge_cases(&[1 << 20], &[0, 8, 4097, usize::MAX - 7]);
        let array = Array {
            data: std::ptr::without_provenance_mut(address),
            sample_type: input.draw_with_edge_cases(&[1, 2, 5, 6], &[0, 7, u32::MAX]),
            ndim: input.draw_with_edge_cases(&[2, 3], &[0, 1, 4, u32::MAX]),
            shape: [(); 3].map(|()| draw_axis_len(&mut input)),
            strides: [(); 3].map(|()| draw_stride(&mut input)),
            bands: draw_axis_len(&mut input),
            band_stride: draw_stride(&mut input),
        };
        // SAFETY: the result is not used to access memory.
        let is_accepted = unsafe { CheckedArray::new("array", &array) }.is_ok();
        if is_accepted && array.bands < 4 {
            let sample_size = [0, 1, 2, 2, 4, 4, 8][array.sample_type as usize];
            let mut sample_addresses = HashSet::new();
            for offset in list_byte_offsets(&array) {
                let sample_address = address as i128 + offset;
                prop_assert!(sample_address > 0);
                prop_assert!(sample_address + sample_size <= usize::MAX as i128);
                prop_assert_eq!(sample_address % sample_size, 0);
                prop_assert!(sample_addresses.insert(sample_address));
            }
        }
    }
}
