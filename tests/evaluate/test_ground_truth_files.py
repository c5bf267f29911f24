"""BSDS ground truth in .seg and .mat files."""

import shutil

import numpy as np
import pytest

from partita import evaluate


def test_seg_equals_mat(data_directory, tmp_path):
    (tmp_path / "images/test").mkdir(parents=True)
    for path in (data_directory / "bsds300/seg").glob("*.seg"):
        image_name, annotator = path.stem.split("_")
        (tmp_path / "human/color" / annotator).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, tmp_path / f"human/color/{annotator}/{image_name}.seg")
        (tmp_path / f"images/test/{image_name}.jpg").touch()
    samples = evaluate.bsds_set(tmp_path)
    assert len(samples) == 3
    for sample in samples:
        expected = evaluate.read_truths(
            data_directory / f"bsds500/groundTruth/val/{sample.name}.mat"
        )
        assert np.array_equal(np.array(sample.truths()) + 1, expected)


def test_seg_run_validation(tmp_path):
    path = tmp_path / "a.seg"
    header = "height 2 # rows\r\nwidth 3\r\nsegments 2\r\ndata\r\n"
    path.write_text(header + "1 1 0 2\n\n1 0 2 2\n0 0 0 1\n")
    assert evaluate.read_seg(path).tolist() == [[0, 0, 1], [1, 1, 1]]
    for lines in ("", "0 0 0 2", "0 0 0 5", "0 0 0 2\n0 1 0 2\n1 1 2 2", "0 0 0 x", "0 0 0"):
        path.write_text(header + lines)
        with pytest.raises(ValueError, match=r"a\.seg"):
            evaluate.read_seg(path)


@pytest.mark.parametrize("content", [b"", b"text" * 100])
def test_corrupt_mat_file_named(tmp_path, content):
    (tmp_path / "a.mat").write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.mat"):
        evaluate.read_truths(tmp_path / "a.mat")
