import gc
from itertools import count

import pytest
from hypothesis import HealthCheck, settings
from players import Chaser

import secateur

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


# These files go first, so that two workers compile different kernels and end together.
SLOW = """rainbow studies objects manual shrink reports workers resuming small_trees distill zoo
command_line explain gym_models limits simulation"""


def pytest_collection_modifyitems(items):
    places = {f"test_{name}": place for place, name in enumerate(SLOW.split())}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


def pytest_collection_finish():
    """The libraries make many objects that last. Spare the collector from looking at them."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture
def write(tmp_path):
    """Save text under a fresh name, and give the path."""
    numbers = count()

    def save(text, suffix=".prism"):
        path = tmp_path / f"file{next(numbers)}{suffix}"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.fixture
def value(write):
    """The value of one property in a model's text, or its (min, max)."""

    def check(model, property, **options):
        (answer,) = secateur.check(write(model), property=property, **options).results
        return (answer.min, answer.max) if answer.value is None else answer.value

    return check


@pytest.fixture(scope="session")
def explained(tmp_path_factory):
    """A short run of the whole recipe on the real emulator, and the folder that it wrote."""
    out = tmp_path_factory.mktemp("explained")
    return secateur.explain(
        "ALE/Pong-v5", Chaser(), recipe="paper", episodes=6, max_steps=400, out=out
    ), out
