# %%
import numpy as np
import torch
from torch import nn

signal = np.sin(np.linspace(0, 9, 40))
WINDOW = 7
windows = np.array([signal[at : at + WINDOW] for at in range(len(signal) - WINDOW)])
x_train = torch.tensor(windows, dtype=torch.float32).unsqueeze(-1)
y_train = torch.tensor(signal[WINDOW:], dtype=torch.float32).unsqueeze(1)
batches = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x_train, y_train), batch_size=10)


# %%
class Forecaster(nn.Module):
    def __init__(self, hidden_size=12, num_layers=2):
        super().__init__()
        self.hidden_size, self.num_layers = hidden_size, num_layers
        self.lstm = nn.LSTM(1, hidden_size, num_layers, batch_first=True)
        self.head = nn.Linear(hidden_size, 1)

    def forward(self, x):
        h0 = torch.zeros(self.num_layers, x.size(0), self.hidden_size)
        c0 = torch.zeros(self.num_layers, x.size(0), self.hidden_size)
        out, _ = self.lstm(x, (h0, c0))
        return self.head(out[:, -1, :])


torch.manual_seed(5)
net = Forecaster()
mse = nn.MSELoss()
optimiser = torch.optim.Adam(net.parameters(), lr=0.01)
# %%
for epoch in range(2):
    for past, future in batches:
        error = mse(net(past), future)
        optimiser.zero_grad()
        error.backward()
        optimiser.step()
# %%
with torch.no_grad():
    pieces = [net(past) for past, _ in batches]
result = torch.cat(pieces, dim=0).numpy()
