"""Decides what a server is sent for a request."""

from leadline.guard.planning.plan import Plan, Prepared
from leadline.guard.planning.planner import Planner
from leadline.guard.planning.room import Correction

__all__ = ["Correction", "Plan", "Planner", "Prepared"]
