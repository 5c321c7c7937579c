"""The detectors of Hugging Face transformers, which is an extra."""
