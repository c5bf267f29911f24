// Calls every function of partita.h on a synthetic image, and checks the results.
// It is valid C99 and C++11. docs/c.md explains how to build it.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "partita.h"

enum { HEIGHT = 24, WIDTH = 30, BYTES_PER_ROW = 4 * WIDTH + 8 };
// The half-open bounds of the rectangle in the image.
enum { TOP = 6, LEFT = 8, BOTTOM = 18, RIGHT = 22 };
enum { RECTANGLE_AREA = (BOTTOM - TOP) * (RIGHT - LEFT) };

#define CHECK(condition) check_condition(condition, #condition, __LINE__)
#define CHECK_OK(call) check_condition((call) == PARTITA_STATUS_OK, #call, __LINE__)

static void check_condition(int condition, const char *expression, int line) {
    if (!condition) {
        fprintf(stderr, "line %d: %s\nlast error: %s\n", line, expression, partita_last_error());
        exit(EXIT_FAILURE);
    }
}

// Draws an orange rectangle on blue in the layout of a bitmap: BGRA, with padded, bottom-up rows.
// The alpha and padding bytes are left uninitialized, and Partita never reads them.
static PartitaImage draw_test_image(uint8_t *bitmap) {
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            int is_inside = y >= TOP && y < BOTTOM && x >= LEFT && x < RIGHT;
            uint8_t *pixel = bitmap + (HEIGHT - 1 - y) * BYTES_PER_ROW + 4 * x;
            pixel[0] = is_inside ? 30 : 190;
            pixel[1] = is_inside ? 140 : 70;
            pixel[2] = is_inside ? 240 : 20;
        }
    }
    uint8_t *top_left_red = bitmap + (HEIGHT - 1) * BYTES_PER_ROW + 2;
    PartitaArray samples = partita_array_2d(top_left_red, PARTITA_TYPE_U8, HEIGHT, WIDTH, 3);
    samples.strides[0] = -BYTES_PER_ROW;
    samples.strides[1] = 4;
    samples.band_stride = -1;
    return partita_image(samples);
}

// The output buffers, and the arrays that describe them.
static int32_t label_data[HEIGHT][WIDTH];
static uint8_t mask_data[HEIGHT][WIDTH];
static PartitaArray labels;
static PartitaArray mask;

static int measure_center_region_area(void) {
    int32_t center_label = label_data[HEIGHT / 2][WIDTH / 2];
    int area = 0;
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            if (label_data[y][x] == center_label) area++;
        }
    }
    return area;
}

static int measure_mask_area(void) {
    int area = 0;
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) area += mask_data[y][x];
    }
    return area;
}

static void run_automatic_methods(const PartitaImage *image) {
    size_t region_count;
    PartitaBoundaryOptions boundary_options = partita_boundary_defaults();
    CHECK_OK(partita_segment(image, 2, &boundary_options, NULL, &labels, &region_count));
    CHECK(region_count == 2);
    CHECK(abs(measure_center_region_area() - RECTANGLE_AREA) < RECTANGLE_AREA / 10);

    PartitaFelzenszwalbOptions felzenszwalb_options = partita_felzenszwalb_defaults();
    felzenszwalb_options.sigma = 0;
    CHECK_OK(partita_felzenszwalb(image, &felzenszwalb_options, NULL, &labels, &region_count));
    CHECK(region_count == 2);
    CHECK(measure_center_region_area() == RECTANGLE_AREA);

    PartitaMeanShiftOptions mean_shift_options = partita_mean_shift_defaults();
    mean_shift_options.spatial_bandwidth = 2;
    CHECK_OK(partita_mean_shift(image, &mean_shift_options, NULL, &labels, &region_count));
    CHECK(region_count == 2);
    CHECK(measure_center_region_area() == RECTANGLE_AREA);
    printf("three methods find a rectangle of %d pixels\n", measure_center_region_area());
}

