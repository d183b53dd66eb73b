"""Builds the model, the initial poses and the calibrated verifier of `locate`."""
