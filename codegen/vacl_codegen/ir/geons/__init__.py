"""The aspect hierarchy, the objects and the tables of a firmware that finds volumes."""
