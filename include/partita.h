// Partita: image segmentation for photos, rasters, volumes and video. C99 and C++11 or later.
//
// These rules hold for every function:
//
// - A pointer must be valid throughout the call. NULL and misaligned pointers are rejected, except
//   that NULL `options` and `runner` select the defaults, and where a function says otherwise.
// - The caller owns all arrays, and no pointer to one is retained. The whole address range of an
//   input, from its lowest sample to its highest, must be readable and unchanged during the call.
// - Only the samples of an output are written, and only on success. It may overlap an input.
// - A failed call leaves its handle unchanged. A failed constructor sets its handle to NULL.
// - An int32_t field whose comment starts with "Whether" is a boolean: 0 is false, and any other
//   value is true.
// - Functions may be called from any thread, and from a forked child process.

#ifndef PARTITA_H
#define PARTITA_H

// Generated from src/bindings/c by `make c-header`. Do not edit.

#include <stddef.h>
#include <stdint.h>

#define PARTITA_VERSION "0.1.0"

// The status code of a call. After a failure, `partita_last_error` returns the error message.
enum PartitaStatus
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The call succeeded.
    PARTITA_STATUS_OK = 0,
    // An argument is invalid.
    PARTITA_STATUS_INVALID_ARGUMENT = 1,
    // The input exceeds a limit, such as 2^31 - 1 pixels.
    PARTITA_STATUS_TOO_LARGE = 2,
    // Memory could not be allocated, or threads could not be started.
    PARTITA_STATUS_OUT_OF_MEMORY = 3,
    // The progress callback canceled the call.
    PARTITA_STATUS_CANCELLED = 4,
    // A bug in Partita. A canvas or live-wire that the call used can only be freed.
    PARTITA_STATUS_INTERNAL_ERROR = 5,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum PartitaStatus PartitaStatus;
#else
typedef uint32_t PartitaStatus;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The type of an array's samples, in native byte order.
enum PartitaType
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // `uint8_t`
    PARTITA_TYPE_U8 = 1,
    // `uint16_t`
    PARTITA_TYPE_U16 = 2,
    // `int16_t`
    PARTITA_TYPE_I16 = 3,
    // `int32_t`
    PARTITA_TYPE_I32 = 4,
    // `float`
    PARTITA_TYPE_F32 = 5,
    // `double`
    PARTITA_TYPE_F64 = 6,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum PartitaType PartitaType;
#else
typedef uint32_t PartitaType;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The boundary detector.
enum PartitaDetector
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The trained detector for 2-D grayscale and sRGB images if it is compiled in, and otherwise
    // the untrained one. An image of many small objects uses its gradient magnitude instead.
    PARTITA_DETECTOR_AUTO = 0,
    // The compiled-in neural network. Its weights are licensed for non-commercial research.
    PARTITA_DETECTOR_TRAINED = 1,
    // Brightness, color and texture gradients, for any band count in 2-D or 3-D.
    PARTITA_DETECTOR_UNTRAINED = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum PartitaDetector PartitaDetector;
#else
typedef uint32_t PartitaDetector;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The pixel neighborhood.
enum PartitaConnectivity
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // 4 neighbors in 2-D and 6 in 3-D.
    PARTITA_CONNECTIVITY_FACE = 1,
    // 8 neighbors in 2-D and 18 in 3-D.
    PARTITA_CONNECTIVITY_EDGE = 2,
    // 8 neighbors in 2-D and 26 in 3-D.
    PARTITA_CONNECTIVITY_FULL = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum PartitaConnectivity PartitaConnectivity;
#else
typedef uint32_t PartitaConnectivity;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The kernel of the density estimate.
enum PartitaKernel
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Samples within the bandwidth have equal weights in the mean, and the others weight 0.
    PARTITA_KERNEL_EPANECHNIKOV = 0,
    // The bandwidth is the standard deviation.
    PARTITA_KERNEL_GAUSSIAN = 1,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum PartitaKernel PartitaKernel;
#else
typedef uint32_t PartitaKernel;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// When to apply the tightness prior, which requires an object to come near every side of its box.
enum PartitaTight
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The prior is never applied.
    PARTITA_TIGHT_NEVER = 0,
    // The prior is always applied.
    PARTITA_TIGHT_ALWAYS = 1,
    // The prior is applied only if the object would otherwise collapse.
    PARTITA_TIGHT_AUTO = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum PartitaTight PartitaTight;
