# %%
import numpy as np
import pandas as pd
import torch
import torch.nn as nn

rng = np.random.default_rng(2)
df = pd.DataFrame(rng.normal(size=(30, 7)), columns=list("abcdefg"))
df["churned"] = (df["a"] + df["b"] > 0).astype(int)
# %%
X = torch.tensor(df.drop(columns="churned").values, dtype=torch.float32)
y = torch.tensor(df["churned"].values).float().unsqueeze(1)
X = (X - X.mean(dim=0)) / X.std(dim=0)


# %%
class Churn(nn.Module):
    def __init__(self, n_features, hidden):
        super().__init__()
        self.layer1 = nn.Linear(n_features, hidden)
        self.norm = nn.BatchNorm1d(hidden)
        self.layer2 = nn.Linear(hidden, 9)
        self.out = nn.Linear(9, 1)

    def forward(self, x):
        x = torch.relu(self.norm(self.layer1(x)))
        x = torch.relu(self.layer2(x))
        return self.out(x)


torch.manual_seed(2)
model = Churn(7, 12)
loss_fn = nn.BCEWithLogitsLoss()
opt = torch.optim.Adam(model.parameters(), lr=0.02)
# %%
for epoch in range(5):
    logits = model(X)
    loss = loss_fn(logits, y)
    opt.zero_grad()
    loss.backward()
    opt.step()
    print(f"epoch {epoch}: {loss.item():.3f}")
# %%
model.eval()
risk = torch.sigmoid(model(X[:1])).item()
scores = model(X).detach().numpy()
result = risk, scores
