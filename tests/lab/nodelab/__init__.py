"""The lab: a real control plane, a registry and systemd nodes, in namespaces of their own.

No process holds the lab's state. It is all in one folder and one cgroup tree, so the command line
and the tests, from any checkout, see the same lab.
"""
