"""The registry of kernels, and the constants that fit them to a sensor and a part."""
