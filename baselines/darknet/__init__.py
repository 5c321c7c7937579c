"""The Darknet family: YOLOv3-tiny, YOLOv4 and YOLOv4-tiny."""
