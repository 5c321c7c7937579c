"""What computes a network for prediction: plain PyTorch, or a faster engine that is checked against it."""
