"""Caffe has no build for this Python, so these tests use a stand-in with the interface of `caffe.Net`."""

import sys
import types

import pytest

STAND_IN = """
from collections import OrderedDict
import numpy as np

class Blob:
    def __init__(self, *shape):
        self._data = np.zeros(shape, np.float32)
    data = property(lambda self: self._data)

class Net:
    def __init__(self):
        self._blobs = OrderedDict(data=Blob(1, 4), fc1=Blob(1, 3), fc2=Blob(1, 2))
        self._params = OrderedDict(fc1=[Blob(3, 4), Blob(3)], fc2=[Blob(2, 3), Blob(2)])
        self._params["fc1"][0].data[...] = 0.5
    blobs = property(lambda self: self._blobs)
    params = property(lambda self: self._params)
    inputs = property(lambda self: ["data"])

    def forward(self):
        for below, name in (("data", "fc1"), ("fc1", "fc2")):
            self.blobs[name].data[...] = self.blobs[below].data @ self.params[name][0].data.T
"""


@pytest.fixture
def remarks(notebook, monkeypatch):
    caffe = types.ModuleType("caffe")
    exec(STAND_IN, vars(caffe))
    monkeypatch.setitem(sys.modules, "caffe", caffe)

    def of(text):
        report = notebook.run(f"{text}\n# %%\n%tscope net", "import caffe\nnet = caffe.Net()").report
        return {tensor["expr"]: " ".join(tensor["remarks"]) for tensor in report["tensors"]}

    return of


def test_blobs_before_forward_are_told_from_weights_that_were_never_filled(remarks):
    said = remarks("net.blobs['data'].data[...] = 1")
    assert "zero until `forward()` runs" in said["net.blobs['fc1'].data"]
    assert "never filled" in said["net.params['fc2'][0].data"]
    assert "never filled" not in said["net.params['fc1'][0].data"] + said["net.params['fc1'][1].data"]


def test_a_blob_that_stays_zero_after_forward(remarks):
    said = remarks("net.blobs['data'].data[...] = 1\nnet.forward()")
    assert "forward" not in said["net.blobs['fc1'].data"]
    assert "although `forward()` has run" in said["net.blobs['fc2'].data"]


@pytest.mark.usefixtures("remarks")
def test_a_property_of_the_users_is_not_run(notebook):
    notebook.run(
        """
        import caffe
        ran = []
        class Logged(caffe.Net):
            blobs = property(lambda self: ran.append(1))
        net = Logged()
        # %%
        %tscope net
        """,
        "",
    )
    assert notebook["ran"] == []
