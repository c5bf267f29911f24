//! The options of the automatic methods. Their defaults are those of the Rust interface.

use bytemuck::Contiguous;

use super::pointers::{borrow_slice, parse_enum, read_nullable};
use crate::boundaries::{self, Network};
use crate::cluster::{self, Bandwidth, ModeSearchOptions};
use crate::methods;
use crate::{Result, memory};

/// The boundary detector.
#[repr(u32)]
#[derive(Debug, Clone, Copy, Contiguous)]
#[allow(dead_code, reason = "some variants are constructed only in C")]
pub enum Detector {
    /// The trained detector for 2-D grayscale and sRGB images if it is compiled in, and otherwise
    /// the untrained one. An image of many small objects uses its gradient magnitude instead.
    Auto = 0,
    /// The compiled-in neural network. Its weights are licensed for non-commercial research.
    Trained = 1,
    /// Brightness, color and texture gradients, for any band count in 2-D or 3-D.
    Untrained = 2,
}

/// The options of `partita_segment` and `partita_contour_hierarchy`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct BoundaryOptions {
    /// A `PartitaDetector`.
    pub detector: u32,
    /// NULL, or the contents of a trained network's safetensors file, which overrides `detector`.
    pub model: *const u8,
    /// The size of `model` in bytes.
    pub model_size: usize,
    /// A larger image is downsampled to this many pixels for boundary detection. 0 is automatic.
    pub working_pixels: usize,
}

/// Returns the default options of `partita_segment` and `partita_contour_hierarchy`.
#[unsafe(no_mangle)]
pub extern "C" fn partita_boundary_defaults() -> BoundaryOptions {
    let detector = Detector::Auto as u32;
    BoundaryOptions { detector, model: std::ptr::null(), model_size: 0, working_pixels: 0 }
}

/// Validated [`BoundaryOptions`], which own the network that [`boundaries::BoundaryOptions`] borrows.
pub(super) struct OwnedBoundaryOptions {
    detector: Detector,
    network: Option<Network>,
    working_pixels: usize,
}

impl OwnedBoundaryOptions {
    pub(super) unsafe fn from_pointer(options: *const BoundaryOptions) -> Result<Self> {
        let BoundaryOptions { detector, model, model_size, working_pixels } =
            read_nullable("options", options)?.unwrap_or(partita_boundary_defaults());
        let network = if model.is_null() && model_size == 0 {
            None
        } else {
            Some(Network::from_safetensors(borrow_slice("model", model, model_size)?)?)
        };
        Ok(Self { detector: parse_enum("detector", detector)?, network, working_pixels })
    }

    pub(super) fn as_options(&self) -> boundaries::BoundaryOptions<'_> {
        let detector = match (&self.network, self.detector) {
            (Some(network), _) => boundaries::Detector::Network(network),
            (None, Detector::Auto) => boundaries::Detector::Auto,
            (None, Detector::Trained) => boundaries::Detector::Trained,
            (None, Detector::Untrained) => boundaries::Detector::Untrained,
        };
        let working_pixels = (self.working_pixels > 0).then_some(self.working_pixels);
        boundaries::BoundaryOptions { detector, working_pixels }
    }
}

/// The pixel neighborhood.
#[repr(u32)]
#[derive(Debug, Clone, Copy, Contiguous)]
pub enum Connectivity {
    /// 4 neighbors in 2-D and 6 in 3-D.
    Face = 1,
    /// 8 neighbors in 2-D and 18 in 3-D.
    Edge = 2,
    /// 8 neighbors in 2-D and 26 in 3-D.
    Full = 3,
}

/// The options of `partita_felzenszwalb`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FelzenszwalbOptions {
    /// The paper's k, for values scaled to [0, 255]. Larger values give larger regions.
    pub scale: f32,
    /// The standard deviation of the Gaussian filter, in pixels of the finest axis.
    pub sigma: f32,
    /// Regions with fewer pixels are merged into a neighbor.
    pub min_size: usize,
    /// A `PartitaConnectivity`.
    pub connectivity: u32,
}

/// Returns the default options of `partita_felzenszwalb`.
#[unsafe(no_mangle)]
pub extern "C" fn partita_felzenszwalb_defaults() -> FelzenszwalbOptions {
    let methods::FelzenszwalbOptions { scale, sigma, min_size, connectivity } =
        methods::FelzenszwalbOptions::default();
    let connectivity = match connectivity {
        crate::Connectivity::Face => Connectivity::Face,
        crate::Connectivity::Edge => Connectivity::Edge,
        crate::Connectivity::Full => Connectivity::Full,
    };
    FelzenszwalbOptions { scale, sigma, min_size, connectivity: connectivity as u32 }
}

impl FelzenszwalbOptions {
    /// Converts `options`, or the defaults if it is null, to the Rust options.
    pub(super) unsafe fn convert_pointer(
        options: *const Self,
    ) -> Result<methods::FelzenszwalbOptions> {
        let Self { scale, sigma, min_size, connectivity } =
            read_nullable("options", options)?.unwrap_or(partita_felzenszwalb_defaults());
        let connectivity = match parse_enum("connectivity", connectivity)? {
            Connectivity::Face => crate::Connectivity::Face,
            Connectivity::Edge => crate::Connectivity::Edge,
            Connectivity::Full => crate::Connectivity::Full,
        };
        Ok(methods::FelzenszwalbOptions { scale, sigma, min_size, connectivity })
    }
}

