"""What a screen shows, and edits to it.

The published recipe halves the `screens`, and takes that frame apart into a `scene` of sprites.
The default one takes what stands before the `scenery`, joins it into `blobs`, and by `tracking`
those gets the objects of a `cast`.
"""
