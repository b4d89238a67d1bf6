#!/usr/bin/env bash
# conda-forge's docker-compose, which checks docker-compose.yaml without a Docker engine.
set -euo pipefail
[ -n "$(find .servers/compose -name docker-compose 2>/dev/null)" ] || micromamba create -q -y -p "$PWD/.servers/compose" -c conda-forge docker-compose
