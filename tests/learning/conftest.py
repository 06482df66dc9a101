import pytest
from threadpoolctl import threadpool_limits

import texture_core.learning.training  # noqa: F401  (loads SciPy's BLAS, so that it is limited too)


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """On small matrices, threads that wait for a busy core take far longer than the work."""
    with threadpool_limits(1):
        yield
