//! Single-threaded benchmarks of the shared kernels: `cargo bench`.

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use partita::features::{ColorSpace, PreparedImage};
use partita::graph::{EdgeList, minimum_spanning_tree};
use partita::methods::{FelzenszwalbOptions, connected_components, felzenszwalb};
use partita::regions::RegionGraph;
use partita::{Connectivity, Control, ImageView};

const SIDE_PIXELS: usize = 1024;
const SHAPE: [usize; 2] = [SIDE_PIXELS; 2];
const PIXEL_COUNT: usize = SIDE_PIXELS * SIDE_PIXELS;
const NONE: Control = Control::NONE;

/// Returns a pseudorandom 32-bit value for `index`.
fn hash_index(index: usize) -> u64 {
    let product = (index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (product ^ product >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32
}

/// Returns the interleaved RGB samples of randomly colored squares with noise.
fn generate_samples() -> Vec<u8> {
    const SQUARE_SIDE_PIXELS: usize = 50;
    let generate_sample = |sample_index: usize| {
        let pixel = sample_index / 3;
        let square_y = pixel / SIDE_PIXELS / SQUARE_SIDE_PIXELS;
        let square_x = pixel % SIDE_PIXELS / SQUARE_SIDE_PIXELS;
        let square_index = square_y * SIDE_PIXELS + square_x;
        let color = hash_index(square_index * 3 + sample_index % 3) % 224;
        let noise = hash_index(sample_index) % 32;
        (color + noise) as u8
    };
    (0..PIXEL_COUNT * 3).map(generate_sample).collect()
}

fn benchmark_kernels(criterion: &mut Criterion) {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let mut group = criterion.benchmark_group("pixels");
    group.throughput(Throughput::Elements(PIXEL_COUNT as u64)).sample_size(10);

    let samples = generate_samples();
    let float_samples: Vec<f32> = samples.iter().map(|&sample| sample.into()).collect();
    let image = ImageView::interleaved(&samples, &SHAPE, 3).unwrap();
    let float_image = ImageView::interleaved(&float_samples, &SHAPE, 3).unwrap();
    let prepared = PreparedImage::new(&image, NONE).unwrap();
    group
        .bench_function("range", |bencher| bencher.iter(|| PreparedImage::new(&float_image, NONE)));
    group.bench_function("planes", |bencher| bencher.iter(|| prepared.planes(NONE)));
    group.bench_function("lab", |bencher| {
        bencher.iter(|| prepared.perceptual(ColorSpace::Lab, NONE))
    });

    let valid_mask: Vec<bool> =
        (0..PIXEL_COUNT).map(|pixel| !hash_index(pixel).is_multiple_of(8)).collect();
    let masked_image = image.clone().with_mask(&valid_mask).unwrap();
    for (name, image) in [("smooth", &image), ("smooth masked", &masked_image)] {
        let planes = PreparedImage::new(image, NONE).unwrap().planes(NONE).unwrap();
        group.bench_function(name, |bencher| {
            bencher.iter_batched(
                || planes.clone(),
                |copy| copy.smoothed(0.8, NONE),
                BatchSize::PerIteration,
            )
        });
    }

    let options = FelzenszwalbOptions::default().with_connectivity(Connectivity::Face);
    let labels = felzenszwalb(&image, &options, NONE).unwrap();
    group.bench_function("felzenszwalb", |bencher| {
        bencher.iter(|| felzenszwalb(&image, &options, NONE))
    });
    group.bench_function("components", |bencher| {
        bencher.iter(|| connected_components(&image, 25.0, Connectivity::Face, NONE))
    });
    group.bench_function("region graph", |bencher| {
        bencher.iter(|| RegionGraph::new(&labels, Connectivity::Face, NONE, |_, _| 1.0))
    });

    let edge_count = PIXEL_COUNT;
    let node_count = edge_count / 4;
    let sample_node = |index: usize| (hash_index(index) % node_count as u64) as u32;
    let endpoints: Vec<_> =
        (0..edge_count).map(|i| [sample_node(2 * i), sample_node(2 * i + 1)]).collect();
    let weights: Vec<_> = (0..edge_count).map(|i| (hash_index(!i) as f64).sqrt()).collect();
    let graph = EdgeList::new(node_count, &endpoints, &weights).unwrap();
    group.bench_function("kruskal", |bencher| bencher.iter(|| minimum_spanning_tree(&graph, NONE)));

    // The allocator maps planes of this size from the OS, so this measures mostly page faults.
    let large_shape = [16 * SIDE_PIXELS, SIDE_PIXELS];
    let large_image = ImageView::strided(&samples, &large_shape, &[0, 1], 1, 0).unwrap();
    let large_prepared = PreparedImage::new(&large_image, NONE).unwrap();
    group.throughput(Throughput::Elements(16 * PIXEL_COUNT as u64));
    group.bench_function("allocate", |bencher| bencher.iter(|| large_prepared.planes(NONE)));
}

criterion_group!(benches, benchmark_kernels);
criterion_main!(benches);
