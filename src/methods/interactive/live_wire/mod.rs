//! Live-wire, or intelligent scissors (Mortensen and Barrett, Graphical Models and Image
//! Processing, 1998): interactive contours made of shortest paths.

mod cost_map;
mod geometry;
mod options;
mod patch;
mod path_search;
mod polygon_fill;
mod scissors;
mod snap;
mod snapshot;
mod tracing;

use self::cost_map::CostMap;
use self::geometry::Pixel;
pub use self::options::{LiveWireOptions, WireCost};
use self::polygon_fill::fill_contour;
use self::snapshot::ImageSnapshot;
pub use self::tracing::Tracing;
use crate::error::{require, require_count_at_most, require_non_negative};
use crate::graph::shortest_paths::Dijkstra;
use crate::image::with_samples;
use crate::{Control, DataRange, Error, Grid, ImageView, Result, Sample, memory};

/// An interactive contour that follows image edges between the anchors that the user selects.
///
/// ```
/// use partita::methods::{LiveWire, WireCost, LiveWireOptions};
/// use partita::{Control, ImageView};
///
/// let costs = ImageView::interleaved(&[1u8, 9, 1, 9, 1, 9], &[2, 3], 1)?;
/// let options = LiveWireOptions::default().with_cost(WireCost::Given);
/// let mut wire = LiveWire::new(&costs, &options, Control::NONE)?;
/// wire.anchor([0, 0], Control::NONE)?;
/// assert_eq!(wire.path_to([0, 2], Control::NONE)?, [[0, 0], [1, 1], [0, 2]]);
/// # Ok::<(), partita::Error>(())
/// ```
pub struct LiveWire {
    cost_map: CostMap,
    options: LiveWireOptions,
    tracing: Tracing,
    search: Dijkstra,
    /// Whether `search` starts at the last anchor and can be resumed.
    is_search_current: bool,
}

impl std::fmt::Debug for LiveWire {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("LiveWire")
            .field("shape", &self.grid().shape())
            .field("options", &self.options)
            .field("tracing", &self.tracing)
            .finish_non_exhaustive()
    }
}

impl LiveWire {
    /// Copies `image`. Link costs are computed lazily, only for the tiles that a search enters.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{LiveWire, LiveWireOptions}};
    /// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
    /// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
    /// // `image` is 40 by 60, dark on the left and bright on the right.
    /// let mut wire = LiveWire::new(&image, &LiveWireOptions::default(), Control::NONE)?;
    /// wire.anchor([0, 30], Control::NONE)?;
    /// let path = wire.path_to([39, 30], Control::NONE)?;
    /// assert!(path.iter().all(|[_, column]| (29..=30).contains(column)));
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `image` is not 2-D, an option is invalid for it, a [`WireCost::Given`] cost is
    /// negative, an allocation fails, or the call is canceled.
    pub fn new(image: &ImageView, options: &LiveWireOptions, control: Control) -> Result<Self> {
        let grid = &image.grid;
        let expected = "2-D (a live-wire traces one slice or frame)";
        require(grid.ndim() == 2, "image", format_args!("shape {:?}", grid.shape()), expected)?;
        let is_scissors = options.cost == WireCost::Scissors;
        let sigma = options.sigma.unwrap_or(if is_scissors { 1.0 } else { 0.0 });
        require((0.0..=32.0).contains(&sigma), "sigma", sigma, "from 0 to 32")?;
        require_non_negative("snap", options.snap)?;
        let expected = "false unless cost is scissors";
        require(is_scissors || !options.training, "training", true, expected)?;
        let node_count = grid.pixels() + 2 * (grid.width() + 1);
        require_count_at_most("pixels with their border", node_count as u128, u32::MAX.into())?;
        let mut image = image.clone();
        if options.cost == WireCost::Given {
            validate_cost_image(&image)?;
            image.data_range = DataRange::Unscaled;
        }
        let snapshot = ImageSnapshot::new(&image, sigma, control)?;
        let cost_map = CostMap::new(snapshot, options.cost, control)?;
        let search = Dijkstra::new(node_count, cost_map.choose_bucket_width()?)?;
        Ok(Self {
            cost_map,
            options: *options,
            tracing: Tracing::default(),
            search,
            is_search_current: false,
        })
    }

