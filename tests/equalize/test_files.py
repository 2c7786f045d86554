"""The files beside an equalized model, and those that earlier releases wrote."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from command_line import run
from safetensors import safe_open
from safetensors.torch import load_file
from tiny_models import inputs_of, tiny_model, token_batches
from torch.testing import assert_close

from axfold.equalize import equalize, export_int8

# Of tiny_model("llama") and token_batches(), at an alpha of 0.25.
VERSION_1 = Path(__file__).parent / "data/scales_by_0.1.0.safetensors"


def metadata_of(path):
    with safe_open(path, "pt") as file:
        return file.metadata()


def test_the_scale_file(tmp_path):
    result = equalize(tiny_model("llama"), token_batches(), alpha=0.25)
    result.save_scales(tmp_path / "scales")
    assert_close(load_file(tmp_path / "scales"), result.scales)
    metadata = metadata_of(tmp_path / "scales")
    assert json.loads(metadata.pop("alphas")) == dict.fromkeys(result.scales, 0.25)
    assert metadata == {
        "format": "pt",
        "content": "axfold.equalization_scales",
        "format_version": "2",
    }


def test_a_scale_file_of_version_1_opens_and_its_scales_mean_the_same():
    earlier = load_file(VERSION_1)
    assert metadata_of(VERSION_1)["format_version"] == "1"
    assert json.loads(metadata_of(VERSION_1)["alphas"]) == dict.fromkeys(earlier, 0.25)
    scales = equalize(tiny_model("llama"), token_batches(), alpha=0.25).scales
    assert_close(earlier, {n: scale for n, scale in scales.items() if "norm" in n}, rtol=0, atol=0)


@pytest.mark.usefixtures("workplace")
def test_a_folder_of_version_1_can_be_exported_equalized_again_and_replaced(capsys):
    Path("model/equalization").mkdir()
    shutil.copy(VERSION_1, "model/equalization/scales.safetensors")
    assert export_int8("model", "int8").is_file()
    assert run("--output", "model", "--overwrite") == 0
    assert metadata_of("model/equalization/scales.safetensors")["format_version"] == "2"
    assert run() == 0
    assert "not copied" not in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["gpt2", "llama", "opt"])
def test_the_saved_ranges_are_those_of_the_equalized_model(tmp_path, kind):
    model, batches = tiny_model(kind), [torch.cat(token_batches())]
    result = equalize(model, batches)
    result.save_ranges(tmp_path / "ranges")
    inputs = inputs_of(model, tuple(result.ranges), batches)
    expected = {name: torch.stack(x.aminmax(dim=0)) for name, x in inputs.items()}
    assert_close(load_file(tmp_path / "ranges"), expected, rtol=0, atol=0)
    assert metadata_of(tmp_path / "ranges") == {
        "format": "pt",
        "content": "axfold.activation_ranges",
        "format_version": "1",
    }


def test_the_scale_file_is_written_like_any_other(tmp_path):
    result = equalize(tiny_model("llama"), token_batches())
    (tmp_path / "usual").touch()
    result.save_scales(tmp_path / "scales")
    assert (tmp_path / "scales").stat().st_mode == (tmp_path / "usual").stat().st_mode
    with pytest.raises(FileNotFoundError, match="absent/scales"):
        result.save_scales(tmp_path / "absent/scales")
