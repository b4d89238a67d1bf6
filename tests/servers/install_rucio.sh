#!/bin/sh
# The Rucio server, in an environment of its own: it pins older libraries than cmspop uses.
set -eu
sh tests/servers/install_postgres.sh
version=41.5.1
home=.servers/rucio
[ -e "$home/installed-$version" ] && exit 0
[ -x .venv/bin/python ] && python=.venv/bin/python || python=python3
"$python" -m venv --clear "$home"
"$home/bin/python" -m pip install -q --disable-pip-version-check "rucio==$version" "psycopg[binary]" cheroot
touch "$home/installed-$version"
