"""ONNX Runtime's MatMulNBits as a peer."""

from __future__ import annotations

import onnx
import onnxruntime
import torch
from kernel_contests import Int4Weights
from kernel_module import Call

VERSION = onnxruntime.__version__
# Values of accuracy_level: the type in which it multiplies the activations.
IN_F32, IN_INT8 = 1, 4


class MatMulNBits:
    """One graph, with a node and a copy of the weights for each layer."""

    def __init__(self, b: Int4Weights, accuracy: int, layers: int, threads: int) -> None:
        self._n, k = b.codes.shape
        constants = {"codes": b.packed.view(self._n, -1, b.group // 2), "scales": b.scales.float()}
        if b.ours[-1] is not None:
            constants["zero_points"] = b.zero_points[:, 0::2] | b.zero_points[:, 1::2] << 4
        shape = {"K": k, "N": self._n, "bits": 4, "block_size": b.group, "accuracy_level": accuracy}
        self._outputs = [f"out{layer}" for layer in range(layers)]
        nodes, tensors = [], []
        for out in self._outputs:
            own = {f"{name}_{out}": value.numpy() for name, value in constants.items()}
            tensors += [onnx.numpy_helper.from_array(value, name) for name, value in own.items()]
            make = onnx.helper.make_node
            nodes.append(make("MatMulNBits", ["a", *own], [out], domain="com.microsoft", **shape))

        def floats(name: str, cols: int) -> object:
            return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["M", cols])

        outputs = [floats(name, self._n) for name in self._outputs]
        graph = onnx.helper.make_graph(nodes, "layers", [floats("a", k)], outputs, tensors)
        sets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
        model = onnx.helper.make_model(graph, opset_imports=sets, ir_version=10)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Or it would merge the layers.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Its threads spin within a run, and leave the cores to the other sides afterwards.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def bind(self, a: torch.Tensor) -> Call:
        binding = self._session.io_binding()
        binding.bind_cpu_input("a", a.numpy())
        outs = {name: torch.empty(len(a), self._n) for name in self._outputs}
        for name, out in outs.items():
            binding.bind_output(name, "cpu", 0, onnx.TensorProto.FLOAT, out.shape, out.data_ptr())

        def call() -> torch.Tensor:
            self._session.run_with_iobinding(binding)
            return outs[self._outputs[-1]]

        return call
