#!/bin/sh
# Installs FairFundus for serving alone, and exports its models into FAIRFUNDUS_CACHE.
# Usage: install.sh SOURCE ENVIRONMENT cpu|cuda MODEL...
set -eu
source=$1 environment=$2 device=$3
shift 3

python3 -m pip install uv
export UV_PROJECT_ENVIRONMENT="$environment" UV_NO_CACHE=1
cuda_extra=
[ "$device" != cuda ] || cuda_extra="--extra cuda"

sync_environment() {
    python3 -m uv sync --project "$source" --locked --no-dev --no-editable --compile-bytecode $cuda_extra "$@"
}

sync_environment --extra torch
"$environment/bin/fairfundus" prepare "$@"
# Only the export needs the extra `torch`, so a second sync removes it.
sync_environment
