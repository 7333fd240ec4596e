#!/usr/bin/env bash
# Runs a campaign on a Ray cluster that lasts as long as the allocation.
# Once, in Leadline's checkout:      make wheel && deploy/install.sh
# Then, in the campaign's folder:    sbatch slurm.sbatch python campaign.py
# Submit it again to resume. Options such as --nodes or --gpus-per-node go before the file's name.
#SBATCH --job-name=leadline
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
: "${1:?Give the command, such as: sbatch slurm.sbatch python campaign.py}"
export PATH=$HOME/.leadline/venv/bin:$PATH

# A token, a folder and a port of its own keep this job apart from any other on its nodes.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token LEADLINE_SCRATCH=/tmp/leadline-job-$SLURM_JOB_ID
mkdir -p "$LEADLINE_SCRATCH" && chmod 700 "$LEADLINE_SCRATCH"

clear_up() {
  set +e
  # This reaches the workers only. A signal to srun would kill them before they had cleared up.
  scancel --signal=TERM "$SLURM_JOB_ID" && wait
  leadline-node stop head
  rm -rf "$LEADLINE_SCRATCH"
}
trap clear_up EXIT

# Without this file in its home, the head would ask the clouds' metadata addresses where it is.
# It runs no evaluations, so oracles keep your real home.
echo '{}' >"$LEADLINE_SCRATCH/ray_bootstrap_config.yaml"
HOME=$LEADLINE_SCRATCH leadline-node start head --port=0 --num-cpus=0 --num-gpus=0 \
  --include-dashboard=false --object-store-memory=2000000000
RAY_ADDRESS=$(<"$LEADLINE_SCRATCH/ray_current_cluster")
export RAY_ADDRESS

# Ray would count all the cores and memory of a host, and not those of the allocation.
limits=(--num-cpus="$SLURM_CPUS_PER_TASK" --object-store-memory=2000000000)
megabytes=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_PER_TASK))}
((megabytes == 0)) || limits+=(--memory=$((megabytes * 2 ** 20)))
# On the head's node, the folder is the head's to remove.
# shellcheck disable=SC2016
worker='
  clear_up() {
    kill $! 2>/dev/null && wait
    [[ -e $LEADLINE_SCRATCH/head.pid ]] || rm -rf "$LEADLINE_SCRATCH"
  }
  trap clear_up EXIT
  leadline-node run worker --num-gpus="${SLURM_GPUS_ON_NODE:-0}" "$@" &
  wait $!
'
srun --export=ALL --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 \
  --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 --wait=0 \
  bash -c "$worker" worker --address="$RAY_ADDRESS" "${limits[@]}" &

python - "$SLURM_JOB_NUM_NODES" <<'PYTHON'
import sys, time, ray

ray.init(logging_level="ERROR")
deadline = time.monotonic() + 600
while (joined := sum(node["Alive"] for node in ray.nodes()) - 1) < int(sys.argv[1]):
    if time.monotonic() > deadline:
        sys.exit(f"Only {joined} of {sys.argv[1]} nodes have joined. Their errors are above.")
    time.sleep(1)
PYTHON

"$@"
