"""How much slower a training loop is under `%%tscope`: python benchmarks/tracing.py [ROUNDS].

Plain and traced runs take turns and are timed in processor time, inside the cell, so the report is not counted.
"""

import statistics
import sys

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

SETUP = """
import time
import torch
from torch import nn
torch.set_num_threads(1)
torch.manual_seed(0)
mlp = nn.Sequential(nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10))
cnn = nn.Sequential(
    nn.Conv2d(1, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 32, 3), nn.ReLU(), nn.MaxPool2d(2),
    nn.Flatten(), nn.Linear(800, 10),
)
inputs = {"mlp": torch.randn(32, 128), "cnn": torch.randn(32, 1, 28, 28)}
y = torch.randint(10, (32,))
criterion = nn.CrossEntropyLoss()
"""
LOOP = """
x, optimizer = inputs["{model}"], torch.optim.SGD({model}.parameters(), lr=1e-3)
started = time.thread_time()
for step in range({steps}):
    optimizer.zero_grad()
    loss = criterion({model}(x), y)
    loss.backward()
    optimizer.step()
seconds = (time.thread_time() - started) / {steps}
"""
LOADS = (("mlp", 1000, "%%tscope"), ("mlp", 1000, "%%tscope --light"), ("cnn", 100, "%%tscope"))


def main(rounds: int) -> None:
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.display_pub.publish = lambda *_, **__: None
    shell.extension_manager.load_extension("tensorscope")
    shell.run_cell(SETUP).raise_error()

    def step_time(cell: str) -> float:
        shell.run_cell(cell).raise_error()
        return shell.user_ns["seconds"]

    for model, steps, magic in LOADS:
        loop = LOOP.format(model=model, steps=steps)
        pairs = [(step_time(loop), step_time(magic + loop)) for _ in range(rounds)]
        plain = statistics.median(plain for plain, _ in pairs)
        ratio = statistics.median(traced / plain for plain, traced in pairs)
        print(f"{model} {magic:<17} {plain * 1000:6.2f} ms a step untraced, {ratio:.2f}x traced")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 25)
