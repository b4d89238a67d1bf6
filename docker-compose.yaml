# The demo archive on Airflow, PostgreSQL, a Spark cluster and ActiveMQ:  make .env && docker compose up --build

x-health: &health
  interval: 10s
  timeout: 30s
  retries: 30

x-service: &service
  build: .
  init: true
  volumes: [data:/data]

x-airflow: &airflow
  <<: *service
  environment: &airflow-environment
    CMSPOP_DATA: /data
    CMSPOP_CONFIG: /data/demo/settings.json
    AIRFLOW_HOME: /data/demo/airflow
    AIRFLOW_CONN_SPARK_DEFAULT: '{"conn_type": "spark", "host": "spark://spark-master:7077"}'
    AIRFLOW__API__BASE_URL: http://localhost:8080
    AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run make .env}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run make .env}
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST: '[{"name": "cmspop", "classpath": "cmspop_airflow.bundle.CmspopBundle", "kwargs": {}}]'
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?run make .env}@postgres/airflow
  depends_on: &after-init
    init: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: {<<: *health, test: pg_isready --host 127.0.0.1 --username airflow}

  activemq:
    <<: *service
    command: activemq
    environment:
      CMSPOP_DATA: /data
      BROKER_PASSWORD: ${BROKER_PASSWORD:?run make .env}
    ports: ["127.0.0.1:61613:61613"]
    healthcheck: {<<: *health, test: [CMD, bash, -c, "exec 3<>/dev/tcp/activemq/61613"]}

  spark-master:
    <<: *service
    command: spark-master
    hostname: spark-master
    ports: ["127.0.0.1:8081:8081"]
    healthcheck: {<<: *health, test: "curl --fail --silent http://spark-master:8081/json/"}

  spark-worker:
    <<: *service
    command: spark-worker
    hostname: spark-worker
    environment: {CMSPOP_DATA: /data}
    depends_on:
      spark-master: {condition: service_healthy}
    healthcheck: {<<: *health, test: "curl --fail --silent http://spark-worker:8081/json/"}

  init:
    <<: *airflow
    command: init
    environment:
      <<: *airflow-environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run make .env}
      BROKER_PASSWORD: ${BROKER_PASSWORD:?run make .env}
      API_URL: http://api-server:8080
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: api-server
    ports: ["127.0.0.1:8080:8080"]
    healthcheck: {<<: *health, test: "curl --fail --silent http://localhost:8080/api/v2/monitor/health"}

  dag-processor:
    <<: *airflow
    command: dag-processor
    healthcheck: {<<: *health, test: airflow jobs check --job-type DagProcessorJob --local}

  scheduler:
    <<: *airflow
    command: scheduler
    depends_on:
      <<: *after-init
      activemq: {condition: service_healthy}
      api-server: {condition: service_healthy}
      spark-worker: {condition: service_healthy}
    healthcheck: {<<: *health, test: airflow jobs check --job-type SchedulerJob --local}

volumes:
  data:
  postgres:
