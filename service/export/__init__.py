"""Export of torch weights to a verified bundle. Only `cache`, `extra` and `sources` can be imported without torch."""
