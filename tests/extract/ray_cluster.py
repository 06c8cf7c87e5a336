"""Runs a two-node Ray cluster on the loopback interface: prints its address, and stops when stdin closes."""

import sys

from ray._private.node import Node
from ray.cluster_utils import Cluster

if __name__ == "__main__":
    # Even with the dashboard and usage statistics off, this server asks cloud metadata services where it runs.
    assert hasattr(Node, "start_api_server")
    Node.start_api_server = lambda self, **options: None
    node = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "resources": {"TPU": 0}, "include_log_monitor": False}
    cluster = Cluster()
    cluster.add_node(**node, include_dashboard=False, no_monitor=True)
    cluster.add_node(**node)
    print(cluster.address, flush=True)
    sys.stdin.read()
    cluster.shutdown()
