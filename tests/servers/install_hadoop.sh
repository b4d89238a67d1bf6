#!/bin/sh
# Hadoop's own HDFS and YARN servers, as jars in .servers/hadoop.
set -eu
sh tests/servers/install_kerberos.sh
version=3.5.0
home=$PWD/.servers/hadoop
[ -e "$home/installed-$version" ] && exit 0
if ! command -v mvn >/dev/null; then
    [ "$(id -u)" = 0 ] && sudo= || sudo=sudo
    $sudo apt-get update -q
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends maven
fi

rm -rf "$home"
mkdir -p "$home"
{
    echo "<project><modelVersion>4.0.0</modelVersion>"
    echo "<groupId>cmspop</groupId><artifactId>test-servers</artifactId><version>1</version><dependencies>"
    for name in common hdfs hdfs-client yarn-server-resourcemanager yarn-server-nodemanager yarn-server-timelineservice; do
        echo "<dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-$name</artifactId>"
        echo "<version>$version</version></dependency>"
    done
    echo "</dependencies></project>"
} >"$home/pom.xml"
mvn --batch-mode --quiet --file "$home/pom.xml" dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory=lib
touch "$home/installed-$version"
