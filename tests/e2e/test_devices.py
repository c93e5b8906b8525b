"""GPUs as the probe and the tests meet them, with a fake CUDA driver and a fake /dev and /sys."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from paths import BIN_DIR

RENDER = 993
# Mounts the folder "$0" over /dev and /sys/class, for one command.
ENTER = """
    for name in null zero urandom; do touch "$0/dev/$name"; mount --bind /dev/$name "$0/dev/$name"
    done; mount --rbind "$0/dev" /dev && mount --bind "$0/class" /sys/class && exec "$@"
"""
# Prints the first byte of the UUID of each GPU that CUDA shows it.
ASKS_CUDA = """
    import ctypes
    cuda, count, device = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int()
    cuda.cuDeviceGetCount(ctypes.byref(count))
    for ordinal in range(count.value):
        cuda.cuDeviceGet(ctypes.byref(device), ordinal)
        print(f"{device.value:x}")
"""


@pytest.fixture
def public():
    """A folder that every user can reach."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture
def driver(project, public):
    for name in ["libcuda.so.1", "libnvidia-ml.so.1"]:
        shutil.copy(BIN_DIR.parent / "tests/fake_driver/libcuda.so.1", public / name)
    project.env["LD_LIBRARY_PATH"] = str(public)


class Machine:
    def __init__(self, folder):
        self._folder, self._nodes = folder, 0
        (folder / "dev/dri").mkdir(parents=True)
        (folder / "class").mkdir()

    def add_device(self, name, group=RENDER):
        path = self._folder / "dev" / name
        path.touch()
        path.chmod(0o660)
        os.chown(path, 0, group)

    def add_amd_gpu(self, product="", group=RENDER, **more):
        minor = 128 + self._nodes
        properties = {"simd_count": 1216, "gfx_target_version": 90402, "device_id": 0x74A1}
        properties.update(more, drm_render_minor=minor)
        for name, text in {
            f"kfd/kfd/topology/nodes/{self._nodes}/properties": "".join(
                f"{key} {value}\n" for key, value in properties.items()
            ),
            f"drm/renderD{minor}/device/product_name": product,
        }.items():
            (self._folder / "class" / name).parent.mkdir(parents=True)
            (self._folder / "class" / name).write_text(text)
        self._nodes += 1
        self.add_device("kfd")
        self.add_device(f"dri/renderD{minor}", group)


@pytest.fixture
def machine(project, public):
    if os.geteuid() != 0:
        pytest.skip("only root can mount a /dev, and run tests as another user")
    project.prefix = ["unshare", "--mount", "sh", "-c", ENTER, public]
    project.env["PATH"] = "/usr/bin:/bin"
    return Machine(public)


@pytest.fixture
def separate(public):
    return ["--run-as", "nobody", "--run-main-as", "daemon", "--state-dir", public / "state"]


def found(project, **variables):
    gpus = json.loads(project.muster("hardware", "--json", env=variables).out).get("gpus", [])
    return [(gpu["hardware"]["model"], gpu["mask"][:8]) for gpu in gpus]


def output_on(project, selector, command, *options):
    run = project.run_commands(command, keys=f"on = ['{selector}']", options=options)
    assert run.code == 0, run
    return run.attempt(command)["output"].split()


def test_tests_run_as_another_user_can_open_the_gpu(project, fleet, machine, separate):
    machine.add_amd_gpu(group=105)
    opens = ": <>/dev/kfd && : <>/dev/dri/renderD128 && id -un"
    fleet.start("--config", project.write("../fleet.toml", "pool.rocm.allow = [{event = 'push'}]"))
    fleet.add_worker("one", *separate, "--gpu-check", opens)
    for branch, user in [("main", "daemon"), ("topic", "nobody")]:
        claim = ["--event", "push", "--ref", f"refs/heads/{branch}"]
        assert output_on(project, "mi300x", opens, *claim) == [user]


def test_a_gpu_is_checked_as_the_user_that_runs_tests(project, fleet, machine, separate):
    machine.add_amd_gpu()
    fleet.start().add_worker("one", *separate, "--gpu-check", "id -un; false")
    assert fleet.workers()["one"]["inventory"]["gpus"][0]["quarantine"].endswith(": nobody")


