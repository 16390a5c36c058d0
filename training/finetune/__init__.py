"""Fine-tuning of CLIP on images and text, with or without a fairness term."""
