"""Three networks of your own, for any of our methods. In a clone, run:

freakwave train network.module=examples.networks:ResNet network.options.blocks=3
freakwave train network.module=examples.networks:Transformer method=value_iteration
freakwave train network.module=examples.networks:AnySize method=value_iteration rules.cleaners=5
"""

import torch
from torch import nn

from fw_env import OBSERVATION_LAYOUT

PLACES = 7
COUNT_SCALE = 5  # The observation has counts in fifteenths, which are small beside its ones.


class ResNet(nn.Module):
    """`outputs` is 7 for the logits of the actions, and 1 for a value."""

    def __init__(self, outputs: int, *, width: int = 128, blocks: int = 2, dropout: float = 0.0):
        super().__init__()
        scale = torch.ones(OBSERVATION_LAYOUT.size)
        scale[OBSERVATION_LAYOUT["cleaners"]] = COUNT_SCALE
        self.register_buffer("scale", scale)
        self.stem = nn.Linear(OBSERVATION_LAYOUT.size, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, width),
                nn.ReLU(),
                nn.Dropout(dropout),
                nn.Linear(width, width),
            )
            for _ in range(blocks)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, outputs))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        hidden = self.stem(observations * self.scale)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.head(hidden)


class Transformer(nn.Module):
    """Each of the seven places is a token: its cleaners, its wave, and the clocks of the game."""

    def __init__(self, outputs: int, *, width: int = 32, layers: int = 1, heads: int = 2):
        super().__init__()
        self.board = nn.Linear(10, width)
        self.clocks = nn.Linear(16, width)
        self.places = nn.Parameter(torch.randn(PLACES, width) / 4)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, heads, 2 * width, dropout=0.0, batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.head = nn.Linear(PLACES * width, outputs)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        part = {name: observations[:, where] for name, where in OBSERVATION_LAYOUT.items()}
        cleaners = [COUNT_SCALE * part["cleaners"][..., None], part["crowds"].unflatten(1, (-1, 4))]
        waves = torch.cat([part["waves"].unflatten(1, (-1, 4)), part["moved"][..., None]], dim=2)
        waves = nn.functional.pad(waves, (0, 0, 1, 0))  # The start field has no wave.
        clocks = torch.cat([part[name] for name in ("side", "move", "barrel", "canisters")], dim=1)
        tokens = self.board(torch.cat([*cleaners, waves], dim=2))
        tokens = tokens + self.clocks(clocks)[:, None] + self.places
        for layer in self.layers:
            tokens = layer(tokens)
        return self.head(tokens.flatten(1))


class AnySize(nn.Module):
    """For games larger than those that it trained on. It sees neither the round nor how many
    cleaners a place has beyond `most`, so a large game shows it no larger numbers."""

    def __init__(self, outputs: int, *, width: int = 128, most: int = 2):
        super().__init__()
        self.most = most
        self.layers = nn.Sequential(
            nn.Linear(PLACES * (most + 1) + 46, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, outputs),
        )

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        part = {name: observations[:, where] for name, where in OBSERVATION_LAYOUT.items()}
        crowds = part["crowds"].unflatten(1, (PLACES, 4))  # One-hot: 0, 1, 2 or more cleaners.
        clipped = [crowds[..., : self.most], crowds[..., self.most :].sum(2, keepdim=True)]
        rest = [part[name] for name in ("waves", "moved", "side", "move", "barrel", "canisters")]
        return self.layers(torch.cat([torch.cat(clipped, 2).flatten(1), *rest], 1))
