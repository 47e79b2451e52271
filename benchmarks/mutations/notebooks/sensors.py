# %%
import numpy as np
import torch as th
from torch import nn

rng = np.random.default_rng(12)
recordings = rng.normal(size=(9, 20, 3))  # clip, time, channel
activity = th.tensor(rng.permutation(9) % 4, dtype=th.long)
clips = th.tensor(recordings, dtype=th.float32)


# %%
class Residual(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv1d(channels, channels, 3, padding=1)

    def forward(self, x):
        out = th.relu(self.conv(x))
        out = out + x
        return out


class Recogniser(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv1d(in_channels=3, out_channels=8, kernel_size=5)
        self.norm = nn.BatchNorm1d(num_features=8)
        self.body = Residual(8)
        self.pool = nn.AdaptiveAvgPool1d(1)
        self.fc = nn.Linear(in_features=8, out_features=4)

    def forward(self, x):
        x = self.norm(self.stem(x.permute(0, 2, 1)))
        x = self.pool(self.body(x)).squeeze(-1)
        return nn.functional.log_softmax(self.fc(x), dim=1)


# %%
th.manual_seed(12)
recogniser = Recogniser()
solver = th.optim.SGD(recogniser.parameters(), lr=0.1)


# %%
def step():
    solver.zero_grad()
    nll = nn.functional.nll_loss(recogniser(clips), activity)
    nll.backward()
    solver.step()
    return nll.item()


result = [step() for _ in range(3)]
