"""Charts, drawn with matplotlib. `canvas` holds the style, and the other modules the drawings."""