/// The kernel of the density estimate.
#[repr(u32)]
#[derive(Debug, Clone, Copy, Contiguous)]
pub enum Kernel {
    /// Samples within the bandwidth have equal weights in the mean, and the others weight 0.
    Epanechnikov = 0,
    /// The bandwidth is the standard deviation.
    Gaussian = 1,
}

/// The options of `partita_mean_shift`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct MeanShiftOptions {
    /// The spatial bandwidth, in pixels of the finest axis.
    pub spatial_bandwidth: f32,
    /// The range bandwidth, in L*u*v* units for color. Other bands have their data range scaled to
    /// [0, 100]. With more than 8 bands, it is multiplied by sqrt(bands / 3).
    pub range_bandwidth: f64,
    /// NULL, or a row-major covariance matrix over the bands, which overrides `range_bandwidth`.
    /// For per-band bandwidths, put their squares on the diagonal.
    pub range_matrix: *const f64,
    /// The number of elements of `range_matrix`: the square of the band count.
    pub range_matrix_len: usize,
    /// Regions with fewer pixels are merged into a neighbor.
    pub min_size: usize,
    /// A `PartitaKernel`.
    pub kernel: u32,
    /// Whether every pixel's trajectory runs to convergence. If 0, trajectories that meet are
    /// merged.
    pub exact: i32,
    /// The maximum number of iterations of a trajectory.
    pub max_iter: usize,
    /// A trajectory has converged after a shift of at most this many bandwidths.
    pub tol: f64,
}

/// Returns the default options of `partita_mean_shift`.
#[unsafe(no_mangle)]
pub extern "C" fn partita_mean_shift_defaults() -> MeanShiftOptions {
    let defaults = methods::MeanShiftOptions::default();
    let kernel = match defaults.kernel {
        cluster::Kernel::Epanechnikov => Kernel::Epanechnikov,
        cluster::Kernel::Gaussian => Kernel::Gaussian,
    };
    MeanShiftOptions {
        spatial_bandwidth: defaults.spatial_bandwidth,
        range_bandwidth: match defaults.range_bandwidth {
            Bandwidth::Scalar(bandwidth) => bandwidth,
            _ => f64::NAN,
        },
        range_matrix: std::ptr::null(),
        range_matrix_len: 0,
        min_size: defaults.min_size,
        kernel: kernel as u32,
        exact: defaults.exact.into(),
        max_iter: defaults.seeking.max_iter,
        tol: defaults.seeking.tol,
    }
}

impl MeanShiftOptions {
    /// Converts `options`, or the defaults if it is null, to the Rust options.
    pub(super) unsafe fn convert_pointer(
        options: *const Self,
    ) -> Result<methods::MeanShiftOptions> {
        let options = read_nullable("options", options)?.unwrap_or(partita_mean_shift_defaults());
        let range_bandwidth = match (options.range_matrix, options.range_matrix_len) {
            (matrix, 0) if matrix.is_null() => Bandwidth::Scalar(options.range_bandwidth),
            (matrix, len) => {
                Bandwidth::Matrix(memory::copy_slice(borrow_slice("range_matrix", matrix, len)?)?)
            }
        };
        Ok(methods::MeanShiftOptions {
            spatial_bandwidth: options.spatial_bandwidth,
            range_bandwidth,
            min_size: options.min_size,
            kernel: match parse_enum("kernel", options.kernel)? {
                Kernel::Epanechnikov => cluster::Kernel::Epanechnikov,
                Kernel::Gaussian => cluster::Kernel::Gaussian,
            },
            exact: options.exact != 0,
            seeking: ModeSearchOptions { max_iter: options.max_iter, tol: options.tol },
        })
    }
}

/// The options of `partita_swa`. Features are L*a*b* for sRGB, and other bands are scaled to
/// [0, 100].
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct SwaOptions {
    /// The affinity of neighboring pixels is exp(-theta d), where d is their L1 feature distance.
    pub theta: f32,
    /// A node becomes a seed if less than this fraction of its edge weight goes to seeds. It is at
    /// most 0.5.
    pub beta: f32,
    /// The counterpart of `theta` for the means of two aggregates.
    pub mean_weight: f32,
    /// The counterpart of `theta` for their standard deviations at each finer scale.
    pub variance_weight: f32,
    /// The counterpart of `theta` for their elongations and orientations.
    pub shape_weight: f32,
    /// The standard deviation of the Gaussian filter, in pixels.
    pub sigma: f32,
    /// The leaves are the nodes of the first level whose mean node size is this many pixels.
    pub leaf_size: usize,
}

/// Returns the default options of `partita_swa`.
#[unsafe(no_mangle)]
pub extern "C" fn partita_swa_defaults() -> SwaOptions {
    let methods::SwaOptions {
        theta,
        beta,
        mean_weight,
        variance_weight,
        shape_weight,
        sigma,
        leaf_size,
    } = methods::SwaOptions::default();
    SwaOptions { theta, beta, mean_weight, variance_weight, shape_weight, sigma, leaf_size }
}

impl SwaOptions {
    /// Converts `options`, or the defaults if it is null, to the Rust options.
    pub(super) unsafe fn convert_pointer(options: *const Self) -> Result<methods::SwaOptions> {
        let Self { theta, beta, mean_weight, variance_weight, shape_weight, sigma, leaf_size } =
            read_nullable("options", options)?.unwrap_or(partita_swa_defaults());
        Ok(methods::SwaOptions {
            theta,
            beta,
            mean_weight,
            variance_weight,
            shape_weight,
            sigma,
            leaf_size,
        })
    }
}
