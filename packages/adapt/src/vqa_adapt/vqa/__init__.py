"""Adapting VQA models, through the trainer of `vqamodels`. It needs the extra [vqa]."""
