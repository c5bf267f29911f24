//! Helpers for the unit tests.

use proptest::test_runner::{Config, RngSeed};

/// Creates the configuration of a deterministic property test with few cases.
pub(crate) fn create_proptest_config() -> Config {
    Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    }
}
