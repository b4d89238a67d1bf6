#!/usr/bin/env bash
# Debian's ActiveMQ, unpacked system-wide. The tests start instances of their own.
set -euo pipefail
[ -f /usr/share/activemq/bin/activemq.jar ] && exit
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends activemq
