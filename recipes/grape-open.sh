#!/usr/bin/env bash
# Makes `grape-open` from rendered scenes and openly licensed photos, in the current folder.
# Usage: CROPLOAD_DATA=... recipes/grape-open.sh    (run it again to resume)
set -euo pipefail
data=${CROPLOAD_DATA:?the folder of public data sets}

[ -d fruitless ] || python "$(dirname "$0")/fruitless_crops.py" fruitless "$data/apple/train" "$data/pomegranate/train"
[ -f drawn/truth.csv ] || cropload synth vines --out drawn --count 700 --seed 1
[ -f pasted/truth.csv ] || cropload synth vines --out pasted --count 350 --seed 2 --backgrounds fruitless

# The threshold is chosen on real photos: every fifth, with its two augmented copies.
mkdir -p table-grapes table-grapes-held-out
number=0
for photo in "$data"/table-grapes/train/images/*-2.jpg; do
  stem=$(basename "$photo" -2.jpg)
  [ $((number++ % 5)) = 2 ] && folder=table-grapes-held-out || folder=table-grapes
  cp -f "$data"/table-grapes/train/{images,labels}/"$stem"[-.]* "$folder"
done

cropload train --crop grape drawn pasted table-grapes --weight 55 --weight 32 --weight 13 \
  --negatives fruitless --val table-grapes-held-out --minutes 34 --out grape-open \
  --licence "CC BY 4.0" \
  --credit "Scenes rendered by cropload synth vines" \
  --credit "Table grapes by IAGI, universe.roboflow.com/iagi/iagi (CC BY 4.0)" \
  --credit "Backgrounds from AppleBBCH81, LatHort orchard, Dobele (CC BY 4.0)" \
  --credit "Backgrounds from pomegranate trees by Tenenboim, Edan et al. (CC BY 4.0)"
