"""Runs an agent, or any other command, with Leadline in front of its model.

`running` finds a Leadline and asks it about models. `agents` says how each agent is pointed at it,
`window` whether a window holds that agent, and `child` runs it. `launcher` puts these in order.
"""

from leadline.launch.launcher import Launcher
from leadline.launch.running import find_leadline, usual_addresses

__all__ = ["Launcher", "find_leadline", "usual_addresses"]
