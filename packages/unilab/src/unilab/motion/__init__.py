"""Motion clips: their maths, their NPZ files, and the checks of their column orders."""
