"""How well `desync` and `differs: training` do on real fixed bugs, and what recording costs."""
