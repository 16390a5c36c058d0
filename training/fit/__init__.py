"""The recommended model: a calibrated head on a frozen optic disc encoder."""
