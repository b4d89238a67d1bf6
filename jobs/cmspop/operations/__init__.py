"""Running missed days through Airflow, on request or by themselves."""
