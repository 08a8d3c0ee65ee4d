from tests.conftest import test_data  # noqa: F401 - pytest finds the fixture here.
