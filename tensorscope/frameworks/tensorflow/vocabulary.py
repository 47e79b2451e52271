"""TensorFlow's names for the operations that rules know, and its spelling of their edits."""

from __future__ import annotations

from tensorscope.frameworks.adapter import signatures
from tensorscope.source.edits import IT, module

TF = module("tensorflow")

# An exported name often differs from that of the function behind it: `tf.argmax` is `argmax_v2`.
_CONVERTERS = "constant convert_to_tensor convert_to_tensor_v2_with_dispatch Variable"
_ELEMENTWISE = """add subtract multiply divide truediv pow maximum minimum equal not_equal less less_equal greater
    greater_equal logical_and logical_or squared_difference"""
_REDUCTIONS = "reduce_sum reduce_mean reduce_prod reduce_max reduce_min reduce_any reduce_all reduce_std"

OPERATIONS = signatures(
    ("from_sequence", _CONVERTERS, "data"),
    ("stack", "stack", "tensors dim"),
    ("concat", "concat", "tensors dim"),
    ("elementwise", _ELEMENTWISE, "left right"),
    ("elementwise", "where where_v2", "condition left right"),
    ("matmul", "matmul", "left right"),
    ("einsum", "einsum", "equation"),
    ("reshape", "reshape", "input shape"),
    ("permute", "transpose transpose_v2", "input dims"),
    ("reduce", f"{_REDUCTIONS} argmax argmax_v2 argmin argmin_v2", "input dim keepdims"),
    ("along_axis", "squeeze squeeze_v2 expand_dims expand_dims_v2 softmax softmax_v2 cumsum sort", "input dim"),
)

IDIOMS = {
    "add_axis": f"{TF}.expand_dims({IT}, {{axis}})",
    "index": f"{IT}[{{index}}]",
    "drop_axis": f"{TF}.squeeze({IT}, {{axis}})",
    "flatten": f"{TF}.reshape({IT}, [-1])",
    "reshape": f"{TF}.reshape({IT}, ({{shape}}))",
    "permute": f"{TF}.transpose({IT}, [{{order}}])",
    "transpose": f"{TF}.transpose({IT})",
    "cast": f"{TF}.cast({IT}, {TF}.{{dtype}})",
    "mean": f"{TF}.reduce_mean({IT})",
    "sum": f"{TF}.reduce_sum({IT})",
    "sum_axis": f"{TF}.reduce_sum({IT}, axis={{axis}})",
    "argmax": f"{TF}.argmax({IT}, axis={{axis}})",
    "any": f"{TF}.reduce_any({IT})",
    "all": f"{TF}.reduce_all({IT})",
    "item": f"{IT}.numpy().item()",
    "stack": f"{TF}.stack({IT})",
    "concat": f"{TF}.concat({IT}, axis=0)",
    "sigmoid": f"{TF}.sigmoid({IT})",
    "softmax": f"{TF}.nn.softmax({IT}, axis={{axis}})",
}
