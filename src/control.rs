//! Cancellation and progress reporting.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};

use crate::{Error, Result};

/// Shared state through which another thread reads a call's progress and cancels it.
///
/// ```
/// # use partita::{ImageView, Monitor, methods::potts};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let monitor = Monitor::default();
/// std::thread::scope(|scope| {
///     let call = scope.spawn(|| potts(&image, 0.1, monitor.control()));
///     println!("{:.0}% done", 100.0 * monitor.progress());
///     assert!(call.join().unwrap().is_ok());
/// });
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Monitor {
    is_cancelled: AtomicBool,
    /// The bits of a non-negative `f32`, which have the same order as its value.
    progress_bits: AtomicU32,
}

impl Monitor {
    /// Returns the handle to pass to the monitored call.
    ///
    /// ```
    /// # use partita::{ImageView, Monitor, methods::potts};
    /// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
    /// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
    /// // `image` is 40 by 60, dark on the left and bright on the right.
    /// let monitor = Monitor::default();
    /// assert_eq!(potts(&image, 0.1, monitor.control())?.count(), 2);
    /// # Ok::<(), partita::Error>(())
    /// ```
    #[must_use]
    pub fn control(&self) -> Control<'_> {
        Control { monitor: Some(self), ..Control::NONE }
    }

    /// Requests cancellation: the call returns [`Error::Cancelled`] at its next check.
    ///
    /// ```
    /// # use partita::{Error, ImageView, Monitor, methods::potts};
    /// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
    /// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
    /// // `image` is 40 by 60, dark on the left and bright on the right.
    /// let monitor = Monitor::default();
    /// monitor.cancel();
    /// assert_eq!(potts(&image, 0.1, monitor.control()), Err(Error::Cancelled));
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Returns the completed fraction of the work, from 0 to 1. It never decreases.
    ///
    /// ```
    /// # use partita::{ImageView, Monitor, methods::potts};
    /// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
    /// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
    /// // `image` is 40 by 60, dark on the left and bright on the right.
    /// let monitor = Monitor::default();
    /// assert_eq!(monitor.progress(), 0.0);
    /// potts(&image, 0.1, monitor.control())?;
    /// assert!(monitor.progress() > 0.5);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn progress(&self) -> f32 {
        f32::from_bits(self.progress_bits.load(Relaxed))
    }
}

/// A call's handle to its [`Monitor`], covering a subrange of the overall progress.
///
/// ```
/// # use partita::{Control, ImageView, Monitor, methods::potts};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let monitor = Monitor::default();
/// assert_eq!(potts(&image, 0.1, Control::NONE)?, potts(&image, 0.1, monitor.control())?);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Control<'a> {
    monitor: Option<&'a Monitor>,
    progress_start: f32,
    progress_span: f32,
}

impl Default for Control<'_> {
    fn default() -> Self {
        Self::NONE
    }
}

impl<'a> Control<'a> {
    /// The handle for a call without progress reporting or cancellation.
    pub const NONE: Self = Self { monitor: None, progress_start: 0.0, progress_span: 1.0 };

    /// Returns the handle for a stage that covers the fractions `start..end` of this handle's
    /// progress range.
    pub(crate) fn for_stage(self, start: f32, end: f32) -> Self {
        Self {
            progress_start: self.progress_start + start * self.progress_span,
            progress_span: (end - start) * self.progress_span,
            ..self
        }
    }

    /// Returns the handle for a stage that can be canceled but does not advance the progress.
    pub(crate) fn without_progress(self) -> Self {
        self.for_stage(0.0, 0.0)
    }

    /// Returns the handle for step `index` of `step_count` equal steps.
    pub(crate) fn for_step(self, index: usize, step_count: usize) -> Self {
        self.for_stage(index as f32 / step_count as f32, (index + 1) as f32 / step_count as f32)
    }

    /// Fails with [`Error::Cancelled`] if cancellation was requested.
    pub(crate) fn check_cancellation(self) -> Result<()> {
        match self.monitor {
            Some(monitor) if monitor.is_cancelled.load(Relaxed) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }

    /// Records that `completed` of `total` items are finished, and checks for cancellation.
    pub(crate) fn report_progress(self, completed: usize, total: usize) -> Result<()> {
        if let Some(monitor) = self.monitor {
            let advance = self.progress_span * completed as f32 / total.max(1) as f32;
            let progress = (self.progress_start + advance).min(1.0);
            monitor.progress_bits.fetch_max(progress.to_bits(), Relaxed);
        }
        self.check_cancellation()
    }

    /// Creates a progress counter for `total` items that threads finish in any order.
    pub(crate) fn create_counter(self, total: usize) -> ProgressCounter<'a> {
        ProgressCounter { control: self, completed: AtomicUsize::new(0), total }
    }
}

/// A thread-safe count of completed items that reports progress to a [`Control`].
pub(crate) struct ProgressCounter<'a> {
    control: Control<'a>,
    completed: AtomicUsize,
    total: usize,
}

impl ProgressCounter<'_> {
    /// Records `item_count` more completed items, and checks for cancellation.
    pub(crate) fn add(&self, item_count: usize) -> Result<()> {
        let completed = self.completed.fetch_add(item_count, Relaxed) + item_count;
        self.control.report_progress(completed, self.total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_progress_is_monotonic() {
        let monitor = Monitor::default();
        monitor.control().for_stage(0.5, 1.0).for_step(1, 2).report_progress(1, 2).unwrap();
        monitor.control().report_progress(1, 10).unwrap();
        assert_eq!(monitor.progress(), 0.875);
    }

    #[test]
    fn counter_reports_cancellation() {
        let monitor = Monitor::default();
        monitor.cancel();
        assert_eq!(monitor.control().create_counter(3).add(1), Err(Error::Cancelled));
    }
}
