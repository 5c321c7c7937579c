"""Readers for VOC, COCO and YOLO datasets."""
