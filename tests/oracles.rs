//! Checks the core algorithms against brute-force oracles and certificates, on small seeded inputs.
//!
//! Max-flow, geodesic distances and the assignment solver have theirs in the crate's unit tests.

mod oracles {
    mod clustering;
    mod evaluation;
    mod graphs;
    mod inputs;
    mod pixel_graphs;
    mod potts;
    mod reference;
    mod regions;
    mod watershed;
}
