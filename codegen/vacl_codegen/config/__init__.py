"""The user's configuration: the sensor, the scene, the target, the options and their files."""
