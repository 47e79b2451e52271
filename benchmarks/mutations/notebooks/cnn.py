# %%
import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.utils.data import DataLoader, TensorDataset

rng = np.random.default_rng(0)
pixels = rng.random((21, 16, 16))
digits = rng.permutation(21) % 5
images = torch.from_numpy(pixels).float().unsqueeze(1)
labels = torch.from_numpy(digits).long()
loader = DataLoader(TensorDataset(images, labels), batch_size=8)


# %%
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 6, 3)
        self.bn1 = nn.BatchNorm2d(6)
        self.conv2 = nn.Conv2d(6, 10, 3)
        self.fc1 = nn.Linear(10 * 2 * 2, 24)
        self.fc2 = nn.Linear(24, 5)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(x))), 2)
        x = F.max_pool2d(F.relu(self.conv2(x)), 2)
        x = x.view(x.size(0), -1)
        x = F.relu(self.fc1(x))
        return self.fc2(x)


# %%
torch.manual_seed(0)
model = Net()
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
# %%
history = []
for epoch in range(2):
    for inputs, targets in loader:
        optimizer.zero_grad()
        outputs = model(inputs)
        loss = criterion(outputs, targets)
        loss.backward()
        optimizer.step()
        history.append(loss.item())
# %%
model.eval()
with torch.no_grad():
    predicted = model(images).argmax(dim=1)
accuracy = (predicted == labels).float().mean().item()
one = model(images[0].unsqueeze(0)).detach().numpy()
result = history, accuracy, one
