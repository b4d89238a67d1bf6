"""`python -m cmspop`, and the application file that the DAGs hand to spark-submit."""

from cmspop.cli import main
from cmspop.spark.installed_pyspark import prefer_installed_pyspark

prefer_installed_pyspark()
main(prog_name="cmspop")
