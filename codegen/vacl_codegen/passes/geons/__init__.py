"""Builds the hierarchy, the networks and the viewpoint policy of `find`."""
