"""The teacher: a frozen DINOv2 and a light decoder."""

from typing import Any

import torch
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional

from sodedge.models.backbones import create_backbone
from sodedge.models.network import conv_unit, normalize, resize_to, upsample


class Encoder(nn.Module):
    """A frozen timm vision transformer, giving the tokens of three of its blocks."""

    def __init__(self, backbone: str, size: int) -> None:
        super().__init__()
        self.size = size
        self.vit: Any = create_backbone(backbone, pretrained=True, img_size=size)
        self.vit.eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        """N×3×H×W pixels in 0 to 255 to N×rows×columns×(3·width) tokens, deepest block last."""
        pixels = functional.interpolate(pixels, self.size, mode="bilinear", antialias=True)
        depth = len(self.vit.blocks)
        blocks = self.vit.forward_intermediates(
            normalize(pixels).to(self.vit.pos_embed.dtype),
            indices=[depth // 2 - 1, depth * 3 // 4 - 1, depth - 1],
            intermediates_only=True,
        )
        tokens = [block.permute(0, 2, 3, 1) for block in blocks]
        return torch.cat([functional.layer_norm(t, t.shape[-1:]) for t in tokens], dim=-1)


class Decoder(nn.Module):
    """Attention decides what is salient; a shallow branch on the pixels places the edges."""

    def __init__(self, token_width: int, width: int = 192) -> None:
        super().__init__()
        self.embed = nn.Linear(token_width, width)
        self.position = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.attention = nn.Sequential(
            *(Block(width, width // 48, mlp_ratio=2, drop_path=0.1) for _ in range(2)),
            nn.LayerNorm(width),
        )
        self.unfold = nn.Sequential(nn.Conv2d(width, 16 * 16, 1), nn.PixelShuffle(4))
        self.detail = nn.Sequential(
            nn.PixelUnshuffle(4), conv_unit(48, 32, 1), conv_unit(32, 16, 3)
        )
        self.blend = nn.Sequential(conv_unit(32, 32, 3), conv_unit(32, 16, 3))
        self.head = nn.Sequential(nn.Conv2d(16, 4, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, tokens: Tensor, pixels: Tensor) -> Tensor:
        """The encoder's tokens and their N×3×H×W pixels to N×1×H×W logits."""
        grid = self.embed(tokens).permute(0, 3, 1, 2)
        grid = grid + self.position(grid)
        attended = self.attention(grid.flatten(2).transpose(1, 2))
        coarse = self.unfold(attended.transpose(1, 2).reshape(grid.shape))
        detail = self.detail(normalize(pixels))
        return upsample(self.head(self.blend(torch.cat([resize_to(coarse, detail), detail], 1))))
