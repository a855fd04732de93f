"""The design matrix, which is never formed: its bases, its layout, and products with it."""
