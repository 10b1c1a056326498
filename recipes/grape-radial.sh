#!/usr/bin/env bash
# Makes `grape-radial` from WGISD's berry dots, in the current folder. It needs no PyTorch.
# Usage: CROPLOAD_DATA=... recipes/grape-radial.sh
set -euo pipefail
data=${CROPLOAD_DATA:?the folder of public data sets}

[ -e wgisd ] || ln -s "$(realpath "$data/wgisd")" wgisd
cropload train wgisd/train --kind radial --val wgisd/val --out grape-radial \
  --licence "CC BY-NC 4.0" --non-commercial \
  --credit "Embrapa WGISD: photos by Santos et al., berry dots by Cheng Deng (CC BY-NC 4.0)"
