//! The incremental Dijkstra search from the last anchor.

use super::LiveWire;
use super::geometry::Pixel;
use super::scissors::TRAINING_WINDOW_LENGTH;
use crate::error::require;
use crate::graph::shortest_paths::RasterGraph;
use crate::{Control, Error, Result};

impl LiveWire {
    /// Returns the cost of the shortest path from the last anchor to `point`.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{LiveWire, WireCost, LiveWireOptions}};
    /// # let options = LiveWireOptions::default().with_cost(WireCost::Given);
    /// # let costs = ImageView::interleaved(&[1u8; 9], &[3, 3], 1)?;
    /// # let mut wire = LiveWire::new(&costs, &options, Control::NONE)?;
    /// # for point in [[0, 0], [0, 2], [2, 2]] { wire.anchor(point, Control::NONE)?; }
    /// // `wire` has anchors at [0, 0], [0, 2] and [2, 2], on 3 by 3 pixels that each cost 1.
    /// assert_eq!(wire.cost_to([2, 0], Control::NONE)?, 2.0);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails as [`Self::path_to`] does.
    pub fn cost_to(&mut self, point: Pixel, control: Control) -> Result<f64> {
        let target = self.snap(point, self.options.snap)?;
        let target_node = self.search_until_settled(target, control)?;
        Ok(self.search.distance(target_node))
    }

    /// Expands the search from the last anchor by about `pixel_count` pixels, so that later path
    /// queries return sooner. Returns whether unexpanded pixels may remain. No result changes.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{LiveWire, LiveWireOptions}};
    /// # let image = ImageView::interleaved(&[1u8; 9], &[3, 3], 1)?;
    /// # let mut wire = LiveWire::new(&image, &LiveWireOptions::default(), Control::NONE)?;
    /// wire.anchor([0, 0], Control::NONE)?;
    /// while wire.search_ahead(8192, Control::NONE)? {}
    /// assert_eq!(wire.path_to([0, 2], Control::NONE)?.len(), 3);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if there is no anchor, an allocation fails, or the call is canceled.
    pub fn search_ahead(&mut self, pixel_count: usize, control: Control) -> Result<bool> {
        let last_anchor = self.tracing.outline.last().copied().unwrap_or_default();
        self.search_until_settled(last_anchor, control)?;
        let target_scan_count = self.search.scan_count().saturating_add(pixel_count);
        let result = self.search.run(&mut RasterGraph(&mut self.cost_map), control, |search| {
            search.scan_count() >= target_scan_count
        });
        result.inspect_err(|error| self.record_search_error(error))?;
        Ok(self.search.scan_count() >= target_scan_count)
    }

    /// Returns the shortest path from the last anchor to `target`, including both endpoints.
    pub(super) fn find_shortest_path(
        &mut self,
        target: Pixel,
        control: Control,
    ) -> Result<Vec<Pixel>> {
        let target_node = self.search_until_settled(target, control)?;
        let to_pixel = |node: u32| {
            let [_, row, column] =
                self.grid().unravel_index(node as usize - self.cost_map.node_offset());
            [row, column]
        };
        let mut path: Vec<_> = self.search.trace_path(target_node).map(to_pixel).collect();
        path.reverse();
        Ok(path)
    }

    /// Runs the search until the distance to `target` is final, and returns its node index.
    fn search_until_settled(&mut self, target: Pixel, control: Control) -> Result<u32> {
        let contour = &self.tracing.outline;
        let Some(&source) = contour.last() else {
            return Err(Error::invalid_argument(
                "the outline",
                "no anchors",
                "started with an anchor",
            ));
        };
        let [source_node, target_node] = [source, target].map(|[row, column]| {
            (self.cost_map.node_offset() + self.grid().ravel_index([0, row, column])) as u32
        });
        if !self.is_search_current {
            if self.options.training {
                let window_start = contour.len().saturating_sub(TRAINING_WINDOW_LENGTH);
                self.cost_map.train(&contour[window_start..])?;
            }
            self.search.restart([source_node])?;
        }
        self.is_search_current = true;
        if !self.search.is_settled(target_node) {
            self.cost_map.compute_tiles_between([source, target], control)?;
            let result = self.search.run(&mut RasterGraph(&mut self.cost_map), control, |search| {
                search.is_settled(target_node)
            });
            result.inspect_err(|error| self.record_search_error(error))?;
        }
        let is_reachable =
            self.search.is_settled(target_node) && self.search.distance(target_node).is_finite();
        let actual = format_args!("({}, {})", target[0], target[1]);
        require(is_reachable, "point", actual, "connected to the anchor by valid pixels")?;
        Ok(target_node)
    }

    /// A canceled search can resume. After any other error it must restart.
    fn record_search_error(&mut self, error: &Error) {
        self.is_search_current = *error == Error::Cancelled;
    }
}
