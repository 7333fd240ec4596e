#!/usr/bin/env bash
# `ray submit` for a campaign of several files: copies those that a command needs to the head, as
# ~/campaigns/<this folder's path from your home>, and runs it there. Arguments keep their quoting.
# Usage: submit.sh [--tmux] CLUSTER.yaml COMMAND...
set -euo pipefail
options=()
while [[ ${1:-} == --* ]]; do
  options+=("$1") && shift
done
if (($# < 2)); then
  echo "Usage: $0 [--tmux] CLUSTER.yaml COMMAND..., such as: python campaign.py" >&2
  exit 2
fi
cluster=$1 && shift
folder=campaigns/$(printf %s "${PWD#"$HOME"/}" | tr -c 'A-Za-z0-9._/-' _)
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
mkdir -p "$copy/$folder"
python -P -m leadline.actors.staging "$copy/$folder" "$@"
ray rsync-up "$cluster" "$copy/campaigns" .
ray exec ${options[@]+"${options[@]}"} "$cluster" "cd ~/$folder && $(printf '%q ' "$@")"
