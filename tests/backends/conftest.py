import pytest


@pytest.fixture(autouse=True)
def _never_fresh(monkeypatch):
    """As for a person's chat, every request finds the model's facts out of date."""
    monkeypatch.setattr("leadline.backends.base.FRESH_SECONDS", 0)
