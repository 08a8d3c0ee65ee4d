"""Warnings for the person who runs Leadline."""

import logging

from cachetools import LRUCache

log = logging.getLogger("leadline")


class Notices:
    def __init__(self) -> None:
        self._said: LRUCache[str, bool] = LRUCache(1024)

    def say(self, notice: str) -> None:
        """Log the notice, unless it has been logged already."""
        if notice not in self._said:
            self._said[notice] = True
            log.warning(notice)
