"""Notebooks for the browser tests. Most use NumPy, which starts faster than torch."""

DATA = "import numpy as np\n\nframes = np.ones((2, 6, 4))\nkeep = np.arange(12).reshape(2, 6) % 2"
FAILING = "kept = keep * frames  # per step\nkept.shape"
FIXED = "kept = keep[:, :, None] * frames  # per step\nkept.shape"
HEADLINE = "keep lines up with the wrong axis of frames"
