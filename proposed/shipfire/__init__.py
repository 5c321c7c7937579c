"""The models of the ship fire paper (Sensors 22(19):7420)."""