#else
typedef uint32_t PartitaTight;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The values of a GrabCut trimap.
enum PartitaMark
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The cut determines the label.
    PARTITA_MARK_UNKNOWN = 0,
    // A hard object constraint.
    PARTITA_MARK_OBJECT = 1,
    // A hard background constraint.
    PARTITA_MARK_BACKGROUND = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum PartitaMark PartitaMark;
#else
typedef uint32_t PartitaMark;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The cost function of a live-wire: the cost per unit length of a link between adjacent pixels.
enum PartitaWireCost
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Mortensen and Barrett's zero-crossing, gradient magnitude and gradient direction terms.
    PARTITA_WIRE_COST_SCISSORS = 0,
    // The maximum derivative perpendicular to any link, minus that perpendicular to this link.
    PARTITA_WIRE_COST_FILTER = 1,
    // The mean of the link's two pixels. The image is one band of costs from 0 to 1e12.
    PARTITA_WIRE_COST_GIVEN = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum PartitaWireCost PartitaWireCost;
#else
typedef uint32_t PartitaWireCost;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A copy of an image with an editable seed map. Its cuts are faster than `partita_graph_cut` and
// `partita_grabcut`, and give the same results. It allows one call at a time.
typedef struct PartitaCanvas PartitaCanvas;

// A finest partition, and the sequence of merges that coarsens it. It is immutable, so threads
// may share it.
typedef struct PartitaHierarchy PartitaHierarchy;

// An interactive contour that follows image edges between the anchors that the user selects. It
// owns a copy of a 2-D image, and allows one call at a time.
typedef struct PartitaLiveWire PartitaLiveWire;

// A strided input or output array that the caller owns. Initialize it with `partita_array_2d` or
// `partita_array_3d`, and change the strides for any other layout.
//
// Band `b` of the pixel at row `y` and column `x` is `y * strides[0] + x * strides[1] +
// b * band_stride` bytes after `data`. Strides may be negative. `data` and the strides must be
// multiples of the sample size, and samples must not overlap.
typedef struct PartitaArray {
    // The address of the first band of the first pixel. An input is never written.
    void *data;
    // A `PartitaType`.
    uint32_t sample_type;
    // The number of spatial axes: 2 or 3.
    uint32_t ndim;
    // The numbers of rows and columns; or of slices, rows and columns.
    size_t shape[3];
    // The offset in bytes between adjacent pixels along each axis of `shape`.
    ptrdiff_t strides[3];
    // The number of samples per pixel. It is 1 for every array except an image's samples.
    size_t bands;
    // The offset in bytes between adjacent bands.
    ptrdiff_t band_stride;
} PartitaArray;

// The options of `partita_graph_cut`.
typedef struct PartitaGraphCutOptions {
    // The weight of the boundary term, as a multiple of the default.
    float smoothness;
    // Whether each connected component must contain a seed of its id. The id with the most pixels
    // on the image border is exempt.
    int32_t connected;
    // Whether to minimize only the boundary term, at full resolution. The other options then have
    // no effect.
    int32_t edges_only;
} PartitaGraphCutOptions;

// The options of `partita_grabcut`.
typedef struct PartitaGrabCutOptions {
    // The weight of the boundary term, as a multiple of the default.
    float smoothness;
    // A `PartitaTight`.
    uint32_t tight;
    // The maximum number of iterations of model fitting and cutting.
    size_t max_iter;
} PartitaGrabCutOptions;

// An image's samples and metadata. Initialize it with `partita_image`.
typedef struct PartitaImage {
    // The samples, with any number of bands. A pixel with a NaN or infinite sample is nodata. They
    // are read in place, unless a stride is negative or the type is `PARTITA_TYPE_I32`.
    struct PartitaArray samples;
    // The validity mask, which is ignored if `mask.data` is NULL. A pixel where it is 0 is nodata:
    // it gets label 0 and affects no other pixel.
    struct PartitaArray mask;
    // The pixel spacing along each axis of `samples.shape`. Only the ratios matter.
    double spacing[3];
    // The minimum and maximum of the data range. Two zeros select 0 to 255 for `uint8_t`, 0 to 1
    // for floats within that range, and otherwise the range of the valid pixels without hot
    // pixels.
    double data_range[2];
    // Whether to rescale the samples. Use 0 for features, which have no data range or color space.
    int32_t rescale;
    // Whether three bands are sRGB, in that order, and a constant fourth band is padding.
    int32_t color;
} PartitaImage;

