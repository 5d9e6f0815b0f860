import pytest

from harness.containers.engines.gpus import find_gpus, gpu_request


def info_with_cdi(*names):
    return {"DiscoveredDevices": [{"ID": f"nvidia.com/gpu={name}"} for name in names]}


@pytest.fixture
def nvidia_smi(monkeypatch, tmp_path):
    """Makes an nvidia-smi with that output the only program on the PATH."""

    def install(output):
        program = tmp_path / "nvidia-smi"
        program.write_text(f"#!/bin/sh\necho '{output}'\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    return install


def test_gpus_are_read_from_the_engines_list():
    assert find_gpus(info_with_cdi("0", "1", "all"), local=False) == ("0", "1")
    assert find_gpus(info_with_cdi("all"), local=True) == ("all",)


def test_a_jobs_own_gpu_is_named_by_its_uuid(nvidia_smi, monkeypatch):
    nvidia_smi("0, GPU-b")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert find_gpus(info_with_cdi("0", "1", "GPU-a", "GPU-b"), local=True) == ("GPU-b",)


@pytest.mark.parametrize(("runtimes", "expected"), [({"nvidia": {}}, ("GPU-a", "GPU-b")), ({"runc": {}}, ())])
def test_without_cdi_gpus_need_the_nvidia_runtime(nvidia_smi, runtimes, expected):
    nvidia_smi("0, GPU-a\n1, GPU-b")
    assert find_gpus({"Runtimes": runtimes}, local=True) == expected


@pytest.mark.parametrize(("podman", "expected"), [("5.3.1", ()), ("5.4.0", ("0",))])
def test_podman_offers_gpus_only_once_it_heeds_requests_for_them(monkeypatch, tmp_path, podman, expected):
    (tmp_path / "nvidia.yaml").write_text('kind: nvidia.com/gpu\ndevices:\n- name: "0"\n- name: all\n')
    (tmp_path / "other.yaml").write_text('kind: example.com/card\ndevices:\n- name: "1"\n')
    monkeypatch.setattr("harness.containers.engines.gpus._CDI_FOLDERS", [tmp_path])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert find_gpus({}, local=True, podman=podman) == expected


@pytest.mark.parametrize(("info", "is_podman"), [(info_with_cdi("1"), False), ({}, True)])
def test_gpus_are_asked_for_through_cdi_where_nothing_else_works(info, is_podman):
    request = gpu_request(["1"], info, is_podman=is_podman)
    assert (request["Driver"], request["DeviceIDs"]) == ("cdi", ["nvidia.com/gpu=1"])
