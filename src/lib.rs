//! Classical image segmentation for photos, rasters, volumes and video.
//!
//! Borrow your pixels as an [`ImageView`], and pass it to one of the [`methods`]. The result is
//! [`Labels`]: a region id for each pixel, starting at 1.
//!
//! ```
//! use partita::methods::segment;
//! use partita::{Control, ImageView};
//!
//! let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
//! let image = ImageView::interleaved(&pixels, &[40, 60], 1)?; // Height, width and bands.
//! let labels = segment(&image, None, &Default::default(), Control::NONE)?;
//! assert_eq!(labels.count(), 2);
//! assert_eq!([labels.ids()[0], labels.ids()[59]], [1, 2]);
//! # Ok::<(), partita::Error>(())
//! ```
//!
//! The crate reads no files. Its `image` and `ndarray` features convert from and to the types of
//! those crates. Build with `--release`: an unoptimized build is much slower.
//!
//! # Choosing a method
//!
//! | task | use |
//! |---|---|
//! | general-purpose segmentation | [`segment`] |
//! | fast segmentation by color | [`felzenszwalb`], [`mean_shift`], [`edison`], [`potts`] |
//! | superpixels | [`slic`], [`watershed`] |
//! | clustering by color or texture | [`kmeans`], [`gaussian_mixture`], [`blobworld`] |
//! | spectral segmentation | [`normalized_cut`], [`spectral_min_cut`] |
//! | hierarchical segmentation | [`contour_hierarchy`], [`swa`], [`single_linkage`] |
//! | interactive segmentation | [`grabcut`], [`graph_cut`], [`LiveWire`] |
//! | edge-preserving smoothing | [`mumford_shah`], [`total_variation`], [`Mrf`] |
//! | arbitrary graphs and point sets | [`graph`], [`cluster`] |
//! | evaluation against ground truth | [`evaluate`] |
//!
//! Each options struct has a default, and a setter for each field:
//! `FelzenszwalbOptions::default().with_min_size(50)`.
//!
//! # Images
//!
//! A view is 2-D or 3-D, with any number of bands of any [`Sample`] type and
//! [any strides](ImageView::strided). Three bands are sRGB. The [data range](DataRange) is inferred
//! from the samples unless you set it. NaN and masked pixels are ignored, and get label 0.
//!
//! ```
//! use partita::methods::potts;
//! use partita::{Control, DataRange, ImageView};
//!
//! let hounsfield: [i16; 8] = [-900, -900, 40, 40, -900, -900, 40, 3071];
//! let valid_mask = hounsfield.map(|value| value < 3000); // Excludes metal.
//! let scan = ImageView::interleaved(&hounsfield, &[2, 1, 4], 1)?
//!     .with_spacing(&[2.5, 0.7, 0.7])?
//!     .with_range(DataRange::Between(-1000.0, 400.0))?
//!     .with_mask(&valid_mask)?;
//! assert_eq!(potts(&scan, 0.1, Control::NONE)?.ids(), [1, 1, 2, 2, 1, 1, 2, 0]);
//! # Ok::<(), partita::Error>(())
//! ```
//!
//! # Results as inputs
//!
//! [`Labels`] convert to an [`ImageView`], and [planes](features::Planes::into_image) of features
//! or boundary strengths to an image that lends one. [`evaluate`] scores [maps of any sample
//! type](evaluate::StrengthMap), and a [sparse matrix](graph::Csr) exposes its arrays.
//!
//! # Hierarchies
//!
//! A [`Hierarchy`] is computed once, and is then cheap to cut by region count or by level.
//!
//! ```
//! use partita::methods::single_linkage;
//! use partita::{Connectivity, Control, ImageView};
//!
//! let image = ImageView::interleaved(&[0u8, 10, 100, 250], &[1, 4], 1)?;
//! let hierarchy = single_linkage(&image, Connectivity::Face, Control::NONE)?;
//! assert_eq!(hierarchy.cut_into(3)?.ids(), [1, 1, 2, 3]);
//! assert_eq!(hierarchy.cut_at(0.5)?.ids(), [1, 1, 1, 2]);
//! # Ok::<(), partita::Error>(())
//! ```
//!
//! # Interactive tools
//!
//! A [`Canvas`] for boxes and scribbles, and a [`LiveWire`] for tracing, copy the image and cache
//! their intermediate results between edits. Both are `Send` and `Sync`.
//!
//! ```
//! use partita::methods::{Canvas, GraphCutOptions};
//! use partita::{Control, ImageView};
//!
//! let image = ImageView::interleaved(&[9u8, 9, 9, 9, 200, 200], &[1, 6], 1)?;
//! let canvas = Canvas::new(&image, Control::NONE)?;
//! let seeds = [3, 0, 0, 0, 0, 7];
//! let ids = canvas.graph_cut(&seeds, &GraphCutOptions::default(), Control::NONE)?;
//! assert_eq!(ids, [3, 3, 3, 3, 7, 7]);
//! # Ok::<(), partita::Error>(())
//! ```
//!
//! # Threads, cancellation and errors
//!
//! Calls run on the current [rayon] thread pool, and results do not depend on its size. Long calls
//! take a [`Control`]: either [`Control::NONE`], or that of a [`Monitor`], through which another
//! thread can read the progress and cancel the call. Invalid input, cancellation and a failed
//! allocation of an image buffer return an [`Error`], whose fields name the parameter and the
//! value.
//!
//! ```
//! use partita::methods::felzenszwalb;
//! use partita::{Error, ImageView, Monitor};
//!
//! let image = ImageView::interleaved(&[0u8; 64], &[8, 8], 1)?;
//! let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build()?;
//! let monitor = Monitor::default();
//! monitor.cancel();
//! let labels = pool.install(|| felzenszwalb(&image, &Default::default(), monitor.control()));
//! assert_eq!(labels, Err(Error::Cancelled));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # What is Python-only
//!
//! The globalization of boundaries is Python-only. Every other method is complete here, and returns
//! the same labels as it does in Python. The spectral methods may differ by rounding, because they
//! solve their small dense eigenproblems with nalgebra here and with SciPy there.
//!
//! # Cargo features
//!
//! - `trained`, which is enabled by default, embeds a boundary network whose weights are for
//!   **non-commercial research only**. Without it, [`segment`] uses the untrained detector, and the
//!   build is under MIT OR Apache-2.0 alone.
//! - `image` converts the buffers of the `image` crate to views, and results to buffers, by
//!   `TryFrom`.
//! - `ndarray` adds `ImageView::from_array` and `ImageView::from_array_with_bands`, and converts
//!   results to arrays.
//! - `capi` adds the C interface of `include/partita.h`.
//! - `python` builds the extension module. Nothing else depends on Python.
//!
//! [`blobworld`]: methods::blobworld()
//! [`Canvas`]: methods::Canvas
//! [`contour_hierarchy`]: methods::contour_hierarchy()
//! [`edison`]: methods::edison()
//! [`felzenszwalb`]: methods::felzenszwalb()
//! [`gaussian_mixture`]: methods::gaussian_mixture()
//! [`grabcut`]: methods::grabcut()
//! [`graph_cut`]: methods::graph_cut()
//! [`kmeans`]: methods::kmeans()
//! [`LiveWire`]: methods::LiveWire
//! [`mean_shift`]: methods::mean_shift()
//! [`Mrf`]: methods::Mrf
//! [`mumford_shah`]: methods::mumford_shah()
//! [`normalized_cut`]: methods::normalized_cut()
//! [`potts`]: methods::potts()
//! [`segment`]: methods::segment()
//! [`single_linkage`]: methods::single_linkage()
//! [`slic`]: methods::slic()
//! [`spectral_min_cut`]: methods::spectral_min_cut()
//! [`swa`]: methods::swa()
//! [`total_variation`]: methods::total_variation()
//! [`watershed`]: methods::watershed()

// Runs the examples of `docs/rust.md` as doctests.
#[cfg(all(doctest, feature = "image", feature = "ndarray"))]
#[doc = include_str!("../docs/rust.md")]
struct ManualDoctests;

mod bindings;
pub mod boundaries;
pub mod cluster;
mod control;
mod error;
pub mod evaluate;
pub mod features;
pub mod graph;
mod grid;
mod image;
mod interop;
mod memory;
pub mod methods;
mod numeric;
pub mod regions;
#[cfg(test)]
mod testing;

pub use control::{Control, Monitor};
pub use error::{Error, Result};
pub use grid::{Connectivity, Grid};
pub use image::{DataRange, ImageView, Sample};
pub use regions::{Hierarchy, Labels};
