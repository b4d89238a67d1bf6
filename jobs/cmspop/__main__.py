"""`python -m cmspop`, and the application file that the DAGs hand to spark-submit."""

from cmspop.cli import main

main(prog_name="cmspop")
