"""SavedModel, LiteRT and ONNX exports, and the check of each against the model."""
