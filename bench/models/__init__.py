"""Pretrained models as ONNX files, with real inputs."""
