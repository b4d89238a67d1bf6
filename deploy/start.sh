#!/usr/bin/env bash
# Starts one service of docker-compose.yaml. The tests run this same script as plain processes.
set -euo pipefail
: "${BIND:=$(hostname)}" "${BROKER_PORT:=61613}" "${SPARK_MASTER:=spark-master}" "${SPARK_PORT:=7077}"
export SPARK_DAEMON_JAVA_OPTS="-Dspark.master.rest.enabled=false" SPARK_SCALA_VERSION=2.13

case "$1" in
init)
    python -m cmspop.demo.cluster "$CMSPOP_DATA" "${BROKER_HOST:-activemq}:$BROKER_PORT"
    exec airflow db migrate
    ;;
api-server | dag-processor)
    exec airflow "$1"
    ;;
scheduler)
    exec airflow scheduler --skip-serve-logs # The logs lie on a volume that the API server shares.
    ;;
spark-master)
    exec spark-class org.apache.spark.deploy.master.Master --host "$BIND" --port "$SPARK_PORT" \
        --webui-port "${SPARK_UI_PORT:-8081}"
    ;;
spark-worker)
    exec spark-class org.apache.spark.deploy.worker.Worker --host "$BIND" --webui-port "${SPARK_UI_PORT:-8081}" \
        --cores "${SPARK_CORES:-2}" --memory 2g --work-dir "$CMSPOP_DATA/spark/${2:-worker}" \
        "spark://$SPARK_MASTER:$SPARK_PORT"
    ;;
activemq)
    export BIND BROKER_PORT
    base=$CMSPOP_DATA/activemq
    mkdir -p "$base"
    exec java -Xmx512m -Dactivemq.home=/usr/share/activemq -Dactivemq.{base,conf,data}="$base" \
        -jar /usr/share/activemq/bin/activemq.jar start "xbean:file:$(dirname "$(realpath "$0")")/activemq.xml"
    ;;
*)
    echo "unknown service: $1" >&2
    exit 2
    ;;
esac
