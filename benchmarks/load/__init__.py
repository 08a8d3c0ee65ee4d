"""Leadline under load, on loopback. Each case gives its figures, and whether it `holds`."""

from benchmarks.load import limits, replicas, traffic

CASES = {
    "streams": traffic.streams,
    "giant": traffic.giant,
    "rest": traffic.rest,
    "memory": traffic.memory,
    "replicas": replicas.run,
    "limits": limits.run,
}
