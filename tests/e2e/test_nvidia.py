"""On a real NVIDIA GPU, with PyTorch for it in this Python: pytest -m gpu"""

import json
import os
import subprocess

import pytest

from .project import PYTEST, wait_for

pytestmark = pytest.mark.gpu

# Launches kernels in the context that PyTorch uses too, and does not wait for them.
DEVICE = """
    import ctypes
    cuda = ctypes.CDLL("libcuda.so.1")

    def launch(body):
        context, module, kernel = (ctypes.c_void_p() for _ in range(3))
        source = ".version 7.0 .target sm_70 .address_size 64 .entry k() { %s }" % body
        assert cuda.cuInit(0) == 0
        assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
        assert cuda.cuCtxSetCurrent(context) == 0
        check(cuda.cuModuleLoadData(ctypes.byref(module), source.encode()))
        check(cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"k"))
        check(cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None))

    def check(code):
        text = ctypes.c_char_p()
        cuda.cuGetErrorString(code, ctypes.byref(text))
        assert code == 0, text.value.decode()

    def wait(): check(cuda.cuCtxSynchronize())
    def work(): launch("ret;"); wait()
    def write_wildly(): launch(".reg .u64 at; mov.u64 at, 8; st.global.u64 [at], at;")
    def spin(): launch(".reg .u64 t; again: mov.u64 t, %globaltimer; bra again;")
"""


def smi(field):
    query = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    return subprocess.check_output(query, text=True).splitlines()


@pytest.fixture(autouse=True)
def one_gpu(project):
    project.env["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH", "")
    project.env["CUDA_VISIBLE_DEVICES"] = smi("uuid")[0]
    project.write("device.py", DEVICE)


def run_on_gpu(project, tests, keys=""):
    project.write("test_a.py", tests)
    project.write("muster.toml", f"[suite.a]\nrun = {PYTEST}\non = ['cuda']\n{keys}")
    return project.muster("run")


def test_the_probe_agrees_with_nvidia_smi(project):
    (gpu,) = json.loads(project.muster("hardware", "--json").out)["gpus"]
    hardware = gpu["hardware"]
    assert (gpu["mask"], hardware["product"]) == (smi("index")[0], smi("name")[0])
    assert hardware["architecture"] == "sm_" + smi("compute_cap")[0].replace(".", "")
    assert hardware["driver"].startswith(smi("driver_version")[0])
    total = int(smi("memory.total")[0].split()[0]) << 20
    assert 0.95 * total < int(hardware["memory_bytes"]) <= total
    hidden = project.muster("hardware", "--json", env={"CUDA_VISIBLE_DEVICES": ""})
    assert "gpus" not in json.loads(hidden.out)


def test_only_a_gpu_leg_sees_the_gpu(project):
    tests = """
        import os, torch
        def test_a(): assert torch.cuda.device_count() == (os.environ["MUSTER_HARDWARE"] != "cpu")
    """
    project.write("test_a.py", tests)
    run = project.muster("run", "-j", 1, "--on", "cpu", "--on", "cuda", "--", *PYTEST)
    assert run.statuses == {"cpu": "passed", "cuda": "passed"}, run
    assert not any(leg["simulated"] for leg in run.legs.values())


def test_slots_share_a_gpu_at_once(project):
    tests = """
        import device, glob, pytest, time
        @pytest.mark.parametrize("n", range(3))
        def test_a(n):
            device.work()
            open(f"here-{n}", "w").close()
            while len(glob.glob("here-*")) < 3: time.sleep(0.01)
            device.work()
    """
    run = run_on_gpu(project, tests, "slots_per_gpu = 3\ntimeout = '40s'")
    assert run.code == 0, run


def test_each_tests_gpu_memory_is_measured(project):
    tests = """
        import torch
        def take(mib): return torch.empty(mib << 20, dtype=torch.uint8, device="cuda")
        def test_large(): take(8192)
        def test_small(record_property):
            take(64)[:1024].zero_()
            torch.cuda.synchronize()
            free, total = torch.cuda.mem_get_info()
            record_property("used", total - free)
        def test_emptied(): take(4096); torch.cuda.empty_cache()
        def test_failing(): held = take(2048); raise ValueError(held.numel())
        def test_after_failing(): pass
    """
    run = run_on_gpu(project, tests)
    assert list(run.outcomes.values()) == ["passed"] * 3 + ["failed", "passed"], run
    mib = {name: run.attempt(name)["gpu_memory_bytes"] >> 20 for name in run.tests}
    # Each has 1 GiB for the context, and at most the small test's cache beside its own tensor.
    for name, own in zip(mib, [8192, 64, 4096, 2048, 0]):
        assert own <= mib[name] - 1024 <= own + 128, mib
    # By the driver's count, the large test's cache is gone and the allowance is near the truth.
    used = int(run.tests["test_small"]["properties"]["used"]) >> 20
    assert 64 < used < 2 * mib["test_small"], (used, mib)


