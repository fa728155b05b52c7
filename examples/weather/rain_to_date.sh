#!/bin/sh
# Adds a day's precipitation to the totals of the day before.
set -eu
. ./publish.sh
mkdir -p data/rain_to_date

while read -r day; do
    yesterday=$(find data/rain_to_date -name '*.csv' | sort |
        awk -v today="data/rain_to_date/$day.csv" '$0 < today { last = $0 } END { print last }')
    totals=$(awk -F, -v day="$day" '
        FNR == 1 { next }
        $1 < day { before[$2] = $3; next }
        { printf "%s,%s,%.2f\n", day, $2, before[$2] + $5 }
    ' "${yesterday:-/dev/null}" data/daily_weather/*/"$day.csv")
    publish "$day" "data/rain_to_date/$day.csv" day,airport,precip_in "$totals"
done <"$INFILL_PARTITIONS_FILE"
