"""The published recipe of `explain`: a full tree over the sprites of each frame."""
