#!/usr/bin/env bash
# Makes `grape-edge` from rendered scenes and WGISD, in the current folder.
# Usage: CROPLOAD_DATA=... recipes/grape-edge.sh    (run it again to resume)
set -euo pipefail
data=${CROPLOAD_DATA:?the folder of public data sets}

# At about the network's berry size, so that the label images need little scaling.
[ -f outlined/truth.csv ] || cropload synth vines --out outlined --count 240 --seed 3 --berry-px 30
mkdir -p wgisd-train/bunches
for photo in "$data"/wgisd/train/*.jpg; do
  cp -f "$photo" "${photo%.jpg}-berries.txt" wgisd-train
  cp -f "$data/wgisd/bunches/$(basename "$photo" .jpg).txt" wgisd-train/bunches
done
[ -e wgisd-val ] || ln -s "$(realpath "$data/wgisd/val")" wgisd-val

cropload train wgisd-train outlined --weight 55 --weight 45 --kind edge \
  --val wgisd-val --minutes 24 --out grape-edge \
  --licence "CC BY-NC-SA 4.0" --non-commercial \
  --credit "Embrapa WGISD: photos and bunches by Santos et al., berry dots by Cheng Deng (CC BY-NC 4.0; bunches CC BY-NC-SA 4.0); outlines model-labelled by grape-open"
