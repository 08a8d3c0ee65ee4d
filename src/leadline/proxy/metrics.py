"""Prometheus metrics, for one proxy since it started."""

from collections.abc import Callable
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from leadline.store.ledger import Entry

MOST_MODELS = 100
"""Clients choose the names, and each one is dozens of series. Any more count as `other`."""

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 180, 600, 1800)
_TOKENS = tuple(2**power for power in range(8, 21))


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._series: Callable[..., Any] = cache(lambda metric, *labels: metric.labels(*labels))
        """Looking a series up by its labels takes longer than adding to it."""
        self._models: set[str] = set()
        self._requests = self._counter("requests", "Requests that ended.", "route", "outcome")
        self._errors = self._counter("errors", "Requests that ended in an error.", "code")
        self._flags = self._counter("flags", "Flags on receipts.", "code")
        self._checks = self._counter("reply_checks", "Verdicts on replies.", "verdict")
        self._tokens = self._counter("tokens", "Prompt tokens, by Leadline's count.", "kind")
        self._usage = self._counter("server_tokens", "Tokens, by the server's count.", "kind")
        self._warmups = self._counter("warmups", "Warm-ups that a request followed.", "outcome")
        self._warm_tokens = self._counter("warm_tokens", "Tokens sent ahead of a request.")
        self._warm_seconds = self._counter("warm_seconds", "Time that the server spent on them.")
        self._prompt = self._histogram("prompt_tokens", "Prompts as clients sent them.", _TOKENS)
        self._fit = self._histogram("fit_seconds", "From arrival until fitted.", _SECONDS)
        self._first = self._histogram("first_token_seconds", "To a stream's start.", _SECONDS)
        self._whole = self._histogram("request_seconds", "From arrival to the end.", _SECONDS)
        self._window = self.gauge("window_tokens", "The last request's window.", "model")
        self._budget = self.gauge("budget_tokens", "The last request's budget.", "model")

    def count(self, entry: Entry) -> None:
        model = self._label(entry)
        self._series(self._requests, model, entry.route, entry.outcome).inc()
        if entry.error:
            self._series(self._errors, model, entry.error).inc()
        for code in entry.flags:
            self._series(self._flags, model, code).inc()
        for verdict in entry.checks:
            self._series(self._checks, model, verdict).inc()
        if entry.warmed:
            self._series(self._warmups, model, "hit" if entry.warmed.hit else "miss").inc()
        if tokens := entry.tokens:
            self._series(self._prompt, model).observe(tokens.original)
            self._series(self._window, model).set(tokens.window)
            self._series(self._budget, model).set(tokens.budget)
            for kind in ("original", "forwarded", "evicted", "recalled"):
                self._series(self._tokens, model, kind).inc(max(getattr(tokens, kind), 0))
        if usage := entry.usage:
            for kind in ("prompt", "cached", "reply"):
                if (number := getattr(usage, f"{kind}_tokens")) is not None:
                    self._series(self._usage, model, kind).inc(max(number, 0))
        for histogram, seconds in (
            (self._fit, entry.fit_seconds),
            (self._first, entry.first_token_seconds),
            (self._whole, entry.seconds),
        ):
            if seconds is not None:
                self._series(histogram, model).observe(seconds)

    def count_warming(self, model: str, tokens: int, seconds: float) -> None:
        label = model if model in self._models else "other"
        self._series(self._warm_tokens, label).inc(max(tokens, 0))
        self._series(self._warm_seconds, label).inc(seconds)

    def gauge(self, name: str, about: str, *labels: str) -> Gauge:
        return Gauge(f"leadline_{name}", about, labels, registry=self.registry)

    def _label(self, entry: Entry) -> str:
        # Only a forwarded request is sure to bear the server's name for its model.
        if entry.tokens and entry.tokens.forwarded and len(self._models) < MOST_MODELS:
            self._models.add(entry.model)
        return entry.model if entry.model in self._models else "other"

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"leadline_{name}", about, ("model", *labels), registry=self.registry)

    def _histogram(self, name: str, about: str, buckets: tuple[float, ...]) -> Histogram:
        return Histogram(
            f"leadline_{name}", about, ("model",), registry=self.registry, buckets=buckets
        )
