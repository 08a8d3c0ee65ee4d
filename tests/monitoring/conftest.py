import pytest

from tests.proxy.stack import WINDOW
from tests.support.parrot import run_parrot

REPLY = "The reply holds a secret."
ODD_NAME = "<img src=x onerror=alert(1)>[red]\x1b[2J\n\u202e"


@pytest.fixture(scope="package")
def server():
    with run_parrot("llama.cpp", REPLY, window=WINDOW) as engine:
        yield engine
