"""The declarations that the pose runtime and the compiler share."""
