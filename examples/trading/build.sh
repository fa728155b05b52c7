#!/bin/sh
# Builds the partitions of one run, as a file each under out/.
set -eu
folder="out/$INFILL_ASSET"
mkdir -p "$folder"

# A run may span a weekend, so its days come from the file that lists them, and not from its start and end.
cut -d'|' -f1 "$INFILL_PARTITIONS_FILE" | while read -r time; do
    case $INFILL_ASSET in
    prices)
        echo "$time $(echo "$time" | cksum | cut -c1-3)" > "$folder/$time"
        ;;
    positions)
        awk -v day="$time" '$1 <= day { before = price; price = $2 } END { print before ? price - before : 0 }' \
            out/prices/* > "$folder/$time.$INFILL_KEY_TENANT.$INFILL_KEY_BOOK"
        ;;
    close)
        awk '{ gain += $1 } END { print NR " positions gained " gain }' \
            out/positions/"$time"-*."$INFILL_KEY_TENANT".* > "$folder/$time.$INFILL_KEY_TENANT"
        ;;
    latest_prices)
        cat out/prices/* | tail -n 5 > "$folder/all"
        ;;
    esac
done