def test_two_tests_that_each_take_most_of_the_gpu_pass_in_turn(project):
    # The first time, the one that gets the memory keeps it until the other has been refused.
    tests = """
        import os, pytest, time, torch
        @pytest.mark.parametrize("n", range(2))
        def test_take(n):
            size = int(0.6 * torch.cuda.get_device_properties(0).total_memory)
            open(f"here-{n}", "w").close()
            while not os.path.exists(f"here-{1 - n}"): time.sleep(0.01)
            try:
                held = torch.empty(size, dtype=torch.uint8, device="cuda")
            except RuntimeError:
                open("refused", "w").close()
                raise
            while not os.path.exists("refused"): time.sleep(0.01)
            assert held[-4:].fill_(1).sum().item() == 4
    """
    run = run_on_gpu(project, tests, "slots_per_gpu = 2\ntimeout = '30s'")
    assert run.code == 0 and not any("verdict" in test for test in run.tests.values()), run
    crowded = [name for name, test in run.tests.items() if len(test["attempts"]) > 1]
    assert crowded, run  # Both, if the driver has refused both.
    later = project.muster("run")
    assert later.code == 0, later
    for name in crowded:
        first, second = run.tests[name]["attempts"]
        assert first["out_of_gpu_memory"] and first["shared_gpu"] and "shared_gpu" not in second
        (only,) = later.tests[name]["attempts"]
        assert "shared_gpu" not in only


@pytest.mark.parametrize("keys", ["", "preload = ['torch']"], ids=["fresh", "preloaded"])
def test_a_fault_costs_only_its_test(project, keys):
    tests = """
        import device, pytest, torch
        def add(): assert torch.ones(4, device="cuda").sum().item() == 4
        def test_unnoticed(): add(); device.write_wildly()
        def test_after_unnoticed(): add()
        def test_assert(): torch.ones(4, device="cuda")[torch.tensor([9], device="cuda")].item()
        def test_after_assert(): add()
        def test_out_of_memory(): torch.empty(1 << 42, device="cuda")
        def test_after_out_of_memory(): add()
    """
    run = run_on_gpu(project, tests, keys)
    assert list(run.outcomes.values()) == ["failed", "passed"] * 3 and not run.errors, run
    assert "illegal memory access" in run.attempt("test_unnoticed")["message"]
    assert "device-side assert" in run.attempt("test_assert")["message"]
    assert len(run.tests["test_out_of_memory"]["attempts"]) == 1


def test_an_inherited_fault_names_the_tests_before_it(project):
    tests = """
        import device
        def test_culprit(): device.write_wildly()
        def test_victim(): device.wait() if device.cuda.cuCtxSynchronize() == 700 else device.work()
        def test_later(): device.work()
    """
    run = run_on_gpu(project, tests)
    assert set(run.outcomes.values()) == {"passed"} and run.errors == ["poisoned"], run
    assert run.code == 1 and "test_culprit" in run.leg["errors"][0]["message"]


def test_a_hung_kernel_ends_with_its_test(project):
    tests = """
        import device
        def test_hang(): device.spin(); device.wait()
        def test_later(): device.work()
    """
    run = run_on_gpu(project, tests, "timeout = '8s'")
    assert run.outcomes == {"test_hang": "timed_out", "test_later": "passed"}, run


def test_a_sound_gpu_passes_its_checks_before_and_after_a_fault(project, fleet):
    worker = fleet.start().add_worker("gpu")
    tests = """
        import device
        def test_fault(): device.write_wildly(); device.wait()
        def test_later(): device.work()
    """
    run = run_on_gpu(project, tests)
    assert run.outcomes == {"test_fault": "failed", "test_later": "passed"}, run
    log = wait_for(worker.log.read_text)
    assert "quarantine" not in log and "unchecked" not in log, log
