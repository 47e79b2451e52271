# %%
import numpy as np
import torch

rng = np.random.default_rng(3)
area = rng.uniform(0, 2, 25)
features = torch.from_numpy(np.stack([area, area**2, np.sin(area)], axis=1)).float()
price = torch.from_numpy(3 * area + 1).float()
# %%
torch.manual_seed(3)
W1 = torch.randn(8, 3, requires_grad=True)
b1 = torch.zeros(8, requires_grad=True)
W2 = torch.randn(1, 8, requires_grad=True)


def predict(rows):
    hidden = torch.tanh(rows @ W1.T + b1)
    return (hidden @ W2.T).squeeze(1)


# %%
curve = []
for step in range(6):
    mse = ((predict(features) - price) ** 2).mean()
    mse.backward()
    with torch.no_grad():
        W1 -= 0.01 * W1.grad
        b1 -= 0.01 * b1.grad
        W2 -= 0.01 * W2.grad
        for weight in (W1, b1, W2):
            weight.grad.zero_()
    curve.append(mse.detach())
# %%
unit = features / features.norm(dim=1, keepdim=True)
similarity = unit @ unit[:5].T
fitted = predict(features).detach().numpy()
result = torch.stack(curve), similarity, fitted
