"""EfficientDet-D0, from effdet."""