// The execution settings of a call. NULL, or all zeros, selects every core and no callback.
typedef struct PartitaRunner {
    // The maximum number of threads, or 0 for all cores available to the process. Results do not
    // depend on it.
    size_t threads;
    // NULL, or a callback that is invoked on the calling thread with the completed fraction of
    // the work: with 0 at the start, then every 25 ms, and with 1 after success. A nonzero return
    // value cancels the remaining work. It must return normally, without an exception or longjmp.
    int32_t (*progress)(float fraction, void *context);
    // User data that is passed to `progress`.
    void *context;
} PartitaRunner;

// A half-open bounding box, along the axes of the image's `shape`. It is clipped to the image.
typedef struct PartitaBounds {
    // The inclusive start along each axis.
    ptrdiff_t start[3];
    // The exclusive end along each axis.
    ptrdiff_t stop[3];
} PartitaBounds;

// The options of `partita_swa`. Features are L*a*b* for sRGB, and other bands are scaled to
// [0, 100].
typedef struct PartitaSwaOptions {
    // The affinity of neighboring pixels is exp(-theta d), where d is their L1 feature distance.
    float theta;
    // A node becomes a seed if less than this fraction of its edge weight goes to seeds. It is at
    // most 0.5.
    float beta;
    // The counterpart of `theta` for the means of two aggregates.
    float mean_weight;
    // The counterpart of `theta` for their standard deviations at each finer scale.
    float variance_weight;
    // The counterpart of `theta` for their elongations and orientations.
    float shape_weight;
    // The standard deviation of the Gaussian filter, in pixels.
    float sigma;
    // The leaves are the nodes of the first level whose mean node size is this many pixels.
    size_t leaf_size;
} PartitaSwaOptions;

// The options of `partita_segment` and `partita_contour_hierarchy`.
typedef struct PartitaBoundaryOptions {
    // A `PartitaDetector`.
    uint32_t detector;
    // NULL, or the contents of a trained network's safetensors file, which overrides `detector`.
    const uint8_t *model;
    // The size of `model` in bytes.
    size_t model_size;
    // A larger image is downsampled to this many pixels for boundary detection. 0 is automatic.
    size_t working_pixels;
} PartitaBoundaryOptions;

// The leaf count and the merge levels of a hierarchy.
typedef struct PartitaMerges {
    // The number of regions in the finest partition.
    size_t leaves;
    // The number of merges. Each reduces the number of regions by one.
    size_t count;
    // The level of each merge, ascending within 0 to 1. The hierarchy owns this array.
    const float *levels;
} PartitaMerges;

// The options of `partita_live_wire_new`.
typedef struct PartitaLiveWireOptions {
    // A `PartitaWireCost`.
    uint32_t cost;
    // The standard deviation of the Gaussian filter, from 0 to 32 pixels, or -1 for the default of
    // the cost function.
    float sigma;
    // The cursor snap radius in pixels. Each point moves to the strongest edge within it.
    float snap;
    // Whether `PARTITA_WIRE_COST_SCISSORS` is trained on the most recent pixels at each anchor.
    int32_t training;
    // Path cooling: a prefix of the live path that is unchanged for this many cursor moves is
    // anchored. 0 disables it.
    size_t cooling;
} PartitaLiveWireOptions;

// The coordinates of a pixel in a 2-D image.
typedef struct PartitaPoint {
    // The row index, from 0 at the top.
    int32_t row;
    // The column index, from 0 at the left.
    int32_t column;
} PartitaPoint;

// A sequence of points that a live-wire owns. It is valid until that live-wire returns another
// path or is freed.
typedef struct PartitaPath {
    // The points, in order along the contour.
    const struct PartitaPoint *points;
    // The number of points.
    size_t count;
} PartitaPath;

// The options of `partita_felzenszwalb`.
typedef struct PartitaFelzenszwalbOptions {
    // The paper's k, for values scaled to [0, 255]. Larger values give larger regions.
    float scale;
    // The standard deviation of the Gaussian filter, in pixels of the finest axis.
    float sigma;
    // Regions with fewer pixels are merged into a neighbor.
    size_t min_size;
    // A `PartitaConnectivity`.
    uint32_t connectivity;
} PartitaFelzenszwalbOptions;

