//! Times the methods as a Rust program calls them, for `python -m benches.width rust`.
//!
//! The arguments are a substring filter on method names, a file of interleaved samples, a validity
//! mask file with one byte per pixel, the number of bytes per sample, and the spatial shape.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use partita::boundaries::boundaries;
use partita::methods::*;
use partita::{Connectivity, Control, ImageView};

const MEASUREMENT_TIME: Duration = Duration::from_millis(200);

type MethodCall = fn(&ImageView) -> partita::Result<()>;

/// Builds `(name, call)` pairs. Each method is listed with its arguments between `image` and
/// `control`.
macro_rules! list_method_calls {
    ($($name:ident($($argument:expr),*)),* $(,)?) => {
        &[$((stringify!($name), |image| {
            $name(image, $($argument,)* Control::NONE).map(|result| drop(black_box(result)))
        })),*]
    };
}

const METHOD_CALLS: &[(&str, MethodCall)] = list_method_calls![
    blobworld(&Default::default()),
    boundaries(&Default::default(), false),
    connected_components(0.0, Connectivity::Face),
    contour_hierarchy(&Default::default()),
    edison(&Default::default()),
    felzenszwalb(&Default::default()),
    felzenszwalb_hierarchy(&Default::default()),
    gaussian_mixture(&Default::default()),
    kmeans(6, &Default::default()),
    mean_shift(&Default::default()),
    mumford_shah(Default::default(), Default::default()),
    potts(0.1),
    segment(None, &Default::default()),
    single_linkage(Connectivity::Face),
    slic(200, &Default::default()),
    swa(&Default::default()),
    total_variation(Default::default(), Default::default()),
    watershed(&Default::default()),
];

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|text| text != "--bench").collect();
    let [name_filter, samples_path, mask_path, bytes_per_sample, shape @ ..] = &arguments[..]
    else {
        return Ok(());
    };
    let shape: Vec<usize> = shape.iter().map(|length| length.parse()).collect::<Result<_, _>>()?;
    let valid_mask: Vec<bool> = std::fs::read(mask_path)?.iter().map(|&byte| byte != 0).collect();
    let bytes = std::fs::read(samples_path)?;
    let u16_samples: Vec<u16>;
    let mut image = if bytes_per_sample == "1" {
        ImageView::interleaved(&bytes, &shape, bytes.len() / valid_mask.len())?
    } else {
        u16_samples = bytemuck::pod_collect_to_vec(&bytes);
        ImageView::interleaved(&u16_samples, &shape, u16_samples.len() / valid_mask.len())?
    };
    if valid_mask.contains(&false) {
        image = image.with_mask(&valid_mask)?;
    }
    for (name, call) in METHOD_CALLS.iter().filter(|(name, _)| name.contains(name_filter)) {
        if let Ok(min_time) = measure_min_time(|| call(&image)) {
            println!("{name} {}", min_time.as_secs_f64());
        }
    }
    Ok(())
}

/// Repeats `call` for [`MEASUREMENT_TIME`], and returns its minimum duration.
fn measure_min_time(call: impl Fn() -> partita::Result<()>) -> partita::Result<Duration> {
    let measurement_start = Instant::now();
    let mut min_time = Duration::MAX;
    while measurement_start.elapsed() < MEASUREMENT_TIME {
        let call_start = Instant::now();
        call()?;
        min_time = min_time.min(call_start.elapsed());
    }
    Ok(min_time)
}
