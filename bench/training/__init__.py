"""Small PyTorch models, trained with amp-opt beside f32 and autocast."""
