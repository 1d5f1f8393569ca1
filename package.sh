#!/usr/bin/env bash
# Builds target/serval-VERSION-linux-x86_64.tar.gz: the program in a base folder that serves as it is.
set -euo pipefail
cd "$(dirname "$0")"
. ./setup.sh
target=${CARGO_TARGET_DIR:-target}
if [ -z "${SERVAL:-}" ]; then
    cargo build --release --locked -p serval
    SERVAL=$target/release/serval
fi
name=$("$SERVAL" --version | tr ' ' -)-linux-x86_64
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/$name"
cp -r --parents README.md CHANGELOG.md docs conf/server.toml conf/serval.service webapps/ROOT "$stage/$name"
install "$SERVAL" "$stage/$name/serval"
mkdir -p "$target"
tar --create --gzip --owner=0 --group=0 --file "$target/$name.tar.gz" -C "$stage" "$name"
echo "$target/$name.tar.gz"
