# %%
import torch
import torch.nn as nn

torch.manual_seed(8)
sizes = torch.tensor([9, 4, 7, 3, 8, 6])
words = torch.randperm(54).remainder(17).view(6, 9) + 1
words[torch.arange(9) >= sizes.unsqueeze(1)] = 0
topic = torch.tensor([0, 2, 1, 1, 0, 2], dtype=torch.long)


# %%
class TopicModel(nn.Module):
    def __init__(self, d_model=8):
        super().__init__()
        self.lookup = nn.Embedding(18, d_model)
        self.encoder = nn.TransformerEncoderLayer(d_model, 2, 20, dropout=0.0, batch_first=True)
        self.pool = nn.MultiheadAttention(d_model, 2, batch_first=True)
        self.classify = nn.Linear(d_model, 3)

    def forward(self, ids):
        padding = ids == 0
        states = self.encoder(self.lookup(ids), src_key_padding_mask=padding)
        states, _ = self.pool(states, states, states, key_padding_mask=padding)
        real = (~padding).float()
        pooled = (states * real.unsqueeze(-1)).sum(dim=1) / real.sum(dim=1, keepdim=True)
        return self.classify(pooled)


torch.manual_seed(8)
topics = TopicModel()
objective = nn.CrossEntropyLoss()
opt = torch.optim.SGD(topics.parameters(), lr=0.1)
# %%
for _ in range(3):
    opt.zero_grad()
    cost = objective(topics(words), topic)
    cost.backward()
    opt.step()
# %%
topics.eval()
scores = topics(words)
_, guess = torch.max(scores, 1)
picked = scores.gather(1, topic.unsqueeze(1))
result = (guess == topic).sum().item(), picked.detach().numpy()
