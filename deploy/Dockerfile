# From the repository's root: docker build -f deploy/Dockerfile -t texture-core .
FROM python:3.11-slim

COPY pyproject.toml requirements.lock README.md /src/
COPY texture_core /src/texture_core
COPY deploy/bin /src/deploy/bin
RUN pip install --no-cache-dir --constraint /src/requirements.lock /src

# Compiled kernels are trusted only by the user who owns them, so build for the one who will run.
ARG OWNER=10001:10001
RUN mkdir /home/texture && chown $OWNER /home/texture
ENV HOME=/home/texture USER=texture
USER $OWNER
WORKDIR /home/texture
RUN python -c "from texture_core.features import FAMILIES, warm_up; warm_up([family() for family in FAMILIES.values()])"

CMD ["texture-core", "--help"]