    /// Returns the shape, spacing and mask of the image.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{LiveWire, WireCost, LiveWireOptions}};
    /// # let options = LiveWireOptions::default().with_cost(WireCost::Given);
    /// # let costs = ImageView::interleaved(&[1u8; 9], &[3, 3], 1)?;
    /// # let mut wire = LiveWire::new(&costs, &options, Control::NONE)?;
    /// // `wire` has no anchor, on 3 by 3 pixels that each cost 1.
    /// assert_eq!(wire.grid().shape(), [3, 3]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn grid(&self) -> &Grid {
        self.cost_map.image.grid()
    }

    /// Returns the copy of the image's sample buffer.
    #[cfg_attr(not(feature = "python"), expect(dead_code))]
    #[cfg(feature = "python")]
    pub(crate) fn samples(&self) -> crate::image::SampleSlice<'_> {
        self.cost_map.image.samples()
    }

    /// Returns the editing state, which holds the committed contour.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{LiveWire, WireCost, LiveWireOptions}};
    /// # let options = LiveWireOptions::default().with_cost(WireCost::Given);
    /// # let costs = ImageView::interleaved(&[1u8; 9], &[3, 3], 1)?;
    /// # let mut wire = LiveWire::new(&costs, &options, Control::NONE)?;
    /// # for point in [[0, 0], [0, 2], [2, 2]] { wire.anchor(point, Control::NONE)?; }
    /// // `wire` has anchors at [0, 0], [0, 2] and [2, 2], on 3 by 3 pixels that each cost 1.
    /// assert_eq!(wire.tracing().outline, [[0, 0], [0, 1], [0, 2], [1, 2], [2, 2]]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn tracing(&self) -> &Tracing {
        &self.tracing
    }

    /// Replaces the editing state by `tracing`. The default state starts a new contour.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{LiveWire, WireCost, LiveWireOptions}};
    /// # let options = LiveWireOptions::default().with_cost(WireCost::Given);
    /// # let costs = ImageView::interleaved(&[1u8; 9], &[3, 3], 1)?;
    /// # let mut wire = LiveWire::new(&costs, &options, Control::NONE)?;
    /// # for point in [[0, 0], [0, 2], [2, 2]] { wire.anchor(point, Control::NONE)?; }
    /// // `wire` has anchors at [0, 0], [0, 2] and [2, 2], on 3 by 3 pixels that each cost 1.
    /// let saved = wire.tracing().clone();
    /// wire.undo();
    /// wire.restore(saved)?;
    /// assert_eq!(wire.tracing().anchors.len(), 3);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `tracing` is not a path through valid pixels from its first anchor to its last.
    pub fn restore(&mut self, tracing: Tracing) -> Result<()> {
        tracing.validate(|pixel| self.is_valid_pixel(pixel))?;
        self.tracing = tracing;
        self.is_search_current = false;
        Ok(())
    }

    /// Commits the shortest path to `point` and sets an anchor there. Returns the snapped point.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{LiveWire, WireCost, LiveWireOptions}};
    /// # let options = LiveWireOptions::default().with_cost(WireCost::Given);
    /// # let costs = ImageView::interleaved(&[1u8; 9], &[3, 3], 1)?;
    /// # let mut wire = LiveWire::new(&costs, &options, Control::NONE)?;
    /// // `wire` has no anchor, on 3 by 3 pixels that each cost 1.
    /// wire.anchor([0, 0], Control::NONE)?;
    /// wire.anchor([2, 2], Control::NONE)?;
    /// assert_eq!(wire.tracing().outline, [[0, 0], [1, 1], [2, 2]]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails as [`Self::path_to`] does, except that the first call needs no anchor.
    pub fn anchor(&mut self, point: Pixel, control: Control) -> Result<Pixel> {
        let point = self.snap(point, self.options.snap)?;
        let is_first = self.tracing.anchors.is_empty();
        let path = if is_first { vec![point] } else { self.find_shortest_path(point, control)? };
        self.commit_path(&path);
        Ok(point)
    }

    /// Returns the shortest path from the last anchor to `point`, including both endpoints. Path
    /// cooling may first set a new anchor along it.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{LiveWire, WireCost, LiveWireOptions}};
    /// # let options = LiveWireOptions::default().with_cost(WireCost::Given);
    /// # let costs = ImageView::interleaved(&[1u8; 9], &[3, 3], 1)?;
    /// # let mut wire = LiveWire::new(&costs, &options, Control::NONE)?;
    /// # for point in [[0, 0], [0, 2], [2, 2]] { wire.anchor(point, Control::NONE)?; }
    /// // `wire` has anchors at [0, 0], [0, 2] and [2, 2], on 3 by 3 pixels that each cost 1.
    /// assert_eq!(wire.path_to([2, 0], Control::NONE)?, [[2, 2], [2, 1], [2, 0]]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if there is no anchor, `point` is outside the image or unreachable because of nodata,
    /// an allocation fails, or the call is canceled.
    pub fn path_to(&mut self, point: Pixel, control: Control) -> Result<Vec<Pixel>> {
        let target = self.snap(point, self.options.snap)?;
        let mut path = self.find_shortest_path(target, control)?;
        let previous_target = self.tracing.wire.last().map(|(pixel, _)| pixel);
        if self.options.cooling == 0 || previous_target == path.last() {
            return Ok(path);
        }
        let stable_len = self.tracing.update_cooling(&path, self.options.cooling);
        if stable_len > 1 {
            self.commit_path(&path[..stable_len]);
            path.drain(..stable_len - 1);
        }
        Ok(path)
    }

    /// Removes the last anchor and the path to it, and returns whether there was one.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{LiveWire, WireCost, LiveWireOptions}};
    /// # let options = LiveWireOptions::default().with_cost(WireCost::Given);
    /// # let costs = ImageView::interleaved(&[1u8; 9], &[3, 3], 1)?;
    /// # let mut wire = LiveWire::new(&costs, &options, Control::NONE)?;
    /// # for point in [[0, 0], [0, 2], [2, 2]] { wire.anchor(point, Control::NONE)?; }
    /// // `wire` has anchors at [0, 0], [0, 2] and [2, 2], on 3 by 3 pixels that each cost 1.
    /// assert!(wire.undo());
    /// assert_eq!(wire.tracing().outline, [[0, 0], [0, 1], [0, 2]]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn undo(&mut self) -> bool {
        self.is_search_current = false;
        self.tracing.pop_anchor()
    }

    /// Commits the shortest path to the first anchor, and returns the polygon without repeating
    /// its first vertex.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{LiveWire, WireCost, LiveWireOptions}};
    /// # let options = LiveWireOptions::default().with_cost(WireCost::Given);
    /// # let costs = ImageView::interleaved(&[1u8; 9], &[3, 3], 1)?;
    /// # let mut wire = LiveWire::new(&costs, &options, Control::NONE)?;
    /// # for point in [[0, 0], [0, 2], [2, 2]] { wire.anchor(point, Control::NONE)?; }
    /// // `wire` has anchors at [0, 0], [0, 2] and [2, 2], on 3 by 3 pixels that each cost 1.
    /// assert_eq!(wire.close(Control::NONE)?, [[0, 0], [0, 1], [0, 2], [1, 2], [2, 2], [1, 1]]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if there is no anchor, an allocation fails, or the call is canceled.
    pub fn close(&mut self, control: Control) -> Result<&[Pixel]> {
        let closing_path = self.find_closing_path(control)?;
        self.commit_path(&closing_path);
        let vertex_count = (self.tracing.outline.len() - 1).max(1);
        Ok(&self.tracing.outline[..vertex_count])
    }

    /// Returns the mask of the valid pixels on and inside the contour that [`Self::close`] would
    /// produce, without closing it.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{LiveWire, WireCost, LiveWireOptions}};
    /// # let options = LiveWireOptions::default().with_cost(WireCost::Given);
    /// # let costs = ImageView::interleaved(&[1u8; 9], &[3, 3], 1)?;
    /// # let mut wire = LiveWire::new(&costs, &options, Control::NONE)?;
    /// # for point in [[0, 0], [0, 2], [2, 2]] { wire.anchor(point, Control::NONE)?; }
    /// // `wire` has anchors at [0, 0], [0, 2] and [2, 2], on 3 by 3 pixels that each cost 1.
    /// let mask = wire.mask(Control::NONE)?;
    /// assert!((0..9).all(|i| mask[i] == (i % 3 >= i / 3)));
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails as [`Self::close`] does.
    pub fn mask(&mut self, control: Control) -> Result<Vec<bool>> {
        let closing_path = self.find_closing_path(control)?;
        let contour = [&self.tracing.outline, &closing_path[1..]].concat();
        fill_contour(self.grid(), &contour)
    }

    fn is_valid_pixel(&self, [row, column]: Pixel) -> bool {
        let grid = self.grid();
        row < grid.row_count()
            && column < grid.width()
            && grid.is_valid(grid.ravel_index([0, row, column]))
    }

    /// Appends `path`, which starts at the last anchor if there is one, to the contour.
    fn commit_path(&mut self, path: &[Pixel]) {
        let has_new_anchor = self.tracing.append_path(path);
        if has_new_anchor {
            self.is_search_current = false;
        }
    }

    fn find_closing_path(&mut self, control: Control) -> Result<Vec<Pixel>> {
        let first_anchor = self.tracing.outline.first().copied().unwrap_or_default();
        self.find_shortest_path(first_anchor, control)
    }
}

/// Checks that `image` has one band, whose finite values at valid pixels are from 0 to 1e12.
fn validate_cost_image(image: &ImageView) -> Result<()> {
    require(
        image.band_count == 1,
        "cost",
        format_args!("{} bands", image.band_count),
        "a single band",
    )?;
    let mut row_costs = memory::allocate_zeroed::<f64>(image.grid.width())?;
    for pixels in (0..image.grid.row_count()).map(|row| image.grid.get_row_range(row)) {
        with_samples!(image.samples, samples => {
            image.zip_band_row(samples, 0, pixels.start, &mut row_costs, |cost, sample| {
                *cost = sample.to_f64();
            })
        });
        for (pixel, cost) in pixels.zip(&row_costs) {
            if !(0.0..=1e12).contains(cost) && cost.is_finite() && image.grid.is_valid(pixel) {
                return Err(Error::invalid_argument("cost", cost, "from 0 to 1e12"));
            }
        }
    }
    Ok(())
}
