# One image for the server, the agent and the command line.
ARG BASE=python:3.12-slim-bookworm

FROM ${BASE} AS build
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv==0.13.15
ENV UV_PROJECT_ENVIRONMENT=/opt/fleetcap UV_PYTHON_DOWNLOADS=never UV_COMPILE_BYTECODE=1
WORKDIR /src
# Dependencies first, so that a change of code reuses their layer.
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --frozen --no-cache --no-dev --extra postgres --no-install-project
COPY README.md ./
COPY migrations migrations
COPY app app
RUN /opt/uv/bin/uv sync --frozen --no-cache --no-dev --extra postgres --no-editable

FROM ${BASE}
RUN useradd --uid 10001 --no-log-init --create-home --home-dir /var/lib/fleetcap fleetcap
COPY --from=build /opt/fleetcap /opt/fleetcap
ENV PATH=/opt/fleetcap/bin:$PATH \
    FLEETCAP_DB=/var/lib/fleetcap/fleet.db \
    FLEETCAP_STATE_DIR=/var/lib/fleetcap
USER 10001
WORKDIR /var/lib/fleetcap
EXPOSE 8470
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["python", "-c", "import http.client as h, os, ssl, sys; \
c = h.HTTPSConnection('127.0.0.1', 8470, context=ssl._create_unverified_context()) \
if os.getenv('FLEETCAP_TLS_CERT_FILE') else h.HTTPConnection('127.0.0.1', 8470); \
c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["fleetcap"]
CMD ["serve", "--host", "0.0.0.0"]
