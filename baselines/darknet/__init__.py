"""YOLOv3-tiny, YOLOv4 and YOLOv4-tiny, written after their Darknet cfgs."""
