#!/usr/bin/env bash
# `ray job submit` with only those files of the current folder that the command needs.
# Usage: job.sh [OPTIONS OF `ray job submit`] -- COMMAND...
# The dashboard is looked for at 127.0.0.1:8265, where `ray dashboard CLUSTER.yaml` forwards it.
set -euo pipefail
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
python -P -m leadline.actors.staging "$copy" "$@"
RAY_AUTH_MODE=token ray job submit --address "${RAY_API_SERVER_ADDRESS:-http://127.0.0.1:8265}" \
  --working-dir "$copy" "$@"
