#!/usr/bin/env bash
# Teaches pomegranate and apple without labels, in the current folder, and scores each stage.
# Usage: CROPLOAD_DATA=... recipes/adapt.sh [CROP...]    (run it again to resume)
set -euo pipefail
data=${CROPLOAD_DATA:?the folder of public data sets}
declare -A credits=(
  [pomegranate]="Pomegranate trees by Tenenboim, Edan et al. (CC BY 4.0)"
  [apple]="AppleBBCH81, LatHort orchard, Dobele (CC BY 4.0)"
)
[ $# -gt 0 ] || set -- pomegranate apple

for crop in "$@"; do
  cropload adapt --picked "$data/plain-fruit/$crop" --field "$data/$crop/train/images" \
    --crop "$crop" --out "$crop-adapted" --licence "CC BY 4.0" \
    --credit "${credits[$crop]}" --credit "Fruits-360 by Oltean and Muresan (MIT)"
  for stage in "$crop-adapted"/stages/[1-9]-*; do
    echo "$stage"
    cropload evaluate "$data/$crop/val" --model "$stage" --no-pictures --out "scores/$stage"
  done
done
