//! Methods on the implicit pixel graph, against references that run on an explicit edge list.

use partita::methods::{FelzenszwalbOptions, connected_components, felzenszwalb, single_linkage};
use partita::{Control, Result};

use super::inputs::{Lattice, Rng, SEED_COUNT};
use super::reference::{
    assert_close, compute_prim_weights, flood_fill, segment_by_local_variation,
};

#[test]
fn components_match_flood_fill() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let lattice = Lattice::sample(&mut rng);
        let samples = lattice.sample_gray_levels(&mut rng, 8);
        let image = lattice.view_image(&samples)?;
        let graph = lattice.build_graph(&samples);
        for threshold in [0.0, 1.0, 2.5] {
            let labels =
                connected_components(&image, threshold, lattice.connectivity, Control::NONE)?;
            assert_eq!(labels.ids(), flood_fill(&graph, threshold.into()), "seed {seed}");
        }
    }
    Ok(())
}

#[test]
fn single_linkage_matches_prim() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let lattice = Lattice::sample(&mut rng);
        let samples = lattice.sample_gray_levels(&mut rng, 100);
        let image = lattice.view_image(&samples)?;
        let graph = lattice.build_graph(&samples);
        let hierarchy = single_linkage(&image, lattice.connectivity, Control::NONE)?;

        let prim_weights = compute_prim_weights(&graph);
        assert_eq!(hierarchy.levels().len(), prim_weights.len(), "seed {seed}");
        for (&level, weight) in hierarchy.levels().iter().zip(prim_weights) {
            assert_close(level.into(), weight / 255.0, 1e-6, seed);
        }
        for max_weight in [0.5, 5.5, 20.5] {
            let labels = hierarchy.cut_at(max_weight / 255.0)?;
            assert_eq!(labels.ids(), flood_fill(&graph, max_weight.into()), "seed {seed}");
        }
    }
    Ok(())
}

#[test]
fn felzenszwalb_matches_reference() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let lattice = Lattice::sample(&mut rng);
        let samples = lattice.sample_gray_levels(&mut rng, 256);
        let image = lattice.view_image(&samples)?;
        let graph = lattice.build_graph(&samples);
        // No threshold is an integer, so rounding decides no merge. The minimum size is 1 because
        // only that pass depends on the order of equal weights.
        for scale in [20.5, 150.5] {
            let options = FelzenszwalbOptions::default()
                .with_scale(scale)
                .with_sigma(0.0)
                .with_min_size(1)
                .with_connectivity(lattice.connectivity);
            let labels = felzenszwalb(&image, &options, Control::NONE)?;
            let expected = segment_by_local_variation(&graph, scale.into(), 1);
            assert_eq!(labels.ids(), expected, "seed {seed}");
        }
    }
    Ok(())
}
