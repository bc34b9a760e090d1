"""Interactive segmentation: how a mask improves with each interaction, and at what cost."""
