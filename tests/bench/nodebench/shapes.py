"""Played fleets of other shapes than one plain rollout. Each needs a lab of its own."""

from types import SimpleNamespace as Figures

from harness import manifests
from nodelab.util import in_parallel

from . import audit, fleet, resource
from .rig import Rig, package

PODS_IN_A_NAMESPACE = 20
RESOURCES_IN_A_CROWD = 5
WHOLE_FLEET = {"interruptionBudget": {"percent": 100}}


def _limit_and_window():
    return manifests.maintenance_policy(
        limits=[{"name": "fleet", "maxUnavailable": "10%"}],
        windows=[{"name": "always", "start": "00:00", "duration": "24h"}])


def _further_resources(count):
    names = [f"more-{number:03}" for number in range(count)]
    return [manifests.nodewright(name, {"tuning": package("1.0.0", None)}, **WHOLE_FLEET) for name in names]


def _run_jobs(rig):
    """A job on each node. No kubelet would end it, so it has no grace period."""
    def run_job(number):
        pod = manifests.pod(f"job-{number}", Figures(name=rig.names[number]), namespace=namespace_of(number),
                            terminationGracePeriodSeconds=0)
        pod["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": "8"}}
        rig.api.create(pod)
        rig.api.patch("Pod", f"job-{number}", {"status": {"phase": "Running"}}, namespace_of(number),
                      "status")

    def namespace_of(number):
        return f"team-{number // PODS_IN_A_NAMESPACE}"

    for namespace in {namespace_of(number) for number in range(rig.size)}:
        rig.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        rig.api.create({"apiVersion": "v1", "kind": "ServiceAccount",
                        "metadata": {"name": "default", "namespace": namespace}})
    in_parallel(run_job, range(rig.size))


def busy(size, options):
    rig = Rig(size, options)
    _run_jobs(rig)
    rig.api.create(_limit_and_window())
    audit.Recording().wait_for_quiet()

    whole = fleet.rollout(rig)
    evictions = sum(request.resource == "pods/eviction" for request in whole.requests) / size
    return Figures(writes=whole.writes - evictions, evictions=evictions, reads=whole.reads)


def _peak_rss(rig):
    serving = rig.coordinator.peak_rss()
    rig.lab.coordinator.stop()
    recording = audit.Recording()
    rig.start_coordinator()
    recording.wait_for_quiet()
    rig.say(f"a new coordinator took {rig.coordinator.cpu():.2f} s of CPU and made "
            f"{len(recording.writes())} writes")
    return Figures(serving=serving, starting=rig.coordinator.peak_rss())


def memory(size, options):
    rig = Rig(size, options)
    with rig.profiled("memory"):
        recording = audit.Recording()
        resource.roll_out(rig.api, package("1.0.0", interrupt=None), size)
        rig.say(f"rolled out in {recording.wait_for_quiet() - recording.began:.1f} s")
    return _peak_rss(rig)


def crowd(size, options):
    rig = Rig(size, options)
    rig.api.create(_limit_and_window())
    fleet.rollout(rig)
    with rig.profiled("crowd"):
        resource.roll_out_new(rig.api, _further_resources(RESOURCES_IN_A_CROWD - 1), size)
    return _peak_rss(rig)


def resources(count, options):
    rig = Rig(2, options)
    with rig.profiled(f"resources-{count}"):
        recording, cpu = audit.Recording(), rig.coordinator.cpu()
        resource.roll_out_new(rig.api, _further_resources(count), rig.size)
        seconds = recording.wait_for_quiet() - recording.began
        cpu = rig.coordinator.cpu() - cpu

    writes = recording.writes()
    rig.say(f"{count} resources took {seconds:.1f} s; writes for each: {audit.describe(writes, count)}")
    return Figures(cpu=cpu, status_writes=sum(write.resource == "nodewrights/status" for write in writes))
