"""The Airflow side of cmspop: sensors, the Spark task, the web page and the DAG bundle."""
