"""Each example is `## rule: name`, its cells, and after `# check` what must hold once the first fix is applied."""

import pytest

from tests.tracing.support import examples, traced

BUGS = examples("""
## zeroed-data: cast to bytes before a layer
scaled = img / 255
# %%
stored = scaled.astype(np.uint8)
out = nn.Linear(10, 2)(torch.from_numpy(stored).float())
# check
assert np.allclose(stored, img / 255)
## zeroed-data: cast to bytes for saving, in a function from an earlier cell
def to_bytes(picture):
    return picture.astype("uint8")
# %%
saved = to_bytes(img / 255)
# check
assert np.array_equal(saved, img)
## zeroed-data: scaled after the cast
unit = img / 255
# %%
saved = unit.astype(np.uint8) * 255
# check
assert abs(saved.astype(int) - img).max() <= 1
## zeroed-data: probabilities cast to labels
p = torch.sigmoid(t)
guess = p.long()
# check
assert torch.equal(guess, (t > 0).long())
## zeroed-data: pixels floor-divided
pixels = torch.from_numpy(img)
unit = pixels // 255
# check
assert torch.allclose(unit, pixels / 255)
## zeroed-data: accuracy per class floor-divided
correct, total = np.array([3, 5, 2]), np.array([4, 5, 8])
# %%
accuracy = correct // total
# check
assert np.allclose(accuracy, [0.75, 1, 0.25])
## zeroed-data: fractions stored in an integer buffer
out = np.zeros_like(img)
for row in range(len(img)):
    out[row] = img[row] / 256
# check
assert np.allclose(out, img / 256)
## zeroed-data: a byte threshold on scaled pixels
unit = torch.from_numpy(img) / 255
# %%
ink = (unit > 127).float()
# check
assert torch.equal(ink.bool(), torch.from_numpy(img > 127))
## write-into-copy: mask and column
grid, rows = torch.zeros(6, 3), torch.tensor([True, False] * 3)
# %%
grid[rows][:, 1] = 1
# check
assert grid.sum() == 3 and grid[0, 1] == 1
## write-into-copy: rows and columns
grid = np.zeros((5, 5))
# %%
grid[[0, 2]][:, [1, 3]] = 1
# check
assert grid.sum() == 4 and grid[2, 1] == 1
## write-into-copy: two masks
level = np.zeros(8)
chosen = np.arange(8) > 3
# %%
level[chosen][np.array([True, False, True, False])] = 2
# check
assert level.tolist() == [0, 0, 0, 0, 2, 0, 2, 0]
## write-into-copy: an in-place method
values = torch.ones(5)
# %%
values[torch.tensor([0, 2])].zero_()
print(values)
# check
assert values.tolist() == [0, 1, 0, 1, 1]
## never-filled: a batch buffer
batch = np.zeros((4, 1, 8, 8), np.float32)
def load():
    batch[...] = 1
stem = nn.Conv2d(1, 2, 3)
# %%
features = stem(torch.from_numpy(batch))
## discarded-result: clamp
x = X.clone()
x.clamp(-1, 1)
top = x.max()
# check
assert top == 1
## discarded-result: np.append
seen = np.array([])
for k in range(3):
    np.append(seen, k)
print(seen)
# check
assert seen.tolist() == [0, 1, 2]
## discarded-result: gradients clipped out of place
model = mlp()
F.cross_entropy(model(X * 50), y).backward()
for p in model.parameters():
    p.grad.clamp(-0.01, 0.01)
# check
assert all(p.grad.abs().max() <= 0.01 for p in model.parameters())
## discarded-result: masked_fill inside forward
class Attend(nn.Module):
    def forward(self, scores, keep):
        scores.masked_fill(~keep, -1e9)
        return scores.softmax(-1)
# %%
weights = Attend()(X, X > -1)
# check
assert weights[X <= -1].max() == 0
## integer-wrap: a difference of frames
other = img[::-1].copy()
# %%
change = np.abs(img - other).mean()
# check
assert change == np.abs(img.astype(float) - other).mean()
## integer-wrap: brightening
brighter = img + 80
# check
assert brighter.dtype == np.uint8 and np.array_equal(brighter, np.minimum(img.astype(int) + 80, 255))
## integer-wrap: the mean of two pictures
blend = (img + img[::-1]) // 2
# check
assert np.array_equal(blend, (img.astype(int) + img[::-1]) // 2)
## integer-wrap: audio energy
audio = rng.integers(-9000, 9000, 100).astype(np.int16)
# %%
rms = np.sqrt(np.abs(np.mean(audio**2)))
# check
assert np.isclose(rms, np.sqrt(np.mean(audio.astype(float) ** 2)))
## integer-wrap: a running sum of frames
frames = rng.integers(0, 256, (5, 4, 4), dtype=np.uint8)
# %%
total = np.zeros_like(frames[0])
for frame in frames:
    total += frame
average = total / len(frames)
# check
assert np.allclose(average, frames.mean(axis=0))
## integer-wrap: noise cast back to bytes
noisy = (img + rng.normal(0, 40, img.shape)).astype(np.uint8)
# check
assert abs(noisy.astype(int) - img).max() < 170
## first-nan: a softmax written out
def softmax(z):
    e = np.exp(z)
    return e / e.sum(axis=1, keepdims=True)
z = rng.normal(size=(5, 3)) * 900
# %%
p = softmax(z)
# check
assert np.allclose(p, torch.tensor(z).softmax(1))
## first-nan: a saturated sigmoid in a loss that is written out
p = torch.sigmoid(t * 200)
target = (X[:, 0] > 0).float()
loss = -(target * torch.log(p) + (1 - target) * torch.log(1 - p)).mean()
# check
assert loss.isfinite()
## first-nan: rows of zeros made unit length
rows = X.clone()
rows[3] = 0
# %%
unit = rows / rows.norm(dim=1, keepdim=True)
# check
assert torch.allclose(unit, F.normalize(rows, dim=1))
## first-nan: the root of a rounding error
points = X * 30
squares = (points**2).sum(1)
distance = torch.sqrt(squares[:, None] + squares - 2 * points @ points.T)
# check
assert torch.allclose(distance, torch.cdist(points, points), atol=0.2)
## first-nan: a fully masked row
keep = torch.ones(48, 6, dtype=torch.bool)
keep[2] = False
weights = X.masked_fill(~keep, float("-inf")).softmax(-1)
# check
assert not weights[2].any() and torch.equal(weights[3], X[3].softmax(-1))
## first-nan: gaps in a table
import pandas as pd
table = pd.DataFrame(X.numpy().copy())
table.iloc[4, 2] = np.nan
model = mlp()
# %%
inputs = torch.tensor(table.values, dtype=torch.float32)
loss = F.cross_entropy(model(inputs), y)
## first-nan: in a late round
for k in range(40, -3, -1):
    level = torch.log(X.abs() + k).mean()
## first-nan: in a late round of NumPy
level = np.full(3, 30.0)
for _ in range(40):
    level = level - 1
    root = np.sqrt(level)
## first-nan: a learning rate that is too high
model = mlp(1)
opt = torch.optim.SGD(model.parameters(), lr=5)
for _ in range(30):
    opt.zero_grad()
    F.mse_loss(model(X * 10), t[:, None]).backward()
    opt.step()
## nan-gradient: a log that where hides
w = torch.tensor([0.0, 1.0, 2.0], requires_grad=True)
# %%
loss = torch.where(w > 0, w * torch.log(w), 0).sum()
loss.backward()
# check
assert w.grad.isfinite().all()
## nan-gradient: acos at 1
v = nn.Parameter(torch.eye(3))
opt = torch.optim.SGD([v], lr=0.01)
# %%
for _ in range(4):
    opt.zero_grad()
    loss = torch.acos(F.normalize(v, dim=1)[:, 0]).mean()
    loss.backward()
    opt.step()
# check
assert v.isfinite().all()
## outer-broadcast: a loss object, in training and validation
model, criterion = mlp(1), nn.MSELoss()
opt = torch.optim.Adam(model.parameters(), lr=0.05)
# %%
for _ in range(60):
    opt.zero_grad()
    criterion(model(X), t).backward()
    opt.step()
with torch.no_grad():
    error = (model(X) - t).abs().mean()
# check
assert error < 0.3
## outer-broadcast: NumPy residuals
A, truth = rng.normal(size=(20, 3)), rng.normal(size=20)
w = rng.normal(size=(3, 1))
def rmse(predicted, actual):
    return np.sqrt(np.mean((predicted - actual) ** 2))
# %%
score = rmse(A @ w, truth)
# check
assert np.isclose(score, np.sqrt(np.mean(((A @ w).ravel() - truth) ** 2)))
## outer-broadcast: a bootstrapped target
q, reward = mlp(), torch.rand(48, 1)
# %%
target = reward + 0.9 * q(X).max(1).values.detach()
loss = F.mse_loss(q(X).gather(1, y[:, None]), target)
# check
assert target.shape == (48, 1)
## outer-broadcast: weights for each sample
weight = torch.rand(48, 1)
# %%
each = F.cross_entropy(X[:, :3], y, reduction="none")
loss = (each * weight).mean()
# check
assert torch.allclose(loss, (each * weight[:, 0]).mean())
## scrambled-axes: time and channels
signal = torch.randn(4, 20, 3)
conv = nn.Conv1d(3, 2, 3)
# %%
out = conv(signal.view(4, 3, 20))
# check
assert torch.equal(out, conv(signal.transpose(1, 2)))
## scrambled-axes: heads split and merged
x = torch.randn(2, 5, 12)
def attend(x, heads=3):
    B, T, E = x.shape
    q = x.view(B, heads, T, E // heads)
    mixed = (q @ q.transpose(-1, -2)).softmax(-1) @ q
    return mixed.view(B, T, E)
# %%
out = attend(x)
# check
q = x.view(2, 5, 3, 4).transpose(1, 2)
assert torch.allclose(out, ((q @ q.mT).softmax(-1) @ q).transpose(1, 2).reshape(2, 5, 12))
## scrambled-axes: both directions of a GRU
gru, x = nn.GRU(3, 4, bidirectional=True, batch_first=True), torch.randn(5, 7, 3)
# %%
_, h = gru(x)
summary = h.view(5, -1)
# check
assert torch.equal(summary, torch.cat([h[0], h[1]], dim=1))
## batch-layout: the last step, inside a model
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(1, 4)
        self.fc = nn.Linear(4, 3)
    def forward(self, x):
        out, _ = self.rnn(x)
        return self.fc(out[:, -1, :])
net = Net()
# %%
scores = net(X[..., None])
# check
assert torch.allclose(scores[5], net(X[5:6, :, None])[0], atol=1e-6)
## batch-layout: a transformer encoder
layer = nn.TransformerEncoderLayer(8, 2, 16)
encoder = nn.TransformerEncoder(layer, 1, enable_nested_tensor=False).eval()
x = torch.randn(4, 6, 8)
# %%
pooled = encoder(x).mean(dim=1)
# check
assert torch.allclose(pooled[1], encoder(x[1:2]).mean(dim=1)[0], atol=1e-5)
## batch-layout: batches from a loader
rnn = nn.LSTM(1, 4)
loader = torch.utils.data.DataLoader(X[..., None], batch_size=8)
# %%
for xb in loader:
    states, _ = rnn(xb)
# check
assert rnn.batch_first
## batch-layout: packing
x, lengths = torch.randn(3, 7, 2), torch.tensor([2, 3, 1])
# %%
packed = nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
# check
assert torch.equal(packed.data[1], x[0, 0])
## wrong-axis: softmax over one output
model = nn.Sequential(nn.Linear(6, 1), nn.Softmax(dim=1))
# %%
p = model(X)
# check
assert torch.equal(p, model[0](X).sigmoid())
## wrong-axis: attention pooling
h, score = torch.randn(4, 5, 6), nn.Linear(6, 1)
# %%
weights = F.softmax(score(h), dim=-1)
pooled = (weights * h).sum(1)
# check
assert torch.allclose(weights.sum(1), torch.ones(4, 1))
## wrong-axis: log_softmax over the batch
model = nn.Sequential(mlp(), nn.LogSoftmax(dim=0))
# %%
loss = F.nll_loss(model(X), y)
# check
assert torch.allclose(loss, F.cross_entropy(model[0](X), y))
## wrong-axis: attention over the queries
q = torch.randn(2, 5, 4)
weights = torch.softmax(q @ q.mT, dim=1)
out = weights @ q
# check
assert torch.allclose(weights.sum(-1), torch.ones(2, 5))
## wrong-axis: max of one logit
model = mlp(1)
# %%
_, guess = torch.max(model(X), 1)
accuracy = (guess == y).float().mean()
# check
assert torch.equal(guess, (model(X)[:, 0] > 0).long())
## wrong-axis: argmax without an axis
scores = X[:, :3].numpy()
accuracy = (np.argmax(scores) == y.numpy()).mean()
# check
assert accuracy == (scores.argmax(1) == y.numpy()).mean()
## activation-twice: a Softmax layer before CrossEntropyLoss
model = nn.Sequential(nn.Linear(6, 3), nn.Softmax(dim=1))
criterion, opt = nn.CrossEntropyLoss(), torch.optim.Adam(model.parameters(), lr=0.2)
# %%
for _ in range(60):
    opt.zero_grad()
    loss = criterion(model(X), y)
    loss.backward()
    opt.step()
# check
assert loss < 0.55 and len(model) == 1
## activation-twice: probabilities that are also reported
p = F.softmax(mlp()(X), dim=1)
loss = F.cross_entropy(p, y)
confidence = p.max(1).values.mean()
# check
assert torch.allclose(loss, F.nll_loss(p.log(), y)) and torch.allclose(p.sum(1), torch.ones(48))
## activation-twice: a sigmoid after a model that has one
model = nn.Sequential(nn.Linear(6, 1), nn.Sigmoid())
# %%
p = torch.sigmoid(model(X))
# check
assert torch.equal(p, model(X))
## activation-missing: softmax before NLLLoss
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = mlp()
    def forward(self, x):
        return F.softmax(self.body(x), dim=1)
net = Net()
# %%
loss = nn.NLLLoss()(net(X), y)
# check
assert torch.allclose(loss, F.cross_entropy(net.body(X), y))
## activation-missing: kl_div of probabilities
student, teacher = mlp()(X), X[:, :3].softmax(1)
loss = F.kl_div(F.softmax(student, dim=1), teacher, reduction="batchmean")
# check
assert torch.allclose(loss, (teacher * (teacher.log() - student.log_softmax(1))).sum() / 48)
## stale-gradients: zero_grad without brackets
model = mlp()
opt = torch.optim.SGD(model.parameters(), lr=0.1)
# %%
for xb, yb in batches():
    opt.zero_grad
    F.cross_entropy(model(xb), yb).backward()
    opt.step()
# check
assert all(p.grad is None for p in model.parameters())
## stale-gradients: cleared before the step
model = mlp()
opt = torch.optim.Adam(model.parameters(), lr=0.05)
# %%
for _ in range(40):
    loss = F.cross_entropy(model(X), y)
    loss.backward()
    opt.zero_grad()
    opt.step()
# check
assert loss < 0.3
## stale-gradients: no step
model = mlp()
opt = torch.optim.Adam(model.parameters(), lr=0.05)
# %%
for _ in range(40):
    opt.zero_grad()
    loss = F.cross_entropy(model(X), y)
    loss.backward()
# check
assert loss < 0.3
## stale-gradients: no backward
model = mlp()
opt = torch.optim.Adam(model.parameters(), lr=0.05)
# %%
for _ in range(40):
    opt.zero_grad()
    loss = F.cross_entropy(model(X), y)
    opt.step()
# check
assert loss < 0.3
## stale-gradients: updates by hand
w = torch.zeros(6, requires_grad=True)
# %%
for _ in range(80):
    loss = ((X @ w - t) ** 2).mean()
    loss.backward()
    with torch.no_grad():
        w -= 0.1 * w.grad
# check
assert loss < 1e-3
## parameters-left-out: a head that was replaced
model = mlp(5)
opt = torch.optim.Adam(model.parameters(), lr=0.05)
model[2] = nn.Linear(16, 3)
# %%
start = model[2].weight.clone()
for _ in range(5):
    model.zero_grad()
    F.cross_entropy(model(X), y).backward()
    opt.step()
# check
assert not torch.equal(start, model[2].weight)
## parameters-left-out: layers in a list
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = [nn.Linear(6, 6) for _ in range(2)]
        self.out = nn.Linear(6, 3)
    def forward(self, x):
        for layer in self.hidden:
            x = layer(x).relu()
        return self.out(x)
net = Net()
opt = torch.optim.Adam(net.parameters())
# %%
for _ in range(5):
    opt.zero_grad()
    F.cross_entropy(net(X), y).backward()
    opt.step()
# check
assert len(opt.state) == 6
## parameters-left-out: a second module
encoder, decoder = nn.Linear(6, 2), nn.Linear(2, 6)
opt = torch.optim.Adam(encoder.parameters())
# %%
for _ in range(5):
    opt.zero_grad()
    F.mse_loss(decoder(encoder(X)), X).backward()
    opt.step()
# check
assert len(opt.state) == 4
## parameters-left-out: a copied line names the other model
first, second = mlp(), mlp()
# %%
opt = torch.optim.Adam(first.parameters())
for _ in range(5):
    opt.zero_grad()
    F.cross_entropy(second(X), y).backward()
    opt.step()
# check
assert second[0].weight in opt.state
## no-gradient: a tensor made anew inside forward
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(6, 8), nn.Linear(8, 3)
    def forward(self, x):
        h = self.body(x).relu()
        return self.head(torch.tensor(h))
net = Net()
opt = torch.optim.Adam(net.parameters())
# %%
for _ in range(5):
    opt.zero_grad()
    F.cross_entropy(net(X), y).backward()
    opt.step()
# check
assert net.body.weight.grad is not None
## wrong-mode: validation after each epoch
model = mlp(3, nn.Dropout(0.5))
opt = torch.optim.Adam(model.parameters())
modes = []
model.register_forward_hook(lambda m, *_: modes.append((m.training, torch.is_grad_enabled())))
def accuracy(model):
    with torch.no_grad():
        return (model(X).argmax(1) == y).float().mean()
# %%
for epoch in range(3):
    for xb, yb in batches():
        opt.zero_grad()
        F.cross_entropy(model(xb), yb).backward()
        opt.step()
    score = accuracy(model)
# check
assert set(modes) == {(True, True), (False, False)}
## wrong-mode: never back to training
model = mlp(3, nn.Dropout(0.5))
opt = torch.optim.Adam(model.parameters())
# %%
modes = []
model.train()
for epoch in range(3):
    for xb, yb in batches():
        opt.zero_grad()
        F.cross_entropy(model(xb), yb).backward()
        modes.append(model.training)
        opt.step()
    model.eval()
    with torch.no_grad():
        score = F.cross_entropy(model(X), y)
# check
assert all(modes)
## wrong-mode: batch normalisation
model = mlp(3, nn.BatchNorm1d(16))
# %%
right = 0
with torch.no_grad():
    for xb, yb in batches():
        right += (model(xb).argmax(1) == yb).sum().item()
# check
assert model[2].num_batches_tracked == 0
## wrong-mode: a functional dropout
class Net(nn.Module):
    def forward(self, x):
        return F.dropout(x, 0.5)
net = Net().eval()
# %%
out = net(X)
# check
assert torch.equal(out, X)
## graph-kept: a weighted total that is read with item
model = mlp()
opt = torch.optim.Adam(model.parameters())
# %%
total = 0
for xb, yb in batches():
    opt.zero_grad()
    loss = F.cross_entropy(model(xb), yb)
    loss.backward()
    opt.step()
    total = total + loss * len(xb)
mean = total.item() / 48
# check
assert not total.requires_grad
## graph-kept: the last loss of each epoch
model = mlp()
opt = torch.optim.Adam(model.parameters())
# %%
history = {"loss": []}
for epoch in range(3):
    for xb, yb in batches():
        opt.zero_grad()
        loss = F.cross_entropy(model(xb), yb)
        loss.backward()
        opt.step()
    history["loss"].append(loss)
# check
assert history["loss"][-1] == loss.item() and isinstance(history["loss"][0], float)
## loop-variable-rebound: scaling a list of pictures
pictures = [torch.full((2, 2), 255.0) for _ in range(3)]
# %%
for picture in pictures:
    picture = picture / 255
batch = torch.stack(pictures)
# check
assert batch.max() == 1
## outer-broadcast: gradient descent in NumPy
A, b = X.numpy(), t.numpy()
# %%
w = np.zeros((6, 1))
for _ in range(90):
    error = A @ w - b
    loss = (error**2).mean()
    w = w - 0.2 * A.T @ error / 48
# check
assert w.shape == (6, 1) and loss < 1e-3
## scrambled-axes: a matrix
series = rng.normal(size=(50, 3))
# %%
means = series.reshape(3, -1).mean(axis=1)
# check
assert np.allclose(means, series.mean(axis=0))
## batch-layout: the first token
layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0)
# %%
scores = nn.Linear(8, 2)(layer(torch.randn(3, 5, 8))[:, 0])
# check
assert layer.self_attn.batch_first
## batch-layout: sizes that are named
batch_size, seq_len = 4, 7
rnn, x = nn.GRU(2, 3), torch.randn(batch_size, seq_len, 2)
# %%
out, _ = rnn(x)
# check
assert torch.allclose(out[1], rnn(x[1:2])[0][0], atol=1e-6)
## first-nan: a mask times -Inf
keep = (torch.arange(6) < 4).float()
weights = (X + (1 - keep) * float("-inf")).softmax(-1)
# check
assert torch.allclose(weights[:, :4], X[:, :4].softmax(-1))
## zeroed-data: rows normalised in an integer array
counts = np.array([[1, 3], [2, 6]])
# %%
for row in range(2):
    counts[row] = counts[row] / counts[row].sum()
# check
assert np.allclose(counts, [0.25, 0.75])
## graph-kept: validation with gradients on
model = mlp().eval()
# %%
val_loss = 0
for xb, yb in batches():
    val_loss += F.cross_entropy(model(xb), yb)
# check
assert isinstance(val_loss, float)
## zeroed-data: inside a dataset
class Pictures(torch.utils.data.Dataset):
    def __len__(self):
        return len(img)
    def __getitem__(self, at):
        return torch.from_numpy((img[at] / 255).astype(np.uint8)).float()
# %%
batch = next(iter(torch.utils.data.DataLoader(Pictures(), batch_size=12)))
# check
assert np.allclose(batch, img / 255)
## zeroed-data: in a constructor
class Pictures:
    def __init__(self, raw):
        self.data = raw // 255
# %%
pictures = Pictures(img)
# check
assert np.allclose(pictures.data, img / 255)
## zeroed-data: swapped bounds
bounded = np.clip(X.numpy(), 1, -1)
# check
assert np.array_equal(bounded, X.clamp(-1, 1))
## never-filled: data that an earlier cell truncated
data = torch.from_numpy((img / 256).astype(np.uint8)).float()
# %%
out = nn.Linear(10, 2)(data)
## discarded-result: a layer
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.act = nn.ReLU()
    def forward(self, x):
        self.act(x)
        return x
# %%
out = Net()(X)
# check
assert out.min() == 0
## discarded-result: fillna
import pandas as pd
table = pd.DataFrame({"a": [1.0, None]})
# %%
table.fillna(0)
values = table.to_numpy()
# check
assert values.tolist() == [[1], [0]]
## first-nan: in a generator
def standardised(blocks):
    for block in blocks:
        yield (block - block.mean()) / block.std()
# %%
done = list(standardised([img[0] / 1, np.ones(4)]))
# check
assert not done[1].any()
## first-nan: a product that underflows
p = rng.random(2000)
# %%
likelihood = np.log(np.prod(p))
# check
assert np.isclose(likelihood, np.log(p).sum())
## first-nan: half precision
h = (X * 400).half()
# %%
rms = h.pow(2).mean().sqrt()
# check
assert torch.isclose(rms, h.float().pow(2).mean().sqrt())
## first-nan: a sigmoid written out
z = np.array([-2.0, 900])
p = np.exp(z) / (1 + np.exp(z))
# check
assert np.allclose(p, torch.tensor(z).sigmoid())
## softmax-by-hand: over the batch
def softmax(z):
    e = np.exp(z - z.max(axis=0))
    return e / np.sum(e, axis=0)
# %%
p = softmax(X.numpy())
guess = p.argmax(axis=1)
# check
assert np.allclose(p, X.softmax(1), atol=1e-6)
## scrambled-axes: pixels as rows for a loss
scores, labels = nn.Conv2d(1, 3, 1)(torch.randn(2, 1, 4, 5)), torch.randint(3, (2, 4, 5))
head = nn.Conv2d(3, 3, 1)
# %%
loss = F.cross_entropy(head(scores).view(-1, 3), labels.view(-1))
# check
assert torch.allclose(loss, F.cross_entropy(head(scores), labels))
## scrambled-axes: a feature map as tokens
features = torch.randn(2, 6, 4, 5)
# %%
tokens = features.view(2, -1, 6)
# check
assert torch.equal(tokens, features.flatten(2).mT)
## parameters-left-out: a plain tensor
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = mlp()
        self.scale = torch.ones(1, requires_grad=True)
    def forward(self, x):
        return self.body(x) * self.scale
net = Net()
opt = torch.optim.Adam(net.parameters())
# %%
for _ in range(4):
    opt.zero_grad()
    F.cross_entropy(net(X), y).backward()
    opt.step()
# check
assert net.scale != 1
## no-gradient: a loss made from a number
model = mlp()
opt = torch.optim.Adam(model.parameters())
# %%
for _ in range(4):
    opt.zero_grad()
    loss = torch.tensor(F.cross_entropy(model(X), y).item(), requires_grad=True)
    loss.backward()
    opt.step()
## wrong-mode: a checkpoint that is loaded and scored
saved = mlp(3, nn.Dropout(0.5)).state_dict()
# %%
model = mlp(3, nn.Dropout(0.5))
model.load_state_dict(saved)
with torch.no_grad():
    guess = model(X).argmax(1)
# check
assert torch.equal(guess, model.eval()(X).argmax(1))
## wrong-mode: dropout between recurrent layers
class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.head = nn.GRU(1, 8, 2, dropout=0.5, batch_first=True), nn.Linear(8, 3)
    def forward(self, x):
        return self.head(self.rnn(x[..., None])[0][:, -1])
model = Reader()
# %%
with torch.no_grad():
    score = F.cross_entropy(model(X), y)
# check
assert score == F.cross_entropy(model.eval()(X), y)
## wrong-mode: eval without its brackets
model = mlp(3, nn.Dropout(0.5))
# %%
model.eval
with torch.no_grad():
    scores = model(X)
# check
assert torch.equal(scores, model.eval()(X))
## zeroed-data: a mid-grey threshold whose mask is only counted
unit = img / 255
# %%
bright = (unit > 127).astype("float32")
print(bright.sum())
# check
assert np.array_equal(bright, img > 127)
## first-nan: looked for with print
column = torch.ones(5)
# %%
z = (column - column.mean()) / column.std()
print(z.isnan().any())
# check
assert not z.any()
## first-nan: looked for with a break
counts = torch.tensor([0.0, 1.0])
# %%
for _ in range(3):
    entropy = -(counts * counts.log()).sum()
    if torch.isnan(entropy):
        print("NaN")
        break
# check
assert entropy == 0
## first-nan: a causal mask that hides the diagonal
scores = torch.zeros(3, 3)
# %%
future = torch.triu(torch.ones(3, 3)).bool()
weights = scores.masked_fill(future, float("-inf")).softmax(-1)
# check
assert weights[:2].tolist() == [[1, 0, 0], [0.5, 0.5, 0]]
## first-nan: log-probabilities as the target of a divergence
p, q = X.log_softmax(1), (X / 2).log_softmax(1)
# %%
loss = F.kl_div(F.log_softmax(X, 1), F.log_softmax(X / 2, 1), reduction="sum")
# check
assert torch.isclose(loss, (q.exp() * (q - p)).sum())
## outer-broadcast: a column of hits and flat labels
guess, truth = X[:, :1] > 0, X[:, 1] > 0
# %%
hits = (guess & truth).sum()
# check
assert hits == ((X[:, 0] > 0) & truth).sum()
## outer-broadcast: a target that is stretched before it meets the prediction
model, future = mlp(1), X[:, :1]
# %%
target = t + 0.9 * future
loss = ((model(X) - target) ** 2).mean()
# check
assert torch.isclose(loss, F.mse_loss(model(X)[:, 0], t + 0.9 * X[:, 0]))
## wrong-axis: a softmax down the batch before sampling
model = mlp()
# %%
chances = model(X).softmax(dim=0)
drawn = torch.multinomial(chances, 1)
# check
assert torch.allclose(chances, model(X).softmax(dim=1))
## graph-kept: a loss in a record
model, log = mlp(), []
opt = torch.optim.SGD(model.parameters(), 0.1)
# %%
for step in range(4):
    opt.zero_grad()
    loss = F.cross_entropy(model(X), y)
    loss.backward()
    opt.step()
    log.append((step, loss))
# check
assert [type(loss) for _, loss in log] == [float] * 4
## write-into-copy: rows that were picked by a list
table = np.zeros((4, 3))
# %%
rows = table[[0, 2]]
rows[:, 1] = 5
print(table)
# check
assert table[:, 1].tolist() == [5, 0, 5, 0]
## parameters-left-out: unfrozen after the optimizer was made
model = mlp()
model[0].requires_grad_(False)
opt = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], 0.1)
# %%
model.requires_grad_(True)
before = model[0].weight.clone()
for _ in range(3):
    model.zero_grad()
    F.cross_entropy(model(X), y).backward()
    opt.step()
# check
assert not torch.equal(model[0].weight, before)
## zeroed-data: a reciprocal by floor division
counts = torch.tensor([4, 2, 5])
# %%
weights = (1 // counts).float()
# check
assert torch.allclose(weights, torch.tensor([0.25, 0.5, 0.2]))
## integer-wrap: pairs of byte labels that are counted
truth, guess = np.uint8([18, 3]), np.uint8([17, 3])
# %%
table = np.bincount(19 * truth + guess, minlength=361).reshape(19, 19)
# check
assert table[18, 17] == table[3, 3] == 1
## graph-kept: a hand-written score in evaluation
model, total = mlp(1).eval(), 0
# %%
for xb, _ in batches():
    total += model(xb).abs().mean()
# check
assert type(total) is float
## never-filled: a loop that writes to another name
feats = np.zeros((8, 6), "float32")
for i in range(8):
    feat = X[i].numpy()
scores = mlp()(torch.from_numpy(feats))
## first-nan: the Dice score of two empty masks
guess = torch.tensor([[1.0, 1], [0, 0]])
truth = torch.tensor([[1.0, 0], [0, 0]])
# %%
dice = 2 * (guess * truth).sum(1) / (guess + truth).sum(1)
""")


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_is_found_and_its_fix_gives_the_right_values(notebook, name):
    cells, _, check = BUGS[name].partition("# check\n")
    result = traced(notebook, cells)
    assert result.error is None
    assert [finding["rule"] for finding in result.report["findings"]] == [name.partition(":")[0]]
    if not check:
        assert not result.fixes
        return
    result.added()
    again = notebook.apply(result.fixes[0])
    assert again.error is None and not again.report["findings"]
    notebook.holds(check)
