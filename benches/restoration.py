"""Score denoising, segmentation and stereo matching: `python -m benches.restoration`.

Test images have 8 regions and Gaussian noise. Each method is reported at its best single setting
by mean PSNR, with its covering at that setting.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import click
import numpy as np
from scipy import ndimage

import partita as pt
from benches import inputs
from benches.tables import print_header, print_row
from examples import stereo

UNIT_RANGE = (0, 1)


def create_test_image(seed: int, *, add_shading: bool):
    """Return an image in about [0, 1], and its labels. Shading is a sinusoid in each region."""
    image, labels = pt.evaluate.fractal((180, 240), 8, contrast=0.8, shading=0, seed=seed)
    if not add_shading:
        return image / 255, labels
    rng = np.random.default_rng(seed)
    wave_vectors = rng.normal(0, 0.03, (9, 2))[labels]
    phases = rng.uniform(0, 7, (9, 3))[labels]
    coordinates = np.stack(np.indices(labels.shape), -1)
    angles = (wave_vectors * coordinates).sum(-1, keepdims=True) + phases
    return image / 255 + 0.1 * np.sin(angles), labels


def sweep_methods(noisy) -> Iterator[tuple]:
    """Yield the method name, the setting, the restored image, and labels or None, of each run."""
    for sigma in (0.6, 0.8, 1, 1.3, 1.7):
        restored = ndimage.gaussian_filter(noisy, (sigma, sigma, 0))
        yield "Gaussian blur", f"sigma {sigma}", restored, None
    for weight in (0.06, 0.09, 0.13, 0.18, 0.25, 0.35):
        restored = pt.total_variation(noisy, weight, data_range=UNIT_RANGE)
        yield "`total_variation`", f"weight {weight}", restored, None
    for gamma in (0.05, 0.1, 0.3):
        restored, labels = pt.potts_fit(noisy, gamma, data_range=UNIT_RANGE)
        yield "`potts`", f"gamma {gamma}", restored, labels
    for alpha, gamma in itertools.product((10, 30, 300), (0.03, 0.06, 0.1)):
        restored, edges = pt.mumford_shah(noisy, alpha=alpha, gamma=gamma, data_range=UNIT_RANGE)
        setting = f"alpha {alpha}, gamma {gamma}"
        yield "`mumford_shah`", setting, restored, pt.edge_regions(restored, edges)


def print_restoration_table(image_count: int, noise_sigma: float) -> None:
    print_header(["images", "method", "best setting", "PSNR, dB", "covering"])
    for kind in ("constant", "smooth"):
        scores = defaultdict(lambda: defaultdict(list))
        for seed in range(image_count):
            clean, ground_truth = create_test_image(seed, add_shading=kind == "smooth")
            noisy = clean + np.random.default_rng(seed).normal(0, noise_sigma, clean.shape)
            for method, setting, restored, labels in sweep_methods(noisy):
                covering = np.nan
                if labels is not None:
                    covering = pt.evaluate.scores(labels, ground_truth).covering
                psnr = -10 * np.log10(np.mean((restored - clean) ** 2))
                scores[method][setting].append((psnr, covering))
        for method, settings in scores.items():
            means = {setting: tuple(np.mean(rows, axis=0)) for setting, rows in settings.items()}
            best_setting = max(means, key=means.get)
            psnr, covering = means[best_setting]
            covering_cell = "" if np.isnan(covering) else f"{covering:.3f}"
            print_row([f"piecewise {kind}", method, best_setting, f"{psnr:.1f}", covering_cell])


def print_stereo_table() -> None:
    print_header(["pair", "bad pixels", "OpenCV's block matcher, best block size"])
    for name in ("cones", "teddy"):
        left = inputs.read_array(f"stereo/{name}/im2.png")
        right = inputs.read_array(f"stereo/{name}/im6.png")
        true_disparity = np.atleast_3d(inputs.read_array(f"stereo/{name}/disp2.png"))[..., 0] / 4
        error_rate = stereo.bad_share(stereo.disparity(left, right), true_disparity)
        peer_error_rate = stereo.block_matcher_share(left, right, true_disparity)
        print_row([name.title(), f"{error_rate:.1%}", f"{peer_error_rate:.1%}"])


@click.command()
@click.option("--images", "image_count", default=4, show_default=True, help="Images of each kind.")
@click.option(
    "--noise",
    "noise_sigma",
    default=0.08,
    show_default=True,
    help="Standard deviation of the noise, for intensities in [0, 1].",
)
def main(image_count: int, noise_sigma: float) -> None:
    """Print PSNR and covering on test images, and bad pixel rates on Middlebury stereo pairs."""
    print_restoration_table(image_count, noise_sigma)
    click.echo()
    print_stereo_table()


if __name__ == "__main__":
    main()
