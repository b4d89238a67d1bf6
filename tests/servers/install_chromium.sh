#!/bin/sh
# Debian's Chromium, which Playwright drives in the tests of the web page.
set -eu
command -v chromium >/dev/null && exit 0
[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
$sudo apt-get update -q
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends chromium fonts-liberation
