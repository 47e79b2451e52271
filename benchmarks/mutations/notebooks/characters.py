# %%
import torch
import torch.nn as nn
import torch.nn.functional as F

text = "the quick brown fox jumps over the lazy dog and runs far away from the old red barn"
chars = sorted(set(text))
stream = torch.tensor([chars.index(char) for char in text[:76]], dtype=torch.long).view(4, -1)


# %%
class CharRNN(nn.Module):
    def __init__(self, n_chars):
        super().__init__()
        self.embed = nn.Embedding(n_chars, 8)
        self.gru = nn.GRU(8, 14, batch_first=True)
        self.decode = nn.Linear(14, n_chars)

    def forward(self, tokens, state):
        steps, state = self.gru(self.embed(tokens), state)
        return self.decode(steps), state


# %%
torch.manual_seed(6)
rnn = CharRNN(len(chars))
sgd = torch.optim.SGD(rnn.parameters(), lr=0.3)
# %%
state = torch.zeros(1, 4, 14)
losses = []
for start in range(0, 18, 6):
    tokens, following = stream[:, start : start + 6], stream[:, start + 1 : start + 7]
    logits, state = rnn(tokens, state)
    loss = F.cross_entropy(logits.transpose(1, 2), following)
    sgd.zero_grad()
    loss.backward()
    sgd.step()
    state = state.detach()
    losses.append(loss.item())
# %%
torch.manual_seed(6)
with torch.no_grad():
    scores, _ = rnn(stream[:1, :5], None)
    drawn = torch.multinomial(F.softmax(scores[0, -1], dim=-1), 1).item()
result = losses, drawn
