# One image for Airflow, Spark and ActiveMQ, so that drivers and executors have the same Python and packages.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends activemq curl openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/cmspop
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt '.[outputs,tasks]' apache-airflow-providers-postgres \
    && cmspop prepare-spark \
    && useradd --create-home cmspop \
    && install --directory --owner cmspop --mode 700 /data

USER cmspop
ENTRYPOINT ["/opt/cmspop/deploy/start.sh"]
