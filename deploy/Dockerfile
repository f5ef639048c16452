# Build from the checkout's root. Add the compilers and tools that your jobs need in an image on top of this one.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends git openssh-client ripgrep bubblewrap curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home outlast

COPY . /tmp/source
RUN pip install --no-cache-dir --constraint /tmp/source/constraints.txt /tmp/source && rm -rf /tmp/source

USER outlast
WORKDIR /home/outlast
ENV OUTLAST_HOME=/home/outlast/state
ENTRYPOINT ["outlast"]
