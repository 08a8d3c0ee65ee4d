"""Decides what a server is sent for a request. Nothing here asks the model for a reply."""

from leadline.guard.planning.plan import Plan
from leadline.guard.planning.planner import Planner

__all__ = ["Plan", "Planner"]
