"""Decision trees that stand in for a policy: what they explain, and how far they can be trusted.

`small` and `paper` are the two recipes of `explain`, and neither imports the other. `storage` has
the files of both. The other modules are what the recipes share, and `distillation`.
"""
