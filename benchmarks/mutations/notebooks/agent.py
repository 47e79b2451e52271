# %%
import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F

rng = np.random.default_rng(13)
memory = [(rng.normal(size=4), int(rng.integers(3)), float(rng.random()), rng.normal(size=4)) for _ in range(10)]


# %%
def make_network():
    return nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 3))


torch.manual_seed(13)
policy_net, target_net = make_network(), make_network()
target_net.load_state_dict(policy_net.state_dict())
optimizer = torch.optim.RMSprop(policy_net.parameters(), lr=0.01)


# %%
def learn(transitions):
    states, actions, rewards, next_states = zip(*transitions)
    states = torch.stack([torch.from_numpy(state) for state in states]).float()
    next_states = torch.tensor(np.array(next_states), dtype=torch.float32)
    actions = torch.tensor(actions, dtype=torch.long).unsqueeze(1)
    q_values = policy_net(states).gather(1, actions).squeeze(1)
    with torch.no_grad():
        best = target_net(next_states).max(1)[0]
    loss = F.smooth_l1_loss(q_values, torch.tensor(rewards) + 0.9 * best)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def act(observation):
    with torch.no_grad():
        return policy_net(torch.from_numpy(observation).float()).argmax().item()


# %%
result = [learn(memory[start : start + 5]) for start in (0, 5)], act(memory[0][0])
