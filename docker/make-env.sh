#!/bin/sh
# Writes the secrets of compose.yaml to .env beside it. It keeps those that are there, whose key opens the stored records.
set -eu
cd "$(dirname "$0")"
umask 077
touch .env

add() {
  grep -q "^$1=" .env || printf '%s=%s\n' "$1" "$2" >>.env
}

key=$(openssl rand -base64 32)
certificate=$(openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=s3 -days 36500 -keyout /dev/stdout 2>/dev/null)
# A file that was edited by hand may lack its last line break.
[ -z "$(tail -c 1 .env)" ] || echo >>.env
add MILLRACE_SECRET_KEY "$key"
for name in MILLRACE_API_TOKEN POSTGRES_PASSWORD REDIS_PASSWORD S3_PASSWORD GRAFANA_PASSWORD; do
  add "$name" "$(openssl rand -hex 20)"
done
add S3_ADMIN_CERTIFICATE "$(echo "$certificate" | openssl base64 -A)"
