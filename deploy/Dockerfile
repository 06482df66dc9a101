# From the repository's root: docker build -f deploy/Dockerfile -t texture-core .
FROM python:3.11-slim

COPY pyproject.toml requirements.lock README.md /src/
COPY texture_core /src/texture_core
RUN pip install --no-cache-dir --constraint /src/requirements.lock /src
RUN useradd --uid 10001 --create-home texture
# Any user id may be given at run time, and must find the compiled kernels and be able to add more.
ENV NUMBA_CACHE_DIR=/home/texture/kernels

USER 10001
WORKDIR /home/texture
# Compile now, so that no worker starts cold.
RUN python -c "from texture_core.features import FAMILIES, warm_up; warm_up([family() for family in FAMILIES.values()])"
RUN chmod -R a+rwX /home/texture

CMD ["texture-core", "--help"]
