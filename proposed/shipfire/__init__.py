"""I-YOLOv4-tiny, with and without SE (Sensors 22(19):7420)."""
