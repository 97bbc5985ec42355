"""Node objects as a cloud's kubelets register them."""

import hashlib

from nodelab import kube, kubelet

FIRST_BOOT_ID = "00000000-0000-4000-8000-000000000000"  # As in actor.c.
IMAGES = 25
CONDITIONS = {
    "MemoryPressure": ("False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    "DiskPressure": ("False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    "PIDPressure": ("False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
    "Ready": ("True", "KubeletReady", "kubelet is posting ready status"),
}


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def _address(number):
    return f"10.{100 + number // 10000}.{100 + number // 100 % 100}.{100 + number % 100}"


def name_of(number):
    return f"ip-{_address(number).replace('.', '-')}.region-1.compute.internal"


def _labels(number):
    zone = f"region-1{'abc'[number % 3]}"
    groups = {
        "kubernetes.io": {"arch": "amd64", "os": "linux", "hostname": name_of(number)},
        "beta.kubernetes.io": {"arch": "amd64", "os": "linux", "instance-type": "gpu.48xlarge"},
        "node.kubernetes.io": {"instance-type": "gpu.48xlarge"},
        "topology.kubernetes.io": {"region": "region-1", "zone": zone},
        "failure-domain.beta.kubernetes.io": {"region": "region-1", "zone": zone},
        "cloud.example.com": {
            "capacity-type": "ON_DEMAND", "nodegroup": f"training-{number // 500}", "zone": zone,
            "nodegroup-image": "image-0a1b2c3d4e5f67890", "launch-template": "lt-0123456789abcdef0",
            "rack": f"rack-{number // 16}", "instance": _digest(str(number))[:17]},
        "nvidia.com": {
            "cuda.driver.major": "570", "cuda.driver.minor": "124", "cuda.runtime.major": "12",
            "gpu.count": "8", "gpu.family": "hopper", "gpu.memory": "81559", "gpu.present": "true",
            "gpu.product": "NVIDIA-H100-80GB-HBM3", "gpu.deploy.driver": "true",
            "gpu.deploy.device-plugin": "true", "mig.capable": "true", "mig.strategy": "single"},
    }
    return {f"{group}/{key}": value for group, labels in groups.items() for key, value in labels.items()}


def _status(number):
    name = name_of(number)
    resources = {"cpu": "192", "memory": "2097116124Ki", "pods": "110", "nvidia.com/gpu": "8",
                 "ephemeral-storage": "524209132Ki", "hugepages-1Gi": "0", "hugepages-2Mi": "0"}
    images = [f"registry.example.com/platform/workload-{n}" for n in range(IMAGES)]
    return {
        "capacity": resources,
        "allocatable": resources,
        "addresses": [{"type": "InternalIP", "address": _address(number)},
                      {"type": "InternalDNS", "address": name}, {"type": "Hostname", "address": name}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
        "conditions": [{"type": type, "status": status, "reason": reason, "message": message,
                        "lastHeartbeatTime": kubelet.now(), "lastTransitionTime": kubelet.now()}
                       for type, (status, reason, message) in CONDITIONS.items()],
        "nodeInfo": {"bootID": FIRST_BOOT_ID, "machineID": _digest(name)[:32],
                     "systemUUID": _digest(name)[28:], "operatingSystem": "linux", "architecture": "amd64",
                     "osImage": "Ubuntu 24.04.2 LTS", "kernelVersion": "6.8.0-1029-generic",
                     "kubeletVersion": "v1.34.3", "containerRuntimeVersion": "containerd://2.1.4"},
        "images": [{"names": [f"{image}@sha256:{_digest(image)}", f"{image}:v1.2.3"], "sizeBytes": 123456789}
                   for image in images],
    }


def register(api, number):
    name = name_of(number)
    return api.request("POST", kube.path_of("Node"), {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": _labels(number), "annotations": {
            "node.alpha.kubernetes.io/ttl": "0",
            "volumes.kubernetes.io/controller-managed-attach-detach": "true",
            "csi.volume.kubernetes.io/nodeid": f'{{"disk.csi.example.com":"i-{_digest(name)[:17]}"}}'}},
        "spec": {"providerID": f"cloud:///region-1/i-{_digest(name)[:17]}"},
        "status": _status(number),
    }, fieldManager="kubelet")
