"""Learns from a server how it counts a model's prompts."""

from leadline.backends.counting.route import counted, likely
from leadline.backends.counting.server import CountingServer, in_thread
from leadline.backends.counting.template import Template, count_tools, learn_template
from leadline.backends.counting.vocabulary import Source, kept_vocabulary

__all__ = [
    "CountingServer",
    "Source",
    "Template",
    "count_tools",
    "counted",
    "in_thread",
    "kept_vocabulary",
    "learn_template",
    "likely",
]
