# From the project's root: docker build -f deploy/Dockerfile -t model-monitor:0.2.0 .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /src
COPY pyproject.toml uv.lock README.md ./
COPY monitor monitor
COPY docs/runbook.md docs/runbook.md
# Bytecode is compiled now, because the root file system is read-only later.
ENV UV_PROJECT_ENVIRONMENT=/opt/model-monitor UV_COMPILE_BYTECODE=1
RUN uv sync --locked --no-dev --no-editable --all-extras

FROM python:3.11-slim
COPY --from=build /opt/model-monitor /opt/model-monitor
COPY --chmod=755 deploy/keep-running /usr/local/bin/
RUN useradd --uid 10464 --user-group --no-create-home model-monitor \
    && install -d -m 700 -o model-monitor -g model-monitor /var/lib/model-monitor
# `demo` and `replay` need a temporary folder, and only the volume can be written to.
ENV PATH=/opt/model-monitor/bin:$PATH TMPDIR=/var/lib/model-monitor
# A number, so that Kubernetes can tell that it is not root.
USER 10464:10464
VOLUME /var/lib/model-monitor
EXPOSE 10464
ENTRYPOINT ["model-monitor"]
CMD ["serve", "/etc/model-monitor/config.yaml", "--listen", "0.0.0.0:10464", "--data-dir", "/var/lib/model-monitor"]
