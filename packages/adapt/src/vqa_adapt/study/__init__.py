"""Grids of runs over models, domains, methods and seeds. It needs the extra [vqa]."""
