#!/usr/bin/env bash
# Debian's docker-compose, which checks docker-compose.yaml without a Docker engine.
set -euo pipefail
[ -x /usr/bin/docker-compose ] && exit
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends docker-compose
