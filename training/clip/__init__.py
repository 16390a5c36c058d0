"""CLIP weight loading and saving, and efficient forward passes of its image and text towers."""
