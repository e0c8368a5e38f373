"""What `plait.tf` says of devices, with a GPU as the default and without."""

import pytest
from cuda_support import run_python, simulator_only

import plait
import plait.tf as tf

MIB = 1 << 20


@pytest.fixture
def on_gpu():
    with plait.device("cuda:0"):
        yield


def test_with_the_cpu_as_default_no_gpu_is_listed():
    source = """
        import plait.tf as tf
        print(tf.config.list_physical_devices("GPU"), tf.test.is_gpu_available())
    """
    assert run_python(source, PLAIT_DEVICE="cpu") == "[] False\n"


def test_the_gpu_is_listed(on_gpu):
    gpu = tf.config.list_physical_devices("GPU")[0]
    assert gpu == ("/physical_device:GPU:0", "GPU")
    assert tf.config.list_physical_devices()[1] == tf.config.get_visible_devices("GPU")[0] == gpu
    assert tf.config.list_logical_devices("GPU")[0].name == tf.test.gpu_device_name()
    assert tf.test.gpu_device_name() == "/device:GPU:0"
    assert tf.test.is_built_with_cuda() and tf.test.is_gpu_available(True, (7, 0))
    assert not tf.test.is_gpu_available(min_cuda_compute_capability=(99, 0))


def test_memory_always_grows(on_gpu, monkeypatch):
    monkeypatch.setattr("plait.tf._devices._warned", set())
    config, gpu = tf.config.experimental, tf.config.list_physical_devices("GPU")[0]
    with pytest.warns(UserWarning, match="reserves nothing"):
        config.set_memory_growth(gpu, False)
    config.set_memory_growth(gpu, True)
    assert config.get_memory_growth(gpu)


def test_the_memory_of_the_gpu_is_counted_apart(on_gpu):
    config = tf.config.experimental
    config.reset_memory_stats("GPU:0")
    before, host = config.get_memory_info("GPU:0"), config.get_memory_usage("CPU:0")
    x = tf.exp(tf.range(MIB / 4))
    assert config.get_memory_usage("GPU:0") - before["current"] == pytest.approx(MIB, rel=0.01)
    assert config.get_memory_usage("CPU:0") - host < MIB / 100
    del x
    assert config.get_memory_info("GPU:0")["peak"] - before["peak"] >= MIB
    config.reset_memory_stats("GPU:0")
    assert config.get_memory_info("GPU:0")["peak"] - before["peak"] < MIB / 100


@pytest.mark.parametrize("ask", [tf.device, tf.config.experimental.get_memory_info])
@pytest.mark.parametrize("name", ["/GPU:31", "/TPU:0"])
def test_a_missing_device_is_an_error(on_gpu, ask, name):
    with pytest.raises(ValueError, match=f"no device '{name}'. plait runs on 'CPU:0' and 'GPU:0'"):
        ask(name)


def test_blocks_run_where_they_say():
    source = """
        import plait.tf as tf
        x = tf.ones(2)
        print((x + 1).device)
        with tf.device("/CPU:0"):
            print((x + 1).device, tf.Variable(1.0).value.device)
            with tf.device("/job:localhost/replica:0/task:0/device:GPU:0"):
                print((x + 1).device)
    """
    assert run_python(source, PLAIT_DEVICE="cuda").split() == ["cuda:0", "cpu", "cpu", "cuda:0"]


@simulator_only
def test_hiding_a_gpu_renumbers_the_rest_and_the_default_cannot_be_hidden():
    source = """
        import plait.tf as tf
        first, second = tf.config.list_physical_devices("GPU")
        tf.config.set_visible_devices(second, "GPU")
        assert tf.config.get_visible_devices("GPU") == [second]
        assert len(tf.config.list_logical_devices("GPU")) == 1
        with tf.device("/GPU:0"):
            print(tf.ones(2).device)
        try:
            tf.config.set_visible_devices([], "GPU")
        except ValueError as error:
            print(error)
    """
    printed = run_python(source, PLAIT_DEVICE="cuda:1", PLAIT_SIMULATOR_DEVICES="2")
    assert printed.startswith("cuda:1\nset_visible_devices: cannot hide cuda:1")