// The options of `partita_mean_shift`.
typedef struct PartitaMeanShiftOptions {
    // The spatial bandwidth, in pixels of the finest axis.
    float spatial_bandwidth;
    // The range bandwidth, in L*u*v* units for color. Other bands have their data range scaled to
    // [0, 100]. With more than 8 bands, it is multiplied by sqrt(bands / 3).
    double range_bandwidth;
    // NULL, or a row-major covariance matrix over the bands, which overrides `range_bandwidth`.
    // For per-band bandwidths, put their squares on the diagonal.
    const double *range_matrix;
    // The number of elements of `range_matrix`: the square of the band count.
    size_t range_matrix_len;
    // Regions with fewer pixels are merged into a neighbor.
    size_t min_size;
    // A `PartitaKernel`.
    uint32_t kernel;
    // Whether every pixel's trajectory runs to convergence. If 0, trajectories that meet are
    // merged.
    int32_t exact;
    // The maximum number of iterations of a trajectory.
    size_t max_iter;
    // A trajectory has converged after a shift of at most this many bandwidths.
    double tol;
} PartitaMeanShiftOptions;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns the library's version, such as "0.1.0". It should equal `PARTITA_VERSION`.
const char *partita_version(void);

// Describes a contiguous, row-major 2-D array with interleaved bands.
struct PartitaArray partita_array_2d(const void *data,
                                     uint32_t sample_type,
                                     size_t row_count,
                                     size_t column_count,
                                     size_t band_count);

// Describes a contiguous, row-major volume or video with interleaved bands.
struct PartitaArray partita_array_3d(const void *data,
                                     uint32_t sample_type,
                                     size_t slice_count,
                                     size_t row_count,
                                     size_t column_count,
                                     size_t band_count);

// Returns the default options of `partita_graph_cut`.
struct PartitaGraphCutOptions partita_graph_cut_defaults(void);

// Returns the default options of `partita_grabcut`.
struct PartitaGrabCutOptions partita_grabcut_defaults(void);

// Segments an image by graph cuts, assigning each valid pixel one of the ids in `seeds`, where 0
// means no seed. Nodata pixels get 0. `seeds` and `labels` have the image's shape and integer
// types.
PartitaStatus partita_graph_cut(const struct PartitaImage *image,
                                const struct PartitaArray *seeds,
                                const struct PartitaGraphCutOptions *options,
                                const struct PartitaRunner *runner,
                                const struct PartitaArray *labels);

// Extracts an object with GrabCut (Rother et al.), and sets `mask` to 1 on it and 0 elsewhere. One
// of `bounds` and `trimap` may be NULL. `trimap` has an integer type, and a `PartitaMark` for each
// pixel.
PartitaStatus partita_grabcut(const struct PartitaImage *image,
                              const struct PartitaBounds *bounds,
                              const struct PartitaArray *trimap,
                              const struct PartitaGrabCutOptions *options,
                              const struct PartitaRunner *runner,
                              const struct PartitaArray *mask);

// Estimates an alpha matte within `width` pixels, from 1 to 100, of the boundary of `mask`.
// `alpha` holds floats or doubles, and receives opacities from 0 to 1.
PartitaStatus partita_matte(const struct PartitaImage *image,
                            const struct PartitaArray *mask,
                            float width,
                            const struct PartitaRunner *runner,
                            const struct PartitaArray *alpha);

// Creates a canvas with no seeds. Free it with `partita_canvas_free`.
PartitaStatus partita_canvas_new(const struct PartitaImage *image,
                                 const struct PartitaRunner *runner,
                                 struct PartitaCanvas **canvas);

// Draws a polyline of `seed_id` through `point_count` points. Each is a row and a column, or in a
// volume a slice, a row and a column. The brush is a disk of `radius` pixels within a slice. A
// `seed_id` of 0 erases.
PartitaStatus partita_canvas_add_stroke(struct PartitaCanvas *canvas,
                                        const double *points,
                                        size_t point_count,
                                        double radius,
                                        int32_t seed_id,
                                        const struct PartitaRunner *runner);

