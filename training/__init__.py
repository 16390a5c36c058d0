"""Offline training of model bundles from labelled images."""
