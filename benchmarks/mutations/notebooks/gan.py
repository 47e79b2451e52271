# %%
import numpy as np
import torch
import torch.nn as nn
from torch.utils.data import DataLoader

points = torch.from_numpy(np.random.default_rng(11).normal(2, 1, (20, 2))).float()
real_batches = DataLoader(points, batch_size=8)
NOISE = 5
# %%
torch.manual_seed(11)
generator = nn.Sequential(nn.Linear(NOISE, 12), nn.ReLU(), nn.Linear(12, 2))
critic = nn.Sequential(nn.Linear(2, 10), nn.LeakyReLU(0.2), nn.Linear(10, 1), nn.Sigmoid())
g_opt = torch.optim.Adam(generator.parameters(), lr=0.01)
d_opt = torch.optim.Adam(critic.parameters(), lr=0.01)
bce = nn.BCELoss()
# %%
torch.manual_seed(11)
result = []
for real in real_batches:
    ones = torch.ones(real.size(0), 1)
    zeros = torch.zeros(real.size(0), 1)
    fake = generator(torch.randn(real.size(0), NOISE))

    d_opt.zero_grad()
    d_loss = bce(critic(real), ones) + bce(critic(fake.detach()), zeros)
    d_loss.backward()
    d_opt.step()

    g_opt.zero_grad()
    g_loss = bce(critic(fake), ones)
    g_loss.backward()
    g_opt.step()
    result.append((d_loss.item(), g_loss.item()))
