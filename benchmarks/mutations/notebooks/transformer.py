# %%
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(7)
VOCAB, WIDTH, HEADS, MAX_LEN = 23, 12, 3, 16
corpus = torch.randperm(5 * 10).remainder(VOCAB).view(5, 10)
source, target = corpus[:, :-1], corpus[:, 1:]


# %%
class SelfAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.proj = nn.Linear(WIDTH, WIDTH)
        self.register_buffer("causal", torch.tril(torch.ones(MAX_LEN, MAX_LEN)).bool())

    def forward(self, x):
        B, T, C = x.shape
        q, k, v = (part.view(B, T, HEADS, C // HEADS).transpose(1, 2) for part in self.qkv(x).chunk(3, dim=2))
        scores = q @ k.transpose(-2, -1) / (C // HEADS) ** 0.5
        scores = scores.masked_fill(~self.causal[:T, :T], float("-inf"))
        mixed = F.softmax(scores, dim=-1) @ v
        return self.proj(mixed.transpose(1, 2).contiguous().view(B, T, C))


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(VOCAB, WIDTH)
        self.positions = nn.Parameter(torch.randn(1, MAX_LEN, WIDTH) * 0.02)
        self.ln1, self.ln2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attention = SelfAttention()
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 20), nn.GELU(), nn.Linear(20, WIDTH))
        self.lm_head = nn.Linear(WIDTH, VOCAB)

    def forward(self, idx):
        x = self.tokens(idx) + self.positions[:, : idx.size(1)]
        x = x + self.attention(self.ln1(x))
        x = x + self.mlp(self.ln2(x))
        return self.lm_head(x)


# %%
torch.manual_seed(7)
gpt = GPT()
optimizer = torch.optim.AdamW(gpt.parameters(), lr=0.01)
# %%
result = []
for it in range(3):
    logits = gpt(source)
    loss = F.cross_entropy(logits.view(-1, VOCAB), target.reshape(-1))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    result.append(loss.item())
