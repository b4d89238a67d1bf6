#!/usr/bin/env bash
# Packs Python, Java, Spark and cmspop's libraries for YARN's executors, in the versions that the driver has.
# cmspop itself is not in the archive: each driver sends its own code.
# Usage: build_executor_archive.sh DRIVER_PYTHON ARCHIVE
set -euo pipefail
driver=$1 archive=$2 project=$(dirname "$0")/..
java=17.0.18
driver_only=(apache-airflow{,-providers-apache-spark} matplotlib prometheus-client pyspark-client tree-sitter{,-bash})
# These serve Spark's SQL shell, streaming, machine learning and Kubernetes, and are half of its size.
unused_jars=(breeze cats connect-repl datanucleus derby hive kubernetes rocksdb scala-compiler spire
    spark-{connect,hive,kubernetes,mllib})
unused_files=(conda-meta include man share lib/jvm/{jmods,lib/{ct.sym,fonts,src.zip,server/classes_nocoops.jsa}})

work=$(mktemp -d)
trap 'rm -rf "$work" "$archive.part"' EXIT
mkdir -p "$(dirname "$archive")"

python=$("$driver" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
uv pip list --quiet --python "$driver" --format freeze >"$work/constraints"
printf '%s\n' "${driver_only[@]}" >"$work/driver-only"
uv pip compile --quiet --python "$driver" --no-header --no-annotate --constraint "$work/constraints" \
    --excludes "$work/driver-only" "$project/pyproject.toml" >"$work/libraries"
printf '%s\n' "python==$python" "openjdk==$java" | cat - "$work/libraries" >"$work/versions.txt"

fingerprint=$(cat "$0" "$work/versions.txt" | sha256sum)
[ -e "$archive" ] && [ "$fingerprint" = "$(cat "$archive.inputs" 2>/dev/null)" ] && exit
if ! command -v micromamba >/dev/null; then
    echo "Python and Java are fetched with micromamba, which is not on PATH. Install it and run this again." >&2
    exit 1
fi

# Files are copied from the caches, because tar fails if another install links to one while it is being read.
content=$work/content
conda=(--quiet --yes --always-copy --override-channels --channel conda-forge --prefix "$content")
micromamba create "${conda[@]}" "python=$python" libstdcxx
micromamba install "${conda[@]}" --no-deps "openjdk=$java" # The rest of its dependencies are for windows and fonts.
uv pip install --quiet --python "$content/bin/python" --link-mode copy --compile-bytecode --no-deps \
    --requirement "$work/libraries"
jars=$content/lib/python$python/site-packages/pyspark/jars
for name in "${unused_jars[@]}"; do rm -r "${jars:?}/$name"*; done
# Spark unpacks this archive in each container, and looks for its jars at the top.
ln --symbolic --relative "$jars"/*.jar "$content"

# versions.txt comes first, so that a driver can compare it without fetching the rest.
tar --create --owner 0 --group 0 --anchored "${unused_files[@]/#/--exclude=./}" \
    --directory "$work" versions.txt --directory "$content" . | gzip -1 >"$archive.part"
mv "$archive.part" "$archive"
echo "$fingerprint" >"$archive.inputs"
echo "Built $archive"
