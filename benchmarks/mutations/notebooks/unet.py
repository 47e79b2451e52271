# %%
import numpy as np
import torch
from torch import nn

rng = np.random.default_rng(9)
scans = torch.from_numpy(rng.random((5, 8, 12))).float().unsqueeze(1)
organs = torch.from_numpy(rng.integers(0, 3, (5, 8, 12))).long()


# %%
def block(c_in, c_out):
    return nn.Sequential(nn.Conv2d(c_in, c_out, 3, padding=1), nn.BatchNorm2d(c_out), nn.ReLU())


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = block(1, 4)
        self.pool = nn.MaxPool2d(2)
        self.middle = block(4, 10)
        self.up = nn.ConvTranspose2d(10, 6, 2, stride=2)
        self.merge = block(6 + 4, 7)
        self.head = nn.Conv2d(7, 3, 1)

    def forward(self, x):
        skip = self.down(x)
        up = self.up(self.middle(self.pool(skip)))
        return self.head(self.merge(torch.cat([skip, up], dim=1)))


# %%
torch.manual_seed(9)
unet = UNet()
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(unet.parameters(), lr=0.01)
# %%
for epoch in range(3):
    optimizer.zero_grad()
    loss = criterion(unet(scans), organs)
    loss.backward()
    optimizer.step()
# %%
unet.eval()
with torch.no_grad():
    probs = unet(scans).softmax(dim=1)
truth = nn.functional.one_hot(organs, 3).permute(0, 3, 1, 2)
dice = 2 * (probs * truth).sum() / (probs.sum() + truth.sum())
result = loss.item(), dice.item()