def test_one_closed_render_node_costs_all_of_rocm(project, fleet, machine, separate):
    machine.add_amd_gpu()
    machine.add_amd_gpu(group=0)
    fleet.start().add_worker("one", *separate, "--gpu-check", "none", "--slots", 1)
    inventory = fleet.workers()["one"]["inventory"]
    assert "gpus" not in inventory
    assert "run as nobody" in inventory["problems"][0]
    assert "renderD129, which has the group 0" in inventory["problems"][0]


def test_nvidia_gpus_that_only_root_can_open_are_not_offered(
    project, fleet, machine, driver, separate
):
    project.env["FAKE_DEVICE"] = "/dev/nvidiactl"
    fleet.start()
    for name, group in [("closed", 0), ("open", 44)]:
        machine.add_device("nvidiactl", group)
        fleet.add_worker(name, *separate, "--gpu-check", "none", "--slots", 1)
    closed, opened = (fleet.workers()[name]["inventory"] for name in ["closed", "open"])
    assert "gpus" not in closed and "can open only 0 of 2 GPUs" in closed["problems"][0]
    (problem,) = opened["problems"]
    assert len(opened["gpus"]) == 2 and problem.startswith("GPUs serve unchecked")


def test_amd_cards_and_their_partitions_get_their_own_names(project, machine):
    cards = [
        ("mi308x", {"device_id": 0x74A8, "num_xcc": 4}),
        ("mi308x", {"device_id": 0x74BC}),
        ("mi300x", {"device_id": 0x74BD, "num_xcc": 8}),
        ("mi350x", {"device_id": 0x75B0}),
        ("mi355x", {"device_id": 0x75B3}),
        ("mi350p", {"device_id": 0x75A8}),
        ("mi350p", {"device_id": 0x75B8}),
        ("mi250x", {"device_id": 0x7408, "product": "AMD INSTINCT MI200 (MCM) OAM"}),
        ("mi250x", {"device_id": 0x740C, "simd_count": 440}),
        ("mi250", {"device_id": 0x740C, "simd_count": 416}),
        ("mi300x-cpx", {"num_xcc": 1, "product": "AMD Instinct MI300X OAM"}),
        ("mi300x-dpx", {"num_xcc": 4}),
    ]
    for _, properties in cards:
        machine.add_amd_gpu(**properties)
    assert [model for model, _ in found(project)] == [model for model, _ in cards]


def test_a_driver_whose_library_does_not_load_is_a_problem(project, machine, public):
    (public / "libcuda.so.1").write_text("no library")
    project.env["LD_LIBRARY_PATH"] = str(public)
    assert project.muster("hardware").code == 0
    machine.add_device("nvidiactl")
    shown = project.muster("hardware")
    assert shown.code == 3 and "libcuda.so.1" in shown.out and "LD_LIBRARY_PATH" in shown.out


@pytest.mark.parametrize(
    "inherited, mask, gpu",
    [
        ({"CUDA_VISIBLE_DEVICES": "0"}, "1", "a1"),
        ({"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, "0", "a0"),
        ({"CUDA_VISIBLE_DEVICES": "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"}, "1", "a1"),
    ],
)
def test_a_slots_mask_is_a_number_that_names_the_inherited_gpu(
    project, driver, inherited, mask, gpu
):
    project.env.update(inherited)
    project.write("asks.py", ASKS_CUDA)
    command = f"echo $CUDA_VISIBLE_DEVICES; {sys.executable} asks.py"
    assert output_on(project, "h100", command) == [mask, gpu]


def test_every_mig_slice_is_found_and_none_is_a_whole_card(project, driver):
    project.env["FAKE_DRIVER"] = "mig"
    slices = [("h100-3g.40gb", "MIG-b0b0"), ("h100-3g.40gb", "MIG-b1b1")]
    assert found(project) == [*slices, ("h100", "GPU-a1a1")]
    assert found(project, CUDA_VISIBLE_DEVICES="0,1") == slices
    project.write("asks.py", ASKS_CUDA)
    command = f"{sys.executable} asks.py"
    assert output_on(project, "h100", command) == ["a1"]
    assert output_on(project, "model=h100-3g.40gb", command) in [["b0"], ["b1"]]


@pytest.mark.parametrize("selector, mask", [("cpu", "[]"), ("h100", "[]"), ("mi300x", "[0]")])
def test_hips_mask_is_set_beside_the_runtimes(project, selector, mask):
    command = "echo [${HIP_VISIBLE_DEVICES-unset}]"
    project.env["HIP_VISIBLE_DEVICES"] = "5"
    assert output_on(project, selector, command, "--simulate", "h100,mi300x") == [mask]
