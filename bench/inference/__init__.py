"""From a decoded image to boxes in its coordinates, and how long that takes."""