// Copies the nonzero elements of `marks`, an integer array of the image's shape, into the seed
// map.
PartitaStatus partita_canvas_add_marks(struct PartitaCanvas *canvas,
                                       const struct PartitaArray *marks,
                                       const struct PartitaRunner *runner);

// Reverts the last edit. `undone`, unless NULL, receives 1 if there was an edit, and otherwise 0.
PartitaStatus partita_canvas_undo(struct PartitaCanvas *canvas, int32_t *undone);

// Copies the seed map to `marks`.
PartitaStatus partita_canvas_marks(struct PartitaCanvas *canvas,
                                   const struct PartitaRunner *runner,
                                   const struct PartitaArray *marks);

// Runs `partita_graph_cut` with the seed map of the canvas as `seeds`.
PartitaStatus partita_canvas_graph_cut(struct PartitaCanvas *canvas,
                                       const struct PartitaGraphCutOptions *options,
                                       const struct PartitaRunner *runner,
                                       const struct PartitaArray *labels);

// Runs `partita_grabcut` with the seed map of the canvas as `trimap`.
PartitaStatus partita_canvas_grabcut(struct PartitaCanvas *canvas,
                                     const struct PartitaBounds *bounds,
                                     const struct PartitaGrabCutOptions *options,
                                     const struct PartitaRunner *runner,
                                     const struct PartitaArray *mask);

// Frees a canvas. NULL is ignored.
void partita_canvas_free(struct PartitaCanvas *canvas);

// Builds a hierarchy with segmentation by weighted aggregation (Sharon et al.). Free it with
// `partita_hierarchy_free`.
PartitaStatus partita_swa(const struct PartitaImage *image,
                          const struct PartitaSwaOptions *options,
                          const struct PartitaRunner *runner,
                          struct PartitaHierarchy **hierarchy);

// Builds the contour hierarchy that `partita_segment` cuts. The cut at level 0.5 best matches
// human segmentations. Free it with `partita_hierarchy_free`.
PartitaStatus partita_contour_hierarchy(const struct PartitaImage *image,
                                        const struct PartitaBoundaryOptions *options,
                                        const struct PartitaRunner *runner,
                                        struct PartitaHierarchy **hierarchy);

// Cuts a hierarchy into `n_segments` regions: at least one per connected component of valid
// pixels, and at most one per leaf. `labels` and `count` are as in `partita_segment`.
PartitaStatus partita_hierarchy_cut_into(const struct PartitaHierarchy *hierarchy,
                                         size_t n_segments,
                                         const struct PartitaRunner *runner,
                                         const struct PartitaArray *labels,
                                         size_t *count);

// Cuts a hierarchy by applying every merge whose level is at most `threshold`. `labels` and
// `count` are as in `partita_segment`.
PartitaStatus partita_hierarchy_cut_at(const struct PartitaHierarchy *hierarchy,
                                       float threshold,
                                       const struct PartitaRunner *runner,
                                       const struct PartitaArray *labels,
                                       size_t *count);

// Computes the ultrametric contour map. `ucm` holds floats or doubles, with length 2n + 1 along
// each axis of n pixels. Each cell between pixels receives the level at which all of its adjacent
// pixels are in one region.
PartitaStatus partita_hierarchy_ucm(const struct PartitaHierarchy *hierarchy,
                                    const struct PartitaRunner *runner,
                                    const struct PartitaArray *ucm);

// Writes the leaf count and the merge levels of a hierarchy to `merges`.
PartitaStatus partita_hierarchy_merges(const struct PartitaHierarchy *hierarchy,
                                       struct PartitaMerges *merges);

// Frees a hierarchy. NULL is ignored.
void partita_hierarchy_free(struct PartitaHierarchy *hierarchy);

// Describes an image with no mask, isotropic spacing, an automatic data range, and `color` set.
struct PartitaImage partita_image(struct PartitaArray samples);

// Returns the default options of `partita_live_wire_new`.
struct PartitaLiveWireOptions partita_live_wire_defaults(void);

// Creates a live-wire with no anchor. Free it with `partita_live_wire_free`.
PartitaStatus partita_live_wire_new(const struct PartitaImage *image,
                                    const struct PartitaLiveWireOptions *options,
                                    const struct PartitaRunner *runner,
                                    struct PartitaLiveWire **wire);

