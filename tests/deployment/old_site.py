"""A host as CMS's are: Spark 3.5 and Java 11 are in every variable. Using either of them fails."""

import os

JAVA_11 = """#!/bin/sh
[ "$*" = "-XshowSettings:properties -version" ] || { echo "java.lang.UnsupportedClassVersionError" >&2; exit 1; }
printf '    java.home = %s\\n    java.specification.version = 11\\n' "${0%/bin/java}" >&2
"""


def old_site(folder, defaults=""):
    """Returns its environment. `defaults` are further lines of its spark-defaults.conf."""
    spark, java = folder / "spark-3.5", folder / "java-11"
    files = {
        java / "bin/java": JAVA_11,
        spark / "bin/spark-submit": "#!/bin/sh\necho the Spark of the site ran >&2; exit 1",
        spark / "jars/spark-core_2.12-3.5.1.jar": "",
        spark / "conf/spark-env.sh": f"export JAVA_HOME={java} SPARK_HOME={spark}",
        spark / "conf/spark-defaults.conf": f"""
            spark.yarn.jars local:{spark}/jars/*
            spark.driver.extraClassPath {spark}/jars/*
            spark.executor.extraClassPath {spark}/jars/*
            spark.extraListeners ch.cern.ListenerForSpark3
            spark.pyspark.python /usr/bin/python3.9
            spark.executor.memoryOverhead 384
            {defaults}
        """,
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    return {
        "SPARK_HOME": str(spark),
        "JAVA_HOME": str(java),
        "SPARK_DIST_CLASSPATH": f"{spark}/jars/*",
        "PYSPARK_PYTHON": "/usr/bin/python3.9",
        "PATH": os.pathsep.join([f"{spark}/bin", f"{java}/bin", os.environ["PATH"]]),
    }
