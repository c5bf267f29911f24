//! Segments a photo, and writes it to `segment.png` with the region boundaries overlaid.
//!
//! `cargo run --release --example segment -- [PHOTO [N_SEGMENTS]]`

mod photo;

use image::ColorType;
use partita::Control;
use partita::methods::segment;
use partita::regions::RenderedImage;

const BOUNDARY_COLOR: [u8; 3] = [255, 255, 0];
const BOUNDARY_WIDTH_PIXELS: usize = 2;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let photo = photo::load_photo(arguments.next())?;
    let region_count = arguments.next().map(|text| text.parse()).transpose()?;

    let image = photo::view_photo(&photo)?;
    let labels = segment(&image, region_count, &Default::default(), Control::NONE)?;

    let rendered = RenderedImage::new(&image, Control::NONE)?;
    let overlay = rendered.draw_boundaries(labels.ids(), BOUNDARY_COLOR, BOUNDARY_WIDTH_PIXELS)?;
    let bytes = overlay.into_pixels().into_flattened();
    image::save_buffer("segment.png", &bytes, photo.width(), photo.height(), ColorType::Rgb8)?;
    println!("segment.png: {} regions", labels.count());
    Ok(())
}
