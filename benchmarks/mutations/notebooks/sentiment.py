# %%
import torch
import torch.nn as nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence
from torch.utils.data import DataLoader

reviews = ["fine film", "a dull and slow film", "loved it", "not worth the wait", "great", "it was so bad", "a joy"]
liked = [1, 0, 1, 0, 1, 0, 1]
vocab = {word: at + 1 for at, word in enumerate(sorted({word for text in reviews for word in text.split()}))}
samples = [(torch.tensor([vocab[word] for word in text.split()]), mark) for text, mark in zip(reviews, liked)]


# %%
def collate(batch):
    texts, marks = zip(*batch)
    lengths = torch.tensor([len(text) for text in texts])
    return pad_sequence(texts, batch_first=True), lengths, torch.tensor(marks).float()


loader = DataLoader(samples, batch_size=3, collate_fn=collate)


# %%
class Reader(nn.Module):
    def __init__(self, vocab_size, embed_dim=6, hidden_dim=10):
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, embed_dim, padding_idx=0)
        self.lstm = nn.LSTM(embed_dim, hidden_dim, batch_first=True, bidirectional=True)
        self.fc = nn.Linear(hidden_dim * 2, 1)

    def forward(self, ids, lengths):
        packed = pack_padded_sequence(self.embedding(ids), lengths, batch_first=True, enforce_sorted=False)
        _, (hidden, cell) = self.lstm(packed)
        both = torch.cat([hidden[-2], hidden[-1]], dim=1)
        return torch.sigmoid(self.fc(both)).squeeze(1)


# %%
torch.manual_seed(4)
reader = Reader(len(vocab) + 1)
optimizer = torch.optim.Adam(reader.parameters(), lr=0.02)
criterion = nn.BCELoss()
# %%
result = []
for epoch in range(2):
    for ids, lengths, marks in loader:
        optimizer.zero_grad()
        loss = criterion(reader(ids, lengths), marks)
        loss.backward()
        optimizer.step()
        result.append(loss.item())
