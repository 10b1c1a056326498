#!/usr/bin/env bash
# Makes `grape` from `grape-open` and WGISD, in the folder where grape-open.sh ran.
# Usage: CROPLOAD_DATA=... recipes/grape.sh    (run it again to resume)
set -euo pipefail
data=${CROPLOAD_DATA:?the folder of public data sets}

for split in train val; do
  mkdir -p "wgisd-$split/bunches"
  for photo in "$data/wgisd/$split"/*.jpg; do
    cp -f "$photo" "${photo%.jpg}-berries.txt" "wgisd-$split"
    cp -f "$data/wgisd/bunches/$(basename "$photo" .jpg).txt" "wgisd-$split/bunches"
  done
done
mkdir -p table-grapes-all
cp -f "$data"/table-grapes/train/{images,labels}/* table-grapes-all

cropload train wgisd-train drawn pasted table-grapes-all --weight 50 --weight 25 --weight 13 --weight 12 \
  --from grape-open --rate 0.006 --negatives fruitless --val wgisd-val --minutes 50 --out grape \
  --licence "CC BY-NC-SA 4.0" --non-commercial \
  --credit "Embrapa WGISD: photos and bunches by Santos et al., berry dots by Cheng Deng (CC BY-NC 4.0; bunches CC BY-NC-SA 4.0)"
