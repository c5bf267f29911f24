//! Region measurements, against direct sums over pixels.

use std::collections::BTreeMap;

use partita::regions::{LabelView, adjacency, statistics};
use partita::{Connectivity, Control, Result};

use super::inputs::{Lattice, Rng, SEED_COUNT};
use super::reference::{assert_close, compute_mean, group_indices, sum_squared_deviations};

#[test]
fn statistics_match_direct_sums() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let lattice = Lattice { connectivity: Connectivity::Face, ..Lattice::sample(&mut rng) };
        let labels = rng.sample_labels(lattice.count_pixels(), 4);
        let samples = lattice.sample_gray_levels(&mut rng, 256);
        let label_view = LabelView::new(&labels, &lattice.shape)?;
        let table = statistics(&label_view, Some(&lattice.view_image(&samples)?), Control::NONE)?;

        let mut regions = group_indices(&labels);
        regions.remove(&0);
        assert_eq!(table.labels.len(), regions.len(), "seed {seed}");
        for (row, (label, pixels)) in regions.into_iter().enumerate() {
            assert_eq!(table.labels[row], i128::from(label), "seed {seed}");
            assert_eq!(table.pixels[row] as usize, pixels.len(), "seed {seed}");

            let neighbors = pixels.iter().flat_map(|&pixel| lattice.list_neighbors(pixel));
            let interior_face_count = neighbors.filter(|&pixel| labels[pixel] == label).count();
            let face_count = 2 * lattice.shape.len() * pixels.len();
            let perimeter = (face_count - interior_face_count) as f64;
            assert_eq!(table.perimeters[row], perimeter, "seed {seed}");

            for (axis, columns) in table.axes.iter().enumerate() {
                let mut coordinates: Vec<f64> = pixels
                    .iter()
                    .map(|&pixel| lattice.get_coordinate(pixel, axis) as f64)
                    .collect();
                coordinates.sort_by(f64::total_cmp);
                assert_close(columns.centroids[row], compute_mean(&coordinates), 1e-9, seed);
                assert_eq!(f64::from(columns.starts[row]), coordinates[0], "seed {seed}");
                let stop = coordinates[pixels.len() - 1] + 1.0;
                assert_eq!(f64::from(columns.stops[row]), stop, "seed {seed}");
            }

            let mut values: Vec<f64> = pixels.iter().map(|&pixel| samples[pixel].into()).collect();
            values.sort_by(f64::total_cmp);
            let variance = sum_squared_deviations(&values) / values.len() as f64;
            let band = &table.bands[0];
            assert_close(band.means[row], compute_mean(&values), 1e-9, seed);
            assert_close(band.deviations[row], variance.sqrt(), 1e-9, seed);
            assert_eq!(band.minima[row], values[0], "seed {seed}");
            assert_eq!(band.maxima[row], values[values.len() - 1], "seed {seed}");
        }
    }
    Ok(())
}

#[test]
fn adjacency_matches_neighbor_pairs() -> Result<()> {
    for seed in 0..SEED_COUNT {
        let mut rng = Rng::new(seed);
        let lattice = Lattice::sample(&mut rng);
        let labels = rng.sample_labels(lattice.count_pixels(), 30);
        let face_lattice =
            Lattice { shape: lattice.shape.clone(), connectivity: Connectivity::Face };
        let mut expected: BTreeMap<[i128; 2], f64> = BTreeMap::new();
        for pixel in (0..labels.len()).filter(|&pixel| labels[pixel] != 0) {
            let face_neighbors = face_lattice.list_neighbors(pixel);
            for neighbor in lattice.list_neighbors(pixel) {
                if labels[pixel] < labels[neighbor] {
                    let pair = [labels[pixel], labels[neighbor]].map(i128::from);
                    let boundary_length = expected.entry(pair).or_default();
                    if face_neighbors.contains(&neighbor) {
                        *boundary_length += 1.0;
                    }
                }
            }
        }

        let label_view = LabelView::new(&labels, &lattice.shape)?;
        let graph = adjacency(&label_view, None, lattice.connectivity, Control::NONE)?;
        let mut actual = BTreeMap::new();
        for (rows, &boundary_length) in graph.pairs.iter().zip(&graph.borders) {
            let mut pair = rows.map(|row| graph.labels[row as usize]);
            pair.sort_unstable();
            assert_eq!(actual.insert(pair, boundary_length), None, "seed {seed}");
        }
        assert_eq!(actual, expected, "seed {seed}");
    }
    Ok(())
}
