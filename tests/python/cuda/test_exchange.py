"""DLPack on a GPU. The simulator names any read that is not ordered after its write."""

import ctypes

import numpy as np
import pytest
from cuda_support import IS_SIMULATED, simulator, simulator_only

import plait


def computed():
    """A tensor whose kernel is still queued."""
    return plait.asarray(np.arange(6, dtype="float32"), device="cuda") * 2


def address_in(capsule):
    pointer = ctypes.pythonapi.PyCapsule_GetPointer
    pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
    return ctypes.c_uint64.from_address(pointer(capsule, b"dltensor"))


def test_a_tensor_stays_on_its_device():
    x = computed()
    assert x.__dlpack_device__() == (2, 0)
    for source in (x[::-2], x[::-2].__dlpack__(), plait.Variable(x[::-2])):
        back = plait.from_dlpack(source)
        assert (back.device, back.tolist()) == ("cuda:0", [10, 6, 2])


def test_a_consumer_may_ask_for_the_host():
    assert np.from_dlpack(computed(), device="cpu").tolist() == [0, 2, 4, 6, 8, 10]


def test_a_stream_that_is_not_one_is_refused():
    with pytest.raises(BufferError, match="stream"):
        computed().__dlpack__(stream=0)


@simulator_only
def test_the_consumers_stream_waits_for_the_tensor():
    driver, context, stream = simulator(), ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxPushCurrent_v2(context) == 0
    assert driver.cuStreamCreate(ctypes.byref(stream), 1) == 0
    capsule = computed().__dlpack__(stream=stream.value)
    seen = (ctypes.c_float * 6)()
    assert driver.cuMemcpyDtoHAsync_v2(seen, address_in(capsule), ctypes.c_size_t(24), stream) == 0
    assert driver.cuStreamSynchronize(stream) == 0
    assert driver.cuCtxPopCurrent_v2(ctypes.byref(context)) == 0
    assert list(seen) == [0, 2, 4, 6, 8, 10]


@pytest.mark.skipif(IS_SIMULATED, reason="PyTorch needs a real GPU")
def test_pytorch_both_ways_on_a_stream_of_its_own():
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        theirs = torch.from_dlpack(computed()) + 1
        assert plait.from_dlpack(theirs).tolist() == [1, 3, 5, 7, 9, 11]
