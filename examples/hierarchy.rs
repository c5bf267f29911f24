//! Cuts a photo's contour hierarchy at several region counts, and renders the regions' mean colors.
//!
//! `cargo run --release --example hierarchy -- [PHOTO]`

mod photo;

use image::ColorType;
use partita::Control;
use partita::methods::contour_hierarchy;
use partita::regions::RenderedImage;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let photo = photo::load_photo(std::env::args().nth(1))?;
    let image = photo::view_photo(&photo)?;
    let hierarchy = contour_hierarchy(&image, &Default::default(), Control::NONE)?;

    let rendered = RenderedImage::new(&image, Control::NONE)?;
    for region_count in [3, 12, 48] {
        let labels = hierarchy.cut_into(region_count)?;
        let mean_colors = rendered.clone().fill_mean_colors(labels.ids())?;
        let bytes = mean_colors.into_pixels().into_flattened();
        let path = format!("hierarchy-{region_count}.png");
        image::save_buffer(&path, &bytes, photo.width(), photo.height(), ColorType::Rgb8)?;
        println!("{path}: {} regions", labels.count());
    }
    Ok(())
}
