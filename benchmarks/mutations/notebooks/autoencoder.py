# %%
import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.utils.data import DataLoader

torch.manual_seed(10)
glyphs = torch.rand(13, 1, 6, 6)
glyph_loader = DataLoader(glyphs, batch_size=5)


# %%
class VAE(nn.Module):
    def __init__(self, latent=3):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(36, 16), nn.ReLU())
        self.to_mu = nn.Linear(16, latent)
        self.to_logvar = nn.Linear(16, latent)
        self.decoder = nn.Sequential(nn.Linear(latent, 14), nn.ReLU(), nn.Linear(14, 36), nn.Sigmoid())

    def forward(self, x):
        h = self.encoder(x.flatten(1))
        mu, logvar = self.to_mu(h), self.to_logvar(h)
        z = mu + torch.randn_like(mu) * (0.5 * logvar).exp()
        return self.decoder(z), mu, logvar


def elbo(rebuilt, x, mu, logvar):
    fit = F.binary_cross_entropy(rebuilt, x.view(x.size(0), -1))
    kl = -0.5 * (1 + logvar - mu.pow(2) - logvar.exp()).mean()
    return torch.stack([fit, kl]).sum()


# %%
torch.manual_seed(10)
vae = VAE()
optimizer = torch.optim.Adam(vae.parameters(), lr=0.01)
# %%
torch.manual_seed(10)
running = 0.0
for batch in glyph_loader:
    rebuilt, mu, logvar = vae(batch)
    loss = elbo(rebuilt, batch, mu, logvar)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    running += loss.item()
result = running, vae.decoder(torch.zeros(2, 3)).detach().numpy()