// Handles a click: commits the shortest path to `point`, and sets an anchor there. `snapped`,
// unless NULL, receives the point after snapping.
PartitaStatus partita_live_wire_anchor(struct PartitaLiveWire *wire,
                                       struct PartitaPoint point,
                                       const struct PartitaRunner *runner,
                                       struct PartitaPoint *snapped);

// Handles a cursor move: sets `path` to the shortest path from the last anchor to `point`,
// including both endpoints.
PartitaStatus partita_live_wire_path_to(struct PartitaLiveWire *wire,
                                        struct PartitaPoint point,
                                        const struct PartitaRunner *runner,
                                        struct PartitaPath *path);

// Sets `path` to the committed contour.
PartitaStatus partita_live_wire_outline(struct PartitaLiveWire *wire, struct PartitaPath *path);

// Sets `path` to the anchors, including those that path cooling has set.
PartitaStatus partita_live_wire_anchors(struct PartitaLiveWire *wire, struct PartitaPath *path);

// Commits the shortest path to the first anchor, and sets `path` to the polygon without repeating
// its first vertex.
PartitaStatus partita_live_wire_close(struct PartitaLiveWire *wire,
                                      const struct PartitaRunner *runner,
                                      struct PartitaPath *path);

// Sets `mask` to 1 at the valid pixels on and inside the contour that `partita_live_wire_close`
// would produce, and to 0 elsewhere. The contour stays open.
PartitaStatus partita_live_wire_mask(struct PartitaLiveWire *wire,
                                     const struct PartitaRunner *runner,
                                     const struct PartitaArray *mask);

// Removes the last anchor and the path to it. `undone`, unless NULL, receives 1 if there was an
// anchor, and otherwise 0.
PartitaStatus partita_live_wire_undo(struct PartitaLiveWire *wire, int32_t *undone);

// Starts a new contour on the same image.
PartitaStatus partita_live_wire_reset(struct PartitaLiveWire *wire);

// Frees a live-wire. NULL is ignored.
void partita_live_wire_free(struct PartitaLiveWire *wire);

// Returns the default options of `partita_segment` and `partita_contour_hierarchy`.
struct PartitaBoundaryOptions partita_boundary_defaults(void);

// Returns the default options of `partita_felzenszwalb`.
struct PartitaFelzenszwalbOptions partita_felzenszwalb_defaults(void);

// Returns the default options of `partita_mean_shift`.
struct PartitaMeanShiftOptions partita_mean_shift_defaults(void);

// Returns the default options of `partita_swa`.
struct PartitaSwaOptions partita_swa_defaults(void);

// Segments an image with the recommended general method, a cut of its contour hierarchy, which
// approximates human segmentations. The result has `n_segments` connected regions. If that is 0,
// the boundary strengths determine their number.
//
// `labels` has the image's shape, and an integer type that can hold the number of regions. Regions
// are numbered from 1 in raster order, and nodata is 0. `count`, unless NULL, receives their
// number.
PartitaStatus partita_segment(const struct PartitaImage *image,
                              size_t n_segments,
                              const struct PartitaBoundaryOptions *options,
                              const struct PartitaRunner *runner,
                              const struct PartitaArray *labels,
                              size_t *count);

// Segments an image with Felzenszwalb and Huttenlocher's graph-based method. `labels` and `count`
// are as in `partita_segment`.
PartitaStatus partita_felzenszwalb(const struct PartitaImage *image,
                                   const struct PartitaFelzenszwalbOptions *options,
                                   const struct PartitaRunner *runner,
                                   const struct PartitaArray *labels,
                                   size_t *count);

// Segments an image with Comaniciu and Meer's mean shift method. `labels` and `count` are as in
// `partita_segment`.
PartitaStatus partita_mean_shift(const struct PartitaImage *image,
                                 const struct PartitaMeanShiftOptions *options,
                                 const struct PartitaRunner *runner,
                                 const struct PartitaArray *labels,
                                 size_t *count);

// Stops and joins the worker threads that are cached between calls. Call it while no other call is
// running: before unloading the library, or before exit under a leak checker. Handles stay valid,
// and later calls start new threads.
void partita_stop_threads(void);

// Returns the UTF-8 error message of this thread's last failed call, or "" if none has failed. The
// string is valid until the thread's next failure.
const char *partita_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* PARTITA_H */
