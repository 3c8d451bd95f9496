# Serves one team over HTTP. See docs/docker.md.
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
COPY servers/travel servers/travel
RUN python -m venv --without-pip /opt/venv \
    && pip --python /opt/venv/bin/python install --no-cache-dir -c constraints.txt ".[replicas,otel]"

ARG TEAM=servers/travel
# The folder keeps its name, by which its modules may import each other.
COPY ${TEAM} /opt/source/${TEAM}
RUN ln -s "/opt/source/${TEAM}" /opt/team \
    && if [ -f /opt/team/requirements.txt ]; then \
        pip --python /opt/venv/bin/python install --no-cache-dir -c constraints.txt -r /opt/team/requirements.txt; \
    fi \
    && python -m compileall -q /opt/source \
    && chmod -R a+rX /opt/source

FROM python:3.13-slim
# The base image has no bytecode for the standard library, and this user could not write it.
RUN python -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)" \
    && useradd --uid 10001 --home-dir /data --no-create-home teamport \
    && install -d -o teamport -g teamport -m 700 /data
COPY --from=build /opt /opt
ENV PATH=/opt/venv/bin:$PATH \
    TEAMPORT_STORE=/data/store \
    TEAMPORT_PORT=8000 \
    TEAMPORT_LOG_FORMAT=json
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-Ic", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['TEAMPORT_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["teamport"]
CMD ["serve", "/opt/team", "--http", "--host", "0.0.0.0"]
