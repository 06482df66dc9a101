"""DINOv2-small in its fastest form on a CPU: in ONNX Runtime, with weights of 8 bits.

Fusing its layers first, or unsigned weights, only made it slower with AVX2.
"""

from __future__ import annotations

import tempfile
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from commands import CACHE

NETWORK = "facebook/dinov2-small"
SIDE = 224
MEAN, DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
FILE = CACHE / "dinov2-small-8-bit.onnx"


def export() -> None:
    """Download and convert the network, unless that has been done. It is never timed."""
    if FILE.exists():
        return
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoModel

    model = AutoModel.from_pretrained(NETWORK, attn_implementation="eager").eval()
    FILE.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        exact = Path(scratch, "exact.onnx")
        example = (torch.zeros(1, 3, SIDE, SIDE),)
        torch.onnx.export(model, example, exact, input_names=["picture"], dynamo=False)
        # Without the reduced range, AVX2's sums of 8-bit products overflow.
        quantize_dynamic(
            exact, FILE, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
        )


@cache
def session() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(FILE, options)


def embed(pixels: np.ndarray) -> np.ndarray:
    """The class token, of unit length, for gray pixels or for red, green and blue as (H, W, 3)."""
    shrinks = min(pixels.shape[:2]) > SIDE
    square = cv2.resize(
        pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    )
    unit = np.atleast_3d(cv2.normalize(square, None, 0, 1, cv2.NORM_MINMAX, cv2.CV_32F))
    picture = ((unit - MEAN) / DEVIATION).transpose(2, 0, 1)[None]
    token = session().run(None, {"picture": picture})[0][0, 0]
    return token / np.linalg.norm(token)


def embed_file(path: Path) -> np.ndarray:
    pixels = cv2.imread(str(path), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    return embed(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels)
