#!/bin/sh
# Usage: make-keys.sh FOLDER
# Writes TLS keys for one cluster, and the secret by which DICOM patients are grouped.
# Whoever holds tls.key can run code on the cluster.
set -eu
umask 077
mkdir "$1"
cd "$1"
new_key="-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
openssl req -x509 $new_key -days 730 -subj /CN=texture-core-ca \
    -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.crt
openssl req -x509 $new_key -days 730 -subj /CN=texture-core -CA ca.crt -CAkey ca.key \
    -addext basicConstraints=critical,CA:FALSE -keyout tls.key -out tls.crt
rm ca.key
mkdir -p config/texture-core
printf %s "$(openssl rand -hex 32)" > config/texture-core/patient.key
