"""Correct code that looks like one of the bugs."""

import pytest

from benchmarks.mutations.mutants import correct_notebooks
from tests.tracing.support import examples, traced

HEALTHY = examples("""
## a dummy input to learn a shape
conv = nn.Conv2d(3, 4, 3)
x = torch.zeros(1, 3, 8, 8)
width = conv(x).numel()
## a zero state and a zero start token
rnn, h = nn.GRU(6, 8, batch_first=True), torch.zeros(1, 4, 8)
step = torch.zeros(4, 1, 6)
# %%
out, h = rnn(step, h)
## a table of values that starts at zero
Q = np.zeros((5, 4))
# %%
for k in range(10):
    level = Q.mean()
    Q[k % 5, Q[k % 5].argmax()] += 0.1
## statistics of a table that has not started yet
visits = np.zeros((5, 4))
# %%
print(visits.mean(), visits.std())
## the spread of a field at rest
heat = np.zeros((8, 8))
# %%
spread = np.std(heat)
## checks that find nothing
assert not (img > 255).any()
negative = (X.abs() < 0).sum()
outliers = X.abs() > 10
clean = X[~outliers.any(1)]
unit = img / 255
unit[unit > 200] = 200
## indices split with floor division
flat, width = torch.tensor([3, 1, 4]), 10
rows, columns = flat // width, flat % width
blocks = torch.arange(8) // 16
## a black and white mask scaled to ones
mask = (img > 100).astype(np.uint8) * 255
ones = mask // 255
## whole numbers held as floats
labels = torch.sigmoid(t).round().long()
bins = (torch.rand(20) * 5).long()
## a write through a view, and into a copy that is kept
grid = np.zeros((4, 4))
grid[1][2] = 1
grid[:2][:, 0] = 2
part = grid[[0, 1]]
part[0] = 5
print(part, grid)
## a loop variable that is changed and used
rows, total = list(X[:4]), 0
for row in rows:
    row = row / 2
    total += row.sum()
print(len(rows))
## sizes that are named, time first
batch_size, seq_len = 4, 7
out, _ = nn.GRU(2, 3)(torch.randn(seq_len, batch_size, 2))
## in-place and shown results
model, x = mlp(), X.clone()
model.float()
x.clamp_(0, 1)
order = np.array([3, 1, 2])
order.sort()
np.clip(order, 0, 2, out=order)
x.to("cpu")
print(x.sum(), order)
x.reshape(-1)
## a shift that is undone
key = rng.integers(0, 256, img.shape, dtype=np.uint8)
hidden = img + key
assert np.array_equal(hidden - key, img)
## bytes that do not wrap
negative = 255 - img
gap = np.maximum(img, negative) - np.minimum(img, negative)
print(gap.mean())
## a causal mask
q = torch.randn(2, 5, 4, requires_grad=True)
mask = torch.triu(torch.full((5, 5), float("-inf")), 1)
for _ in range(6):
    ((q @ q.mT + mask).softmax(-1) @ q).sum().backward()
## a mask made with log
keep = (X > -1).float()
keep[:, 0] = 1
weights = (X + keep.log()).softmax(-1)
## top-k filtering
logits = X.clone()
logits[logits < logits.topk(2).values[:, -1:]] = -float("inf")
chosen = torch.multinomial(logits.log_softmax(-1).exp(), 1)
## entropy with where
p = np.array([0.5, 0.5, 0.0])
entropy = -np.where(p > 0, p * np.log(p), 0).sum()
## NaN for absent classes
hits, seen = np.array([3.0, 0, 2]), np.array([4.0, 0, 2])
recall = hits / seen
print(recall, np.nanmean(recall))
## NaN replaced in a late round
for k in range(12, -1, -1):
    share = torch.full((3,), float(k)) / k
    share[share.isnan()] = 0
## an inverse degree that is mended
degree = torch.tensor([2.0, 0, 1])
scale = degree.pow(-0.5)
scale[torch.isinf(scale)] = 0
## gaps that are filled
data = X.numpy().copy()
data[3, 2] = np.nan
# %%
print(data.mean(axis=0).shape, np.isnan(data).sum())
filled = np.where(np.isnan(data), np.nanmean(data, axis=0), data)
out = mlp()(torch.tensor(filled))
## a placeholder of NaN, and shortest paths from Inf
results = np.full((3, 4), np.nan)
results[0] = 1
distance = np.where(rng.random((4, 4)) > 0.5, 1.0, np.inf)
for k in range(4):
    distance = np.minimum(distance, distance[:, k, None] + distance[k])
## a sigmoid that overflows harmlessly
p = 1 / (1 + np.exp(-np.array([-900.0, 0, 900])))
## rolling means in pandas
import pandas as pd
series = pd.Series(rng.normal(size=20))
smooth = series.rolling(4).mean()
change = (series - series.shift(1)) / series.shift(1)
print(smooth.mean(), np.mean(change), change.std())
## a norm at zero
w = torch.zeros(3, 2, requires_grad=True)
w.norm(dim=1).sum().backward()
## a gradient scaler that skips steps
model = mlp()
opt, scaler = torch.optim.SGD(model.parameters(), lr=0.1), torch.amp.GradScaler("cpu", init_scale=2.0**24)
for _ in range(14):
    opt.zero_grad()
    with torch.autocast("cpu", dtype=torch.float16):
        loss = F.cross_entropy(model(X), y)
    scaler.scale(loss).backward()
    scaler.step(opt)
    scaler.update()
## labels compared in pairs
same = (y.unsqueeze(1) == y).float()
print(same.mean())
## the mean gap between two samples
a, b = rng.normal(size=(9, 1)), rng.normal(size=9)
# %%
nearest = np.abs(a - b).min(axis=1).mean()
energy = np.abs(b[:, None] - a[:, 0]).mean()
## an outer product
window = np.hanning(8)
kernel = window.reshape(8, 1) * window
kernel = kernel / kernel.sum()
## reshapes that keep the order
x = torch.randn(2, 6, 4, 4) + 1
tokens = x.flatten(2).transpose(1, 2)
back = tokens.transpose(1, 2).reshape(2, 6, 4, 4)
shuffled = x.view(2, 2, 3, 4, 4).transpose(1, 2).reshape(2, 6, 4, 4)
grey = x[:, :1].reshape(2, 4, 4, 1)
pairs = X[:4].reshape(6, 4)
## heads split properly
x = torch.randn(2, 4, 12)
q = x.view(2, 4, 3, 4).transpose(1, 2)
out = ((q @ q.mT).softmax(-1) @ q).transpose(1, 2).reshape(2, 4, 12)
## time first, throughout
rnn = nn.LSTM(1, 4)
for xb, _ in batches():
    out, _ = rnn(xb.T[..., None])
    last, mean, one = out[-1], out.mean(0), out[:, 0]
## softmax over instances, and both ways of a contrastive loss
h = mlp(4)(X)
weights = nn.Linear(4, 2)(h).softmax(dim=0)
bag = weights.T @ h
logits = h @ h.T
loss = F.cross_entropy(logits, torch.arange(48)) - logits.log_softmax(0).diag().mean()
## the best sample of each class
probs = mlp()(X).softmax(1)
best = probs.argmax(dim=0)
## log_softmax into cross_entropy, and soft targets
out = mlp()(X)
loss = F.cross_entropy(out.log_softmax(1), y) + F.cross_entropy(out, X[:, :3].softmax(1))
## a policy gradient through nll_loss
picked = F.nll_loss(mlp()(X).softmax(1).log(), y)
## gradients cleared by hand
model = mlp()
opt = torch.optim.SGD(model.parameters(), lr=0.1)
for xb, yb in batches():
    for p in model.parameters():
        if p.grad is not None:
            p.grad.data.zero_()
    F.cross_entropy(model(xb), yb).backward()
    opt.step()
## a GAN
G, D = nn.Linear(2, 6), mlp(1, nn.Dropout(0.2))
g_opt, d_opt = torch.optim.Adam(G.parameters()), torch.optim.Adam(D.parameters())
for _ in range(6):
    fake = G(torch.randn(48, 2))
    d_opt.zero_grad()
    F.softplus(-D(X)).mean().backward()
    F.softplus(D(fake.detach())).mean().backward()
    d_opt.step()
    g_opt.zero_grad()
    F.softplus(-D(fake)).mean().backward()
    g_opt.step()
## LBFGS
w = torch.zeros(6, requires_grad=True)
opt = torch.optim.LBFGS([w], max_iter=3)
def closure():
    opt.zero_grad()
    loss = ((X @ w - t) ** 2).mean()
    loss.backward()
    return loss
for _ in range(3):
    opt.step(closure)
## an input that is optimised
model, x = mlp(), X.clone().requires_grad_()
opt = torch.optim.Adam([x])
for _ in range(5):
    opt.zero_grad()
    model(x)[:, 0].mean().backward()
    opt.step()
## only the head in the optimizer
model = mlp()
opt = torch.optim.Adam(model[2].parameters())
for _ in range(5):
    opt.zero_grad()
    F.cross_entropy(model(X), y).backward()
    opt.step()
## a stop-gradient branch
net, predictor = nn.Linear(6, 4), nn.Linear(4, 4)
opt = torch.optim.SGD([*net.parameters(), *predictor.parameters()], lr=0.1)
for _ in range(5):
    opt.zero_grad()
    F.mse_loss(predictor(net(X)), net(X + 0.1).detach()).backward()
    opt.step()
## Monte Carlo dropout
model = mlp(3, nn.Dropout(0.3))
# %%
with torch.no_grad():
    draws = torch.stack([model(X).softmax(1) for _ in range(10)])
accuracy = (draws.mean(0).argmax(1) == y).float().mean()
## Monte Carlo dropout on slices and on a repeated batch
model = mlp(3, nn.Dropout(0.3))
# %%
with torch.no_grad():
    votes = [model(X[:20]).argmax(1) for _ in range(5)]
    guess = model(X.repeat(4, 1)).softmax(1).view(4, 48, 3).mean(0).argmax(1)
## batch statistics that are frozen halfway
model = mlp(3, nn.BatchNorm1d(16))
opt = torch.optim.Adam(model.parameters())
for k in range(8):
    if k == 4:
        model[2].eval()
    opt.zero_grad()
    F.cross_entropy(model(X), y).backward()
    opt.step()
## the activations of each layer
h, activations = X, []
for layer in nn.Sequential(nn.Linear(6, 6), nn.Linear(6, 6), nn.Linear(6, 6)).eval():
    h = layer(h)
    activations.append(h)
## a short last batch, scored in a helper while training
model = mlp(3, nn.Dropout(0.3))
opt = torch.optim.Adam(model.parameters())
def score(xb, yb):
    out = model(xb)
    return F.cross_entropy(out, yb), (out.argmax(1) == yb).sum()
for xb, yb in zip(X.split(9), y.split(9)):
    opt.zero_grad()
    score(xb, yb)[0].backward()
    opt.step()
## batch statistics brought up to date
model = mlp(3, nn.BatchNorm1d(16))
# %%
with torch.no_grad():
    for xb, _ in batches():
        model(xb)
## accuracy of the training batches
model = mlp(3, nn.Dropout(0.3), nn.BatchNorm1d(16))
opt = torch.optim.Adam(model.parameters())
# %%
for epoch in range(3):
    model.train()
    for xb, yb in batches():
        out = model(xb)
        right = (out.argmax(1) == yb).sum()
        opt.zero_grad()
        F.cross_entropy(out, yb).backward()
        opt.step()
    model.eval()
    with torch.no_grad():
        score = (model(X).argmax(1) == y).float().mean()
## a loss summed over time, and outputs that are stacked
cell, head = nn.GRUCell(1, 4), nn.Linear(4, 1)
opt = torch.optim.Adam([*cell.parameters(), *head.parameters()])
for _ in range(5):
    h, loss, outputs = torch.zeros(48, 4), 0, []
    for k in range(6):
        h = cell(X[:, k : k + 1], h)
        outputs.append(h)
        loss += F.mse_loss(head(h), X[:, k : k + 1])
    loss = loss + torch.stack(outputs).pow(2).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
## a residual stream and a penalty
blocks = nn.ModuleList(nn.Linear(6, 6) for _ in range(5)).eval()
# %%
x = X
for block in blocks:
    x = x + block(x)
penalty = 0
for p in blocks.parameters():
    penalty += p.abs().sum()
## a batch with NaN is skipped
total = 0
for k in (1.0, 0.0, 2.0):
    share = torch.tensor(k) / k
    if share.isnan():
        continue
    total += share
## each target's own score
picked = -F.nll_loss(mlp()(X), y, reduction="none")
## a one-hot table that is counted
classes = torch.arange(48).unsqueeze(1)
# %%
matches = (torch.arange(48).unsqueeze(1) == y).sum()
## an error beside its chance level
guess = mlp(1)(X)
error, chance = ((guess[:, 0] - t) ** 2).mean(), ((guess - t) ** 2).mean()
## routing to one expert
best, expert = mlp()(X).topk(1, dim=-1)
weight = best.softmax(dim=-1)
## a softmax over rows and over columns
scores = nn.Linear(6, 48)(X)
match = (scores.softmax(0) * scores.softmax(1)).argmax(1)
## labels that are positions
scores = nn.Linear(6, 2)(X.view(4, 12, 6))
hits = (scores.argmax(1) == torch.zeros(4, 2)).sum()
## a ray along an axis
direction, low, high = np.array([1.0, 0.0]), np.array([-1.0, -1.0]), np.array([2.0, 1.0])
# %%
near, far = low / direction, high / direction
hit = np.minimum(near, far).max() <= np.maximum(near, far).min()
## an actor that is trained through a critic
actor, critic = mlp(6), mlp(1)
opt = torch.optim.SGD(actor.parameters(), 0.1)
# %%
for _ in range(3):
    opt.zero_grad()
    (-critic(actor(X)).mean()).backward()
    opt.step()
## a call that is only timed
import time
start = time.perf_counter()
X.softmax(1)
seconds = time.perf_counter() - start
print(X.shape)
## the steps of a counter that rolls over
ticks = np.array([250, 253, 1, 4, 9], dtype=np.uint8)
# %%
rate = (ticks[1:] - ticks[:-1]).mean()
## the whole part of a coordinate
places = torch.rand(40) * 0.9
# %%
cell = places.long()
within = places - cell
## a function that is there to be timed
import timeit
def work():
    X.softmax(1)
# %%
seconds = timeit.timeit(work, number=3)
## a congruential generator
state = np.arange(1, 9, dtype=np.uint32)
# %%
for _ in range(3):
    state = state * np.uint32(1664525) + np.uint32(1013904223)
uniform = state / 2**32
## a Dice score of probabilities, and raw scores under a mask
raw, truth = mlp(1)(X), (X[:, :1] > 0).float()
dice = 2 * (raw.sigmoid() * truth).sum() / (raw.sigmoid().sum() + truth.sum())
total = (raw * truth).sum()
## rounding with a straight-through gradient
model = mlp()
opt = torch.optim.SGD(model.parameters(), 0.1)
# %%
for _ in range(3):
    h = model(X)
    opt.zero_grad()
    F.cross_entropy(h + (h.round() - h).detach(), y).backward()
    opt.step()
## an auxiliary head that this loss leaves out
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.main, self.extra = nn.Linear(6, 3), nn.Linear(6, 1)
    def forward(self, x):
        side = self.extra(x)
        return self.main(x), side
model = Net()
opt = torch.optim.SGD(model.parameters(), 0.1)
# %%
for _ in range(3):
    opt.zero_grad()
    F.cross_entropy(model(X)[0], y).backward()
    opt.step()
""")


@pytest.mark.parametrize("name", HEALTHY)
def test_no_finding(notebook, name):
    result = traced(notebook, HEALTHY[name])
    assert result.error is None
    assert [finding["headline"] for finding in result.report["findings"]] == []


@pytest.mark.parametrize("name", correct_notebooks())
def test_no_cell_of_a_correct_notebook_has_a_finding(notebook, name):
    for cell in correct_notebooks()[name]:
        result = notebook.run_cell(f"%%tscope\n{cell}")
        assert result.error is None
        assert [finding["headline"] for finding in result.report["findings"]] == []
