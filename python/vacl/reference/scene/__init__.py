"""Reference implementation of the plane fit and the segmentation in scene/."""
