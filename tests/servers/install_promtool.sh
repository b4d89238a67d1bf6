#!/bin/bash
# Unpacks promtool from Debian's package into .servers/prometheus. Installing the package would start a server.
set -euo pipefail
prefix=$PWD/.servers/prometheus
[ -x "$prefix/usr/bin/promtool" ] && exit 0
[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
$sudo apt-get update -q
mkdir -p "$prefix"
cd "$prefix"
apt-get download prometheus
dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool
rm prometheus_*.deb
