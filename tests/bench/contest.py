"""One network, as the stdlib writes it and as imported from ONNX, against all the peers at once."""

from contextlib import ExitStack

import onnx_models
import onnx_peers
from common import TOLERANCE, Row
from harness import assert_close
from measure import THREADS, Peer, in_turns, nnl_bench


def contest(nnl, work, times_as_fast, runs, *, stdlib, onnx, torch, transformer=None):
    """Yields the rows. The target is against the faster of ONNX Runtime and PyTorch.

    `stdlib` is a model file, a path in it and the arrays to call that with; `onnx` is a file and
    its arrays; `torch` makes a Peer; `transformer` is what ONNX Runtime's optimizer must be told.
    """
    file, *arrays = onnx
    calls = {work: stdlib, f"{work}, from ONNX": (file, ".", *arrays)}
    recipes = {
        "ONNX Runtime": (onnx_models.runtime, file, arrays, THREADS),
        "PyTorch": torch,
        "OpenVINO": (onnx_peers.openvino, file, arrays),
    }
    if transformer:
        recipes["ORT, optimized"] = (onnx_peers.optimized, file, arrays, *transformer)
    with ExitStack() as stack:
        peers = {name: stack.enter_context(Peer(*recipe)) for name, recipe in recipes.items()}
        outputs = [nnl.call(*call) for call in calls.values()]
        for output in outputs + [peer.output for peer in peers.values()]:
            assert_close(output, peers["PyTorch"].output, TOLERANCE)
        figures = in_turns(
            runs, *(nnl_bench(nnl, *call) for call in calls.values()), *peers.values()
        )
    time = {name: each["median_ms"] for name, each in zip([*calls, *peers], figures, strict=True)}
    faster = min("ONNX Runtime", "PyTorch", key=time.get)
    for ours, rivals in zip(calls, [peers, [faster]], strict=True):
        for name in rivals:
            target = 1 / times_as_fast if name == faster else None
            yield Row(ours, time[ours], name, time[name], "ms", at_most=target)
