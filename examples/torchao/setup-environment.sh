#!/usr/bin/env bash
# Fills $MUSTER_ENV for one leg: once for each worker, version of torch and model of hardware.
set -eu

case "$MUSTER_HARDWARE" in
  cpu) flavour=cpu ;;
  mi3*) flavour=rocm7.2 ;;
  *) flavour="${FLAVOUR:-cu126}" ;;
esac
read -ra packages <<<"$MUSTER_MATRIX_TORCH_SPEC ${EXTRAS:-}"
python3 -m venv "$MUSTER_ENV"
pip install "${packages[@]}" \
  --index-url "https://download.pytorch.org/$MUSTER_MATRIX_TORCH_CHANNEL/$flavour"
pip install --requirement dev-requirements.txt
