import pytest
from physics_kit import ENGINES


@pytest.fixture(params=ENGINES)
def engine(request):
    return ENGINES[request.param]
