"""From a mesh file or a built-in name to a part with faces, symmetries and stable poses."""
