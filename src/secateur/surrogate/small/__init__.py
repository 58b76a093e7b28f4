"""The default recipe of `explain`: a small tree, over objects or over an observation's values."""
