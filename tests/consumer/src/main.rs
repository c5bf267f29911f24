//! `consumer METHOD HEIGHT WIDTH` reads raw RGB from standard input, and prints each pixel's label.

use std::io::Read;

use partita::methods::{self, GrabCutHints, LiveWire, NormalizedCutOptions};
use partita::{Control, ImageView};

const NONE: Control = Control::NONE;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn compute_labels(method: &str, image: &ImageView) -> Result<Vec<u32>> {
    let convert_mask = |mask: Vec<bool>| mask.into_iter().map(u32::from).collect();
    Ok(match method {
        "segment" => methods::segment(image, None, &Default::default(), NONE)?.into_ids(),
        "felzenszwalb" => methods::felzenszwalb(image, &Default::default(), NONE)?.into_ids(),
        "mean_shift" => methods::mean_shift(image, &Default::default(), NONE)?.into_ids(),
        "kmeans" => methods::kmeans(image, 4, &Default::default(), NONE)?.into_ids(),
        "slic" => methods::slic(image, 20, &Default::default(), NONE)?.into_ids(),
        "watershed" => methods::watershed(image, &Default::default(), NONE)?.into_ids(),
        "potts" => methods::potts(image, 0.1, NONE)?.into_ids(),
        "swa" => methods::swa(image, &Default::default(), NONE)?.0.cut_into(6)?.into_ids(),
        "normalized_cut" => {
            let options = NormalizedCutOptions::default().with_segments(4);
            methods::normalized_cut(image, &options, NONE)?.into_ids()
        }
        "grabcut" => {
            let hints = GrabCutHints::default().with_bounds(Some(&[5..30, 8..40]));
            convert_mask(methods::grabcut(image, hints, &Default::default(), NONE)?)
        }
        "graph_cut" => {
            let pixel_count = image.grid().pixels();
            let mut seeds = vec![0; pixel_count];
            seeds[0] = 3;
            seeds[pixel_count - 1] = 7;
            methods::graph_cut(image, &seeds, &Default::default(), NONE)?
        }
        "live_wire" => {
            let mut wire = LiveWire::new(image, &Default::default(), NONE)?;
            for point in [[4, 4], [6, 40], [30, 25]] {
                wire.anchor(point, NONE)?;
            }
            convert_mask(wire.mask(NONE)?)
        }
        _ => return Err(format!("METHOD must be a supported method name, got {method}").into()),
    })
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, method, height, width] = &arguments[..] else {
        return Err("usage: consumer METHOD HEIGHT WIDTH".into());
    };
    let mut rgb_samples = Vec::new();
    std::io::stdin().read_to_end(&mut rgb_samples)?;
    let image = ImageView::interleaved(&rgb_samples, &[height.parse()?, width.parse()?], 3)?;
    println!("{:?}", compute_labels(method, &image)?);
    Ok(())
}
