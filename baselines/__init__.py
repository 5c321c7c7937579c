"""The Detector protocol, an adapter for each library, and the baseline models."""
