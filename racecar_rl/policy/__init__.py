"""Networks, their ONNX graphs, and the runner that drives with them."""
