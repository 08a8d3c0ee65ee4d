import pytest

from tests.proxy.stack import SAID, WINDOW, stack_on
from tests.support.parrot import run_parrot


@pytest.fixture(scope="package")
def parrot_llama():
    with run_parrot("llama.cpp", SAID, window=WINDOW) as engine:
        yield engine


@pytest.fixture(scope="package")
def parrot_ollama():
    with run_parrot("ollama", SAID, window=WINDOW) as engine:
        yield engine


@pytest.fixture(params=["parrot_llama", "parrot_ollama"])
def parrot(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def stack(parrot_llama):
    with stack_on(parrot_llama) as stack:
        yield stack
