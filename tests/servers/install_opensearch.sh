#!/bin/bash
# Installs OpenSearch from conda-forge in .servers/opensearch.
set -euo pipefail
version=2.19.1
prefix=$PWD/.servers/opensearch
[ -e "$prefix/installed-$version" ] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "OpenSearch is installed with micromamba, which is not on PATH. Install micromamba and run this again." >&2
    exit 1
fi

# The package asks for conda's Java 21, but runs on the system's Java 17. An explicit list installs it alone.
list=$(mktemp --suffix=.txt)
trap 'rm -f "$list"' EXIT
echo @EXPLICIT >"$list"
micromamba search -c conda-forge --json "opensearch=$version" |
    python3 -c 'import json, sys; print(json.load(sys.stdin)["result"]["pkgs"][0]["url"])' >>"$list"
rm -rf "$prefix"
micromamba create --quiet --yes --prefix "$prefix" --file "$list"
touch "$prefix/installed-$version"
