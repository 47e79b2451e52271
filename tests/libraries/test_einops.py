from tests.libraries.examples import Example, examples

PRELUDE = """
import numpy as np, torch
from einops import rearrange, reduce
from einops.layers.torch import Rearrange
images = torch.arange(2 * 3 * 8 * 8.0).reshape(2, 3, 8, 8)
PATCHES = "b c (h p) (w q) -> b (h w) (p q c)"
patches = rearrange(images, PATCHES, p=4, q=4)
"""
RULE = "pattern-does-not-fit"


@examples(
    one_image=Example("out = rearrange(images[0], PATCHES, p=4, q=4)", RULE, "torch.equal(out, patches[:1])"),
    grey_batch=Example(
        "grey = images[:, 0]\nout = rearrange(grey, PATCHES, p=4, q=4)", RULE, "torch.equal(out, patches[..., ::3])"
    ),
    batch=Example(
        "out = rearrange(images.numpy(), 'c h w -> h w c')", RULE, "out[1, 0, 0].tolist() == [192, 256, 320]"
    ),
    channels_last=Example(
        "photos = images.permute(0, 2, 3, 1)\n"
        "embed = torch.nn.Sequential(Rearrange('b c (h p) (w q) -> b (h w) (p q c)', p=4, q=4))\n# %%\n"
        "out = embed(photos)",
        RULE,
        "torch.equal(out, patches)",
    ),
    new_axis=Example("out = rearrange(images[0, 0], 'h w -> h w c', c=3)", RULE, "out[0, 1].tolist() == [1, 1, 1]"),
    lost_axis=Example("rearrange(images, 'b c h w -> b h w')", RULE, says="`reduce` removes"),
    open_sizes=Example("rearrange(images, '... (h p) w -> ... h p w')", RULE, says="`h` and `p`"),
    fixed_size=Example("reduce(images, 'b c h w -> b c', 'mean', c=1)", RULE, says="`c` needs 1"),
)
def test_mistakes(notebook, example):
    example.check(notebook, PRELUDE)


def test_a_size_that_does_not_divide_is_explained_and_not_cropped(notebook):
    result = notebook.run("rearrange(images, PATCHES, p=3, q=4)", PRELUDE)
    assert result.message == (
        "`(h p)` needs a multiple of 3, but `images` has 8 on that axis\n"
        "Axis 2 of `images` (2, 3, 8, 8) has size 8, and the pattern `b c (h p) (w q) -> b (h w) (p q c)` reads it as "
        "`(h p)`: 8 is not divisible by 3."
    )
    assert not result.fixes


def test_an_unknown_reduction_is_no_fault_of_the_pattern(notebook):
    result = notebook.run("reduce(images, 'b c h w -> b c', 'average')", PRELUDE)
    assert result.error and not result.finding
