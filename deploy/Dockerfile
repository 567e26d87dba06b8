# Built from the repository's root: docker build -f deploy/Dockerfile -t fanfold:local .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md ./
COPY evidence evidence
COPY workers workers
COPY orchestrator orchestrator
# As constraints, the lock pins every version without bringing in the test tools.
RUN python -m venv /opt/fanfold \
 && /opt/fanfold/bin/pip install --no-cache-dir --disable-pip-version-check --constraint requirements.lock .

FROM python:3.11-slim-bookworm
# git is for worktrees. Add whatever your commands and coding agents need in an image of your own, FROM this one.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends git \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 1000 --create-home fanfold \
 && install -d -o fanfold -g fanfold /project
COPY --from=build /opt/fanfold /opt/fanfold
ENV PATH=/opt/fanfold/bin:$PATH LANG=C.UTF-8
USER 1000:1000
WORKDIR /project
CMD ["fanfold", "worker"]
