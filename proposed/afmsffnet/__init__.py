"""AFMSFFNet (Remote Sensing 16(18):3465)."""
