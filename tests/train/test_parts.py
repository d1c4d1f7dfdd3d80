import shutil
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from sodedge.models.network import conv_unit
from sodedge.train.cache import cached_arrays
from sodedge.train.corpus import load_corpus
from sodedge.train.depthwise import speed_up_depthwise
from sodedge.train.fake_quantization import simulate_int8
from sodedge.train.losses import mask_loss
from sodedge.train.recipe import Scenes
from sodedge.train.scenes import SceneMaker


def corpus_of(folders, cache, exclude=()):
    return load_corpus(folders, [], exclude=exclude, validation=0.2, side=64, cache=cache)


@pytest.mark.parametrize(("kernel", "stride"), [(3, 2), (5, 1), (5, 2)])
@pytest.mark.parametrize("shape", [(8, 8), (7, 10), (2, 1)])
def test_fast_depthwise_has_torchs_gradients(kernel, stride, shape):
    torch.manual_seed(0)
    plain = nn.Conv2d(6, 6, kernel, stride, kernel // 2, groups=6)
    fast, inputs = deepcopy(plain), torch.randn(2, 6, *shape, requires_grad=True)
    speed_up_depthwise(fast)
    assert type(fast) is not nn.Conv2d
    found, expected = (
        torch.autograd.grad(conv(inputs).square().sum(), [inputs, *conv.parameters()])
        for conv in (fast, plain)
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_duplicates_and_excluded_photos_are_left_out(small_dataset, tmp_path):
    shutil.copytree(small_dataset, tmp_path / "copy")
    corpus = corpus_of([small_dataset, tmp_path / "copy"], tmp_path, exclude=["7"])
    assert sorted([*corpus.training, *corpus.validation]) == list(range(39))


@pytest.mark.parametrize(("share", "held_out"), [(1e-9, 1), (1 - 1e-9, 39)])
def test_neither_side_of_the_split_is_empty(small_dataset, tmp_path, share, held_out):
    corpus = load_corpus([small_dataset], [], exclude=(), validation=share, side=64, cache=tmp_path)
    assert (len(corpus.validation), len(corpus.training)) == (held_out, 40 - held_out)


def test_a_cache_resumes_where_it_was_flushed(tmp_path):
    starts = []

    def compute(rows):
        starts.append(rows.start)
        if len(starts) == 35:
            raise KeyboardInterrupt
        return {"values": np.arange(600)[rows]}

    with pytest.raises(KeyboardInterrupt):
        cached_arrays(tmp_path, 600, compute, "")
    assert np.array_equal(cached_arrays(tmp_path, 600, compute, "")["values"], np.arange(600))
    assert starts[35] == 512


def test_a_scenes_view_is_the_one_that_warps_teacher_features(small_dataset, tmp_path):
    corpus = corpus_of([small_dataset], tmp_path)
    maker = SceneMaker(corpus, Scenes(composed=0, empty=0))
    for index in range(20):
        scene = maker.make(index, 32, np.random.default_rng(index))
        grid = functional.affine_grid(torch.tensor(scene.view)[None], [1, 1, 32, 32], False)
        mask = torch.tensor(corpus.masks[index]).float()[None, None]
        warped = functional.grid_sample(mask, grid, padding_mode="reflection", align_corners=False)
        assert np.abs(warped[0, 0].numpy() - scene.target).mean() < 0.5


def test_empty_scenes_have_no_object_and_composed_ones_a_smaller_one(small_dataset, tmp_path):
    corpus, rng = corpus_of([small_dataset], tmp_path), np.random.default_rng(0)
    for index in range(20):
        assert not SceneMaker(corpus, Scenes(empty=1)).make(index, 64, rng).target.any()
        composed = SceneMaker(corpus, Scenes(empty=0, composed=1)).make(index, 64, rng)
        assert 0 < composed.target.mean() < 0.7 * corpus.masks[index].mean()


@pytest.mark.parametrize("level", [0.0, 0.3, 1.0])
def test_the_loss_is_lowest_at_the_target(level):
    target, guesses = torch.full((1, 1, 32, 32), level), torch.linspace(0, 1, 11)
    losses = [mask_loss([torch.full_like(target, guess).logit(1e-4)], target) for guess in guesses]
    assert guesses[torch.stack(losses).argmin()] == pytest.approx(level)


def test_simulated_int8_rounds_passes_gradients_and_leaves_no_trace():
    network, inputs = conv_unit(3, 8, 3).eval(), torch.randn(2, 3, 32, 32)
    keys, exact = list(network.state_dict()), network(inputs)
    with simulate_int8(network):
        rounded = network(inputs)
    rounded.sum().backward()
    assert len(rounded.round(decimals=4).unique()) < 300 < len(exact.round(decimals=4).unique())
    assert network[0].weight.grad.any()
    assert list(network.state_dict()) == keys
    assert torch.equal(network(inputs), exact)
