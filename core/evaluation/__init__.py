"""How well scores and labels do, on given rows or by cross-validation."""
