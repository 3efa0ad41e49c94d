"""Other ways to run an ONNX file than onnx_models.runtime, each as the work for a measure.Peer."""

import tempfile

import onnx_models
from measure import THREADS


def optimized(file, arguments, kind, heads, width):
    """ONNX Runtime, after its offline optimizer for transformers of that kind."""
    from onnxruntime.transformers.optimizer import optimize_model

    fused = optimize_model(str(file), kind, heads, width, opt_level=0)
    with tempfile.NamedTemporaryFile(suffix=".onnx") as copy:
        fused.save_model_to_file(copy.name)
        return onnx_models.runtime(copy.name, arguments, THREADS)


def openvino(file, arguments):
    """Unless told, OpenVINO computes in 16 bits where the CPU can."""
    from openvino import Core

    settings = {
        "INFERENCE_NUM_THREADS": THREADS,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_HYPER_THREADING": True,
    }
    request = Core().compile_model(str(file), "CPU", settings).create_infer_request()
    return lambda: request.infer(arguments, share_inputs=True, share_outputs=True)[0]
