# From the repository's root: docker build --file deploy/Dockerfile --tag spendbrake .
FROM python:3.14-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/spendbrake \
    && /opt/spendbrake/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[bedrock]'

FROM python:3.14-slim-bookworm
# PostgreSQL's programs run the private cluster when DATABASE_URL is not set, and make backups either way.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-common \
    && echo "create_main_cluster = false" >> /etc/postgresql-common/createcluster.conf \
    && apt-get install --yes --no-install-recommends postgresql tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --home-dir /var/lib/spendbrake spendbrake \
    && install --directory --owner spendbrake --group spendbrake --mode 700 /var/lib/spendbrake
COPY --from=build /opt/spendbrake /opt/spendbrake

ENV PATH=/opt/spendbrake/bin:$PATH SPENDBRAKE_DATA_DIR=/var/lib/spendbrake SPENDBRAKE_HOST=0.0.0.0
USER spendbrake
WORKDIR /var/lib/spendbrake
VOLUME /var/lib/spendbrake
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["tini", "--", "spendbrake"]
CMD ["serve"]
