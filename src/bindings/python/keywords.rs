//! The Python names of the Rust parameters that errors report.

use crate::Error;

/// Pairs of a Rust parameter and the Python keyword or term for it, where they differ.
const PYTHON_NAMES: &[(&str, &str)] = &[
    ("FeatureMetric::Covariance", "covariance"),
    ("FeatureMetric::Scale", "feature_scale"),
    ("candidate", "result"),
    ("components", "n_components"),
    ("decimate", "shape"),
    ("eigenpair_count", "k"),
    ("extras", "extra"),
    ("extras.1", "extra_weight"),
    ("fill_capacities", "a capacity"),
    ("fill_edge_weights", "edges"),
    ("fill_terminal_weights", "a terminal weight"),
    ("get_unary_cost", "unary"),
    ("network", "the graph"),
    ("segment_count", "n_segments"),
    ("segments", "n_segments"),
    ("sources", "source"),
];

/// Returns `error` with its parameter renamed to the Python keyword.
pub(super) fn rename_to_keyword(error: Error) -> Error {
    PYTHON_NAMES.iter().fold(error, |error, (name, keyword)| error.rename_argument(name, keyword))
}
