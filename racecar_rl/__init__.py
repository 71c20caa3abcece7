"""Train and race a simulated camera-driven car."""

import os

# onnxruntime starts its uploader and stores a device id as it is imported, unless this is already set.
# Every command, node and worker imports this file first, and child processes inherit the variable.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
