"""Three hosts that are network namespaces on a bridge, with no route to anywhere else. Links are cut in mid-run.

As a script, this file is the caller, inside the first namespace.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from cluster_jobs import HOPS, Hops, write_inputs
from services import DaskCluster, require

import pregel

ADDRESSES = ["198.18.0.1", "198.18.0.2", "198.18.0.3"]  # from the range that is set aside for tests


def inside(namespace):
    return ["ip", "netns", "exec", namespace]


def run(namespace, command):
    subprocess.run([*inside(namespace), *command.split()], check=True)


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    require(shutil.which("ip") and shutil.which("nft"), "iproute2 and nftables")
    names = [f"pregel-{os.getpid()}-{number}" for number in range(3)]
    with ExitStack() as stack:
        for name in names:
            require(
                subprocess.run(["ip", "netns", "add", name]).returncode == 0, "the right to make network namespaces"
            )
            stack.callback(subprocess.run, ["ip", "netns", "delete", name])
        run(names[0], "ip link add net type bridge")
        for number in (1, 2):
            run(names[0], f"ip link add port{number} master net up type veth peer name net netns {names[number]}")
        for name, address in zip(names, ADDRESSES, strict=True):
            for command in ("ip link set lo up", f"ip address add {address}/24 dev net", "ip link set net up"):
                run(name, command)
            run(name, "nft add table ip cuts")
            run(name, "nft add chain ip cuts input { type filter hook input priority 0 ; }")
        dask = stack.enter_context(DaskCluster(tmp_path_factory.mktemp("hosts")))
        dask.start_scheduler(ADDRESSES[0], inside(names[0]))
        dask.add_workers(*zip(ADDRESSES, map(inside, names), strict=True))
        yield dask, names


def job(hosts, folder, cut):
    dask, names = hosts
    command = [*inside(names[0]), sys.executable, __file__, dask.address, str(folder), cut, *names]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=180, check=True)
    dask.assert_clean()
    for name in names:
        run(name, "nft flush chain ip cuts input")
    return json.loads(done.stdout)


def test_a_link_between_two_workers_is_cut_for_a_while(hosts, tmp_path):
    report = job(hosts, tmp_path, "link for a while")
    assert report["before"] == report["after"] == ADDRESSES
    assert report["right"] and "lost its connection to worker" in report["failures"][0]


def test_a_link_between_two_workers_stays_cut(hosts, tmp_path):
    assert "cannot reach worker" in job(hosts, tmp_path, "link")["error"]


def test_a_host_is_cut_off_for_good(hosts, tmp_path):
    report = job(hosts, tmp_path, "host")
    assert report["right"] and report["failures"]
    assert len(report["after"]) == 3 and set(report["after"]) == set(ADDRESSES[:2])


def main(scheduler, folder, cut, *names):
    failures = []

    class Cutting(Hops):
        @classmethod
        def before_superstep(cls, master):
            if master.superstep == 5:
                for address in ADDRESSES[:2] if cut == "host" else ADDRESSES[1:2]:
                    run(names[2], f"nft add rule ip cuts input ip saddr {address} drop")

    def progress(event):
        if event["event"] == "failure":
            failures.append(event["reason"])
            if cut == "link for a while":
                run(names[2], "nft flush chain ip cuts input")

    def places():
        return sorted(cluster.group.call(lambda comm: comm._link.address.split(":")[1].strip("/")))

    with pregel.Cluster(dask=scheduler, patience=2) as cluster:
        report = {"before": places(), "failures": failures}
        graph = cluster.load(write_inputs(folder)[0], directed=False)
        try:
            if cut == "link":  # `run` would try five times, to the same end
                run(names[2], f"nft add rule ip cuts input ip saddr {ADDRESSES[1]} drop")
                with pytest.raises(pregel.WorkerError, match="lost its connection"):
                    cluster.group.call(lambda comm: comm.share(None))
                places()
            result = pregel.run(Cutting, graph, mode="interpreted", checkpoint_every=2, progress=progress)
            report |= {"right": result.values == HOPS, "after": places()}
        except pregel.WorkerError as error:
            report["error"] = str(error)
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
