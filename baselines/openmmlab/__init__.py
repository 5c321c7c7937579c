"""MMDetection and MMYOLO models."""
