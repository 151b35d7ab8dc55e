"""Finding the build at which something changed."""
