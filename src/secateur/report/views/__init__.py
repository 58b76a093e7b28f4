"""A `View` for each kind of result."""
