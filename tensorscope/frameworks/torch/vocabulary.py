"""PyTorch's names for the operations that rules know, and its spelling of their edits."""

from __future__ import annotations

from tensorscope.frameworks.adapter import signatures
from tensorscope.source.edits import IT, TORCH

_TYPED_CONSTRUCTORS = "Tensor FloatTensor DoubleTensor HalfTensor LongTensor IntTensor BoolTensor ByteTensor"
_ELEMENTWISE = """add sub subtract mul multiply div divide true_divide pow maximum minimum eq ne lt le gt ge
    logical_and logical_or logical_xor isclose allclose add_ sub_ mul_ div_ copy_"""
_REDUCTIONS = "sum mean prod max min amax amin argmax argmin std var median any all logsumexp"

OPERATIONS = signatures(
    ("to_scalar", "item", "input"),
    ("to_numpy", "numpy", "input"),
    ("backward", "backward", "input gradient retain_graph"),
    ("log_scalar", "add_scalar", "self tag input step"),
    ("from_sequence", f"tensor as_tensor from_numpy {_TYPED_CONSTRUCTORS}", "data"),
    ("stack", "stack", "tensors dim"),
    ("concat", "cat concat concatenate vstack hstack", "tensors dim"),
    ("pad_sequences", "pad_sequence", "tensors batch_first padding_value"),
    ("pack", "pack_padded_sequence", "input lengths batch_first enforce_sorted"),
    ("pack_sequences", "pack_sequence", "tensors enforce_sorted"),
    ("elementwise", _ELEMENTWISE, "left right"),
    ("elementwise", "where", "condition left right"),
    ("masked_fill", "masked_fill masked_fill_ masked_select", "input mask value"),
    ("expand", "expand_as", "left right"),
    ("matmul", "matmul mm bmm mv dot", "left right"),
    ("einsum", "einsum", "equation"),
    ("reshape", "view reshape", "input shape"),
    ("flatten", "flatten Flatten", "input start_dim end_dim"),
    ("unflatten", "Unflatten", "input"),
    ("permute", "permute", "input dims"),
    ("transpose", "transpose swapaxes", "input dim0 dim1"),
    ("reduce", _REDUCTIONS, "input dim keepdim"),
    ("along_axis", "squeeze unsqueeze size softmax log_softmax cumsum sort argsort unbind", "input dim"),
    ("gather", "gather index_select", "input dim index"),
    ("linear", "Linear linear", "input weight bias"),
    ("conv", "Conv1d Conv2d Conv3d conv1d conv2d conv3d", "input weight bias stride padding"),
    ("conv", "ConvTranspose1d ConvTranspose2d ConvTranspose3d", "input"),
    ("pool", "AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveMaxPool1d AdaptiveMaxPool2d", "input"),
    ("pool", "MaxPool1d MaxPool2d MaxPool3d AvgPool1d AvgPool2d AvgPool3d", "input"),
    ("pool", "max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d", "input kernel_size stride"),
    (
        "normalise",
        "BatchNorm1d BatchNorm2d BatchNorm3d InstanceNorm1d InstanceNorm2d InstanceNorm3d GroupNorm LayerNorm RMSNorm",
        "input",
    ),
    ("embedding", "Embedding EmbeddingBag embedding", "input weight"),
    ("recurrent", "RNN LSTM GRU RNNCell LSTMCell GRUCell", "input hx"),
    ("attention", "MultiheadAttention", "query key value key_padding_mask need_weights attn_mask"),
    ("attention", "scaled_dot_product_attention", "query key value attn_mask"),
    ("class_loss", "CrossEntropyLoss NLLLoss cross_entropy nll_loss", "input target weight"),
    ("probability_loss", "BCELoss binary_cross_entropy", "input target weight"),
    ("logit_loss", "BCEWithLogitsLoss binary_cross_entropy_with_logits", "input target weight"),
    (
        "distance_loss",
        "MSELoss L1Loss SmoothL1Loss HuberLoss mse_loss l1_loss smooth_l1_loss huber_loss",
        "input target",
    ),
    ("sample", "multinomial bernoulli", "input"),
    ("distribution", "Categorical OneHotCategorical Bernoulli", "probs logits"),
    ("load_state", "load_state_dict", "self state_dict strict"),
)

IDIOMS = {
    "add_axis": f"{IT}.unsqueeze({{axis}})",
    "index": f"{IT}[{{index}}]",
    "drop_axis": f"{IT}.squeeze({{axis}})",
    "flatten": f"{IT}.flatten()",
    "flatten_samples": f"{IT}.flatten(1)",
    "permute": f"{IT}.permute({{order}})",
    "transpose": f"{IT}.T",
    "swap_axes": f"{IT}.transpose({{first}}, {{second}})",
    "cast": f"{IT}.to({TORCH}.{{dtype}})",
    "cast_float32": f"{IT}.float()",
    "cast_float64": f"{IT}.double()",
    "cast_float16": f"{IT}.half()",
    "cast_int64": f"{IT}.long()",
    "cast_bool": f"{IT}.bool()",
    "move": f"{IT}.to({{device}})",
    "to_cpu": f"{IT}.cpu()",
    "detach": f"{IT}.detach()",
    "mean": f"{IT}.mean()",
    "sum": f"{IT}.sum()",
    "sum_axis": f"{IT}.sum(dim={{axis}})",
    "argmax": f"{IT}.argmax(dim={{axis}})",
    "item": f"{IT}.item()",
    "stack": f"{TORCH}.stack({IT})",
    "concat": f"{TORCH}.cat({IT})",
    "sigmoid": f"{TORCH}.sigmoid({IT})",
    "softmax": f"{IT}.softmax(dim={{axis}})",
}