static void run_hierarchical_methods(const PartitaImage *image) {
    PartitaHierarchy *hierarchy;
    PartitaSwaOptions swa_options = partita_swa_defaults();
    swa_options.sigma = 0;
    CHECK_OK(partita_swa(image, &swa_options, NULL, &hierarchy));
    CHECK_OK(partita_hierarchy_cut_into(hierarchy, 2, NULL, &labels, NULL));
    CHECK(measure_center_region_area() == RECTANGLE_AREA);

    PartitaMerges merges;
    size_t region_count;
    CHECK_OK(partita_hierarchy_merges(hierarchy, &merges));
    float max_level = merges.levels[merges.count - 1];
    CHECK_OK(partita_hierarchy_cut_at(hierarchy, max_level, NULL, &labels, &region_count));
    CHECK(region_count == 1);
    printf("weighted aggregation has %zu leaves\n", merges.leaves);
    partita_hierarchy_free(hierarchy);

    enum { UCM_HEIGHT = 2 * HEIGHT + 1, UCM_WIDTH = 2 * WIDTH + 1 };
    static float ucm_data[UCM_HEIGHT][UCM_WIDTH];
    PartitaArray ucm = partita_array_2d(ucm_data, PARTITA_TYPE_F32, UCM_HEIGHT, UCM_WIDTH, 1);
    PartitaBoundaryOptions boundary_options = partita_boundary_defaults();
    boundary_options.detector = PARTITA_DETECTOR_UNTRAINED;
    CHECK_OK(partita_contour_hierarchy(image, &boundary_options, NULL, &hierarchy));
    CHECK_OK(partita_hierarchy_ucm(hierarchy, NULL, &ucm));
    CHECK(ucm_data[2 * TOP][WIDTH + 1] > ucm_data[HEIGHT][WIDTH + 1]);
    partita_hierarchy_free(hierarchy);
}

// Segments two CT slices with bone in the right half and one voxel outside the field of view.
static void segment_volume(void) {
    int16_t hounsfield[2][2][4];
    for (int z = 0; z < 2; z++) {
        for (int y = 0; y < 2; y++) {
            for (int x = 0; x < 4; x++) hounsfield[z][y][x] = x < 2 ? 40 : 900;
        }
    }
    uint8_t is_valid[2][2][4];
    memset(is_valid, 1, sizeof is_valid);
    is_valid[0][0][0] = 0;

    PartitaImage volume = partita_image(partita_array_3d(hounsfield, PARTITA_TYPE_I16, 2, 2, 4, 1));
    volume.mask = partita_array_3d(is_valid, PARTITA_TYPE_U8, 2, 2, 4, 1);
    volume.spacing[0] = 2.5;
    volume.data_range[0] = -1000;
    volume.data_range[1] = 1000;
    PartitaFelzenszwalbOptions options = partita_felzenszwalb_defaults();
    options.sigma = 0;
    options.min_size = 1;
    uint8_t voxel_labels[2][2][4];
    PartitaArray output = partita_array_3d(voxel_labels, PARTITA_TYPE_U8, 2, 2, 4, 1);
    CHECK_OK(partita_felzenszwalb(&volume, &options, NULL, &output, NULL));
    CHECK(voxel_labels[0][0][0] == 0);
    CHECK(voxel_labels[1][1][1] == 1);
    CHECK(voxel_labels[1][1][2] == 2);
}

static void run_graph_cuts(const PartitaImage *image) {
    static uint8_t seed_data[HEIGHT][WIDTH];
    seed_data[HEIGHT / 2][WIDTH / 2] = 7;
    seed_data[1][1] = 3;
    PartitaArray seeds = partita_array_2d(seed_data, PARTITA_TYPE_U8, HEIGHT, WIDTH, 1);
    PartitaGraphCutOptions graph_cut_options = partita_graph_cut_defaults();
    CHECK_OK(partita_graph_cut(image, &seeds, &graph_cut_options, NULL, &labels));
    CHECK(label_data[TOP][LEFT] == 7);
    CHECK(measure_center_region_area() == RECTANGLE_AREA);

    PartitaBounds bounds = {{TOP - 2, LEFT - 2, 0}, {BOTTOM + 2, RIGHT + 2, 0}};
    PartitaGrabCutOptions grabcut_options = partita_grabcut_defaults();
    CHECK_OK(partita_grabcut(image, &bounds, NULL, &grabcut_options, NULL, &mask));
    CHECK(measure_mask_area() == RECTANGLE_AREA);

    static float alpha_data[HEIGHT][WIDTH];
    PartitaArray alpha = partita_array_2d(alpha_data, PARTITA_TYPE_F32, HEIGHT, WIDTH, 1);
    CHECK_OK(partita_matte(image, &mask, 2, NULL, &alpha));
    CHECK(alpha_data[HEIGHT / 2][WIDTH / 2] == 1);
    CHECK(alpha_data[0][0] == 0);
}

