"""The box detectors of torchvision."""
