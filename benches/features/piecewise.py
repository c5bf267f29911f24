"""The Potts and Mumford-Shah models, total variation, and MRF restoration with 16 levels."""

from collections.abc import Iterator
from functools import partial

import mumfordshah2d
import numpy as np
import pottslab
from skimage.metrics import peak_signal_noise_ratio
from skimage.restoration import denoise_tv_chambolle

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments

MAX_TOTAL_VARIATION_ITERATIONS = 200


def generate_cases(input_name: str) -> Iterator[Case]:
    is_small = input_name == "small"
    for gamma in (0.02, 0.1, 1) if is_small else (0.1,):
        yield _create_potts_case(input_name, gamma)
    image = inputs.load_image(input_name)
    pixel_count = inputs.count_pixels(input_name)
    channel_axis = inputs.get_channel_axis(input_name)
    run_mumford_shah = bind_arguments(pt.mumford_shah, image, channel_axis=channel_axis)
    yield Case("Mumford-Shah", run_mumford_shah, pixel_count)
    if is_small:
        yield _create_denoising_case(image[180:228, 130:178] / 255)
        run_mrf = bind_arguments(pt.mrf_restore, image[..., 1])
        yield Case("MRF, 16 grey levels", run_mrf, pixel_count)
    yield _create_total_variation_case("total variation", image / np.float32(255), channel_axis)
    if is_small:
        noisy = np.float32(_add_noise(image / 255))
        yield _create_total_variation_case("total variation, noisy", noisy, channel_axis)


def _add_noise(image):
    return np.clip(image + np.random.default_rng(0).normal(0, 0.1, image.shape), 0, 1)


def _compare_energies(compute_energy, result, peer_result) -> str:
    peer_energy = 0 if peer_result is None else compute_energy(peer_result)
    return f"energy {compute_energy(result) / peer_energy - 1:+.2%}" if peer_energy else ""


def _create_potts_case(input_name: str, gamma: float) -> Case:
    image = inputs.load_image(input_name)
    channel_axis = inputs.get_channel_axis(input_name)
    compute_energy = partial(pt.potts_energy, image, gamma=gamma, channel_axis=channel_axis)
    peer = ()
    if input_name in ("tiny", "small"):
        # pottslab has no thread limit, so it uses every core in both columns.
        peer = ("pottslab", lambda: 255 * pottslab.min_l2_potts_2d(image / 255, gamma))
    return Case(
        f"Potts, gamma {gamma}",
        lambda threads: pt.potts_fit(image, gamma, channel_axis=channel_axis, threads=threads)[0],
        inputs.count_pixels(input_name),
        *peer,
        format_quality=partial(_compare_energies, compute_energy),
    )


def _create_denoising_case(clean) -> Case:
    """Return a case in which both use the peer's best parameters, by PSNR, of three settings."""
    noisy = _add_noise(clean)

    def format_psnr(restored, peer_restored) -> str:
        images = [restored] if peer_restored is None else [restored, peer_restored]
        psnrs = [peak_signal_noise_ratio(clean, image, data_range=1) for image in images]
        return f"PSNR {' / '.join(f'{psnr:.2f}' for psnr in psnrs)} dB"

    return Case(
        "Mumford-Shah, noisy 48x48 crop",
        lambda threads: pt.mumford_shah(noisy, alpha=1, gamma=0.1, threads=threads)[0],
        48 * 48,
        "mumfordshah2d",
        lambda: mumfordshah2d.min_l2_mum_2d(noisy, gamma=0.1, alpha=1),
        format_quality=format_psnr,
    )


def _create_total_variation_case(name: str, image, channel_axis: int | None) -> Case:
    """Return a case with the minimum `max_iter` that reaches scikit-image's default energy."""
    parameters = {"weight": 0.1, "coupled": False, "channel_axis": channel_axis}
    compute_energy = partial(pt.total_variation_energy, image, **parameters)
    run_peer = partial(denoise_tv_chambolle, image, 0.1, channel_axis=channel_axis)
    target_energy = compute_energy(run_peer())
    for max_iter in range(1, MAX_TOTAL_VARIATION_ITERATIONS + 1):
        restored = pt.total_variation(image, max_iter=max_iter, **parameters)
        if compute_energy(restored) <= target_energy:
            break
    channel_count = 1 if channel_axis is None else 3
    return Case(
        name,
        bind_arguments(pt.total_variation, image, max_iter=max_iter, **parameters),
        image.size // channel_count,
        "scikit-image",
        run_peer,
        format_quality=partial(_compare_energies, compute_energy),
    )
