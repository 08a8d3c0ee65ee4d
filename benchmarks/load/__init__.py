"""Leadline under load, on loopback. Each case gives its figures, and whether it `holds`."""

from benchmarks.load import floods, limits, replicas, traffic

CASES = {
    "streams": traffic.streams,
    "giant": traffic.giant,
    "rest": traffic.rest,
    "memory": traffic.memory,
    "bodies": floods.bodies,
    "hangups": floods.hangups,
    "replicas": replicas.run,
    "limits": limits.run,
}
