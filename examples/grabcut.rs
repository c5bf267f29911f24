//! Extracts the foreground inside a bounding box with GrabCut and border matting, and writes it to
//! `grabcut.png`.
//!
//! `cargo run --release --example grabcut -- [PHOTO [TOP LEFT BOTTOM RIGHT]]`

mod photo;

use image::{Rgba, RgbaImage};
use partita::Control;
use partita::methods::{GrabCutHints, GrabCutOptions, grabcut, matte};

const MATTING_WIDTH_PIXELS: f32 = 4.0;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let photo = photo::load_photo(arguments.next())?;
    let coordinates: Vec<usize> = arguments.map(|text| text.parse()).collect::<Result<_, _>>()?;
    let shape = [photo.height() as usize, photo.width() as usize];
    let bounds = match coordinates[..] {
        [top, left, bottom, right] => [top..bottom, left..right],
        [] => shape.map(|length| length / 8..length - length / 8),
        _ => Err(format!("the box must be TOP LEFT BOTTOM RIGHT, got {coordinates:?}"))?,
    };

    let image = photo::view_photo(&photo)?;
    let hints = GrabCutHints::default().with_bounds(Some(&bounds));
    let mask = grabcut(&image, hints, &GrabCutOptions::default(), Control::NONE)?;
    let opacities = matte(&image, &mask, MATTING_WIDTH_PIXELS, Control::NONE)?.alpha;

    let mut cutout = RgbaImage::new(photo.width(), photo.height());
    for ((output, color), opacity) in cutout.pixels_mut().zip(photo.pixels()).zip(opacities) {
        let alpha = (255.0 * opacity).round() as u8;
        // Fully transparent pixels stay black, so the file does not contain the background.
        if alpha > 0 {
            *output = Rgba([color[0], color[1], color[2], alpha]);
        }
    }
    cutout.save("grabcut.png")?;
    let foreground_count = mask.iter().filter(|&&is_foreground| is_foreground).count();
    println!("grabcut.png: {foreground_count} foreground pixels");
    Ok(())
}
