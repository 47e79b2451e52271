# %%
import numpy as np
import torch
from torch import nn, optim
from torch.utils.data import DataLoader, Dataset

rng = np.random.default_rng(1)
photos = rng.random((14, 12, 20, 3))
species = [int(kind) for kind in rng.permutation(14) % 4]


# %%
class Birds(Dataset):
    def __init__(self, photos, species):
        self.photos, self.species = photos, species

    def __len__(self):
        return len(self.photos)

    def __getitem__(self, index):
        photo = torch.from_numpy(self.photos[index]).permute(2, 0, 1).float()
        return photo, self.species[index]


train_dl = DataLoader(Birds(photos, species), batch_size=6)
channel_mean = torch.tensor([0.48, 0.45, 0.40])
channel_std = torch.tensor([0.23, 0.22, 0.25])
# %%
torch.manual_seed(1)
classifier = nn.Sequential(
    nn.Conv2d(3, 8, kernel_size=3, padding=1),
    nn.BatchNorm2d(8),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Conv2d(8, 16, kernel_size=3, padding=1),
    nn.GroupNorm(2, 16),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Linear(16 * 3 * 5, 4),
)
adam = optim.Adam(classifier.parameters(), lr=0.01)


# %%
def train_epoch(net, batches, opt):
    total = 0.0
    for xb, yb in batches:
        xb = (xb - channel_mean[:, None, None]) / channel_std[:, None, None]
        loss = nn.functional.cross_entropy(net(xb), yb)
        opt.zero_grad()
        loss.backward()
        opt.step()
        total += loss.item()
    return total / len(batches)


result = [train_epoch(classifier, train_dl, adam) for _ in range(2)]