static void edit_canvas(const PartitaImage *image) {
    PartitaCanvas *canvas;
    CHECK_OK(partita_canvas_new(image, NULL, &canvas));
    static uint8_t trimap_data[HEIGHT][WIDTH];
    memset(trimap_data[0], PARTITA_MARK_BACKGROUND, WIDTH);
    PartitaArray trimap = partita_array_2d(trimap_data, PARTITA_TYPE_U8, HEIGHT, WIDTH, 1);
    CHECK_OK(partita_canvas_add_marks(canvas, &trimap, NULL));
    const double object_stroke[] = {12, 11, 12, 18};
    CHECK_OK(partita_canvas_add_stroke(canvas, object_stroke, 2, 1.5, PARTITA_MARK_OBJECT, NULL));
    CHECK_OK(partita_canvas_graph_cut(canvas, NULL, NULL, &labels));
    CHECK(measure_center_region_area() == RECTANGLE_AREA);

    const double wrong_stroke[] = {TOP + 1, LEFT + 1};
    CHECK_OK(partita_canvas_add_stroke(canvas, wrong_stroke, 1, 1, PARTITA_MARK_BACKGROUND, NULL));
    int32_t undone;
    CHECK_OK(partita_canvas_undo(canvas, &undone));
    CHECK(undone);
    CHECK_OK(partita_canvas_marks(canvas, NULL, &trimap));
    CHECK(trimap_data[TOP + 1][LEFT + 1] == PARTITA_MARK_UNKNOWN);
    CHECK_OK(partita_canvas_grabcut(canvas, NULL, NULL, NULL, &mask));
    CHECK(measure_mask_area() == RECTANGLE_AREA);
    printf("GrabCut from strokes selects %d pixels\n", measure_mask_area());
    partita_canvas_free(canvas);
}

static void trace_contour(const PartitaImage *image) {
    PartitaLiveWire *wire;
    PartitaLiveWireOptions options = partita_live_wire_defaults();
    options.snap = 2;
    CHECK_OK(partita_live_wire_new(image, &options, NULL, &wire));
    const PartitaPoint clicks[] = {{TOP, 15}, {12, RIGHT}, {BOTTOM, 15}, {12, LEFT}, {0, 0}};
    PartitaPath path;
    CHECK_OK(partita_live_wire_anchor(wire, clicks[0], NULL, NULL));
    for (int i = 1; i < 5; i++) {
        PartitaPoint snapped;
        CHECK_OK(partita_live_wire_path_to(wire, clicks[i], NULL, &path));
        CHECK_OK(partita_live_wire_anchor(wire, clicks[i], NULL, &snapped));
        CHECK(path.points[path.count - 1].row == snapped.row);
    }
    CHECK_OK(partita_live_wire_undo(wire, NULL));
    CHECK_OK(partita_live_wire_anchors(wire, &path));
    CHECK(path.count == 4);
    CHECK_OK(partita_live_wire_close(wire, NULL, &path));
    CHECK_OK(partita_live_wire_mask(wire, NULL, &mask));
    CHECK(abs(measure_mask_area() - RECTANGLE_AREA) < RECTANGLE_AREA / 3);
    printf("a contour of %zu points encloses %d pixels\n", path.count, measure_mask_area());
    CHECK_OK(partita_live_wire_reset(wire));
    CHECK_OK(partita_live_wire_outline(wire, &path));
    CHECK(path.count == 0);
    partita_live_wire_free(wire);
}

// An application would update a progress bar here, and return whether the user has canceled.
static int32_t report_progress(float fraction, void *should_cancel) {
    (void)fraction;
    return *(int *)should_cancel;
}

static void handle_errors(const PartitaImage *image) {
    int should_cancel = 1;
    PartitaRunner runner = {1, report_progress, &should_cancel};
    PartitaStatus status = partita_felzenszwalb(image, NULL, &runner, &labels, NULL);
    CHECK(status == PARTITA_STATUS_CANCELLED);

    should_cancel = 0;
    PartitaFelzenszwalbOptions invalid_options = partita_felzenszwalb_defaults();
    invalid_options.scale = -1;
    status = partita_felzenszwalb(image, &invalid_options, &runner, &labels, NULL);
    CHECK(status == PARTITA_STATUS_INVALID_ARGUMENT);
    printf("expected error: %s\n", partita_last_error());
}

int main(void) {
    CHECK(strcmp(partita_version(), PARTITA_VERSION) == 0);
    uint8_t *bitmap = (uint8_t *)malloc(HEIGHT * BYTES_PER_ROW);
    CHECK(bitmap != NULL);
    PartitaImage image = draw_test_image(bitmap);
    labels = partita_array_2d(label_data, PARTITA_TYPE_I32, HEIGHT, WIDTH, 1);
    mask = partita_array_2d(mask_data, PARTITA_TYPE_U8, HEIGHT, WIDTH, 1);

    run_automatic_methods(&image);
    run_hierarchical_methods(&image);
    segment_volume();
    run_graph_cuts(&image);
    edit_canvas(&image);
    trace_contour(&image);
    handle_errors(&image);

    free(bitmap);
    partita_stop_threads();
    return EXIT_SUCCESS;
}
