#!/bin/sh
# Sums up the seven days that end on a day.
set -eu
. ./publish.sh

while IFS='|' read -r day airport; do
    trend=$(awk -F, -v day="$day" -v airport="$airport" '
        FNR == 1 { next }
        $1 > day { exit }
        { count++; high[count] = $4; precip[count] = $5 }
        END {
            for (; days < 7 && days < count; days++) {
                highs += high[count - days]
                total += precip[count - days]
            }
            printf "%s,%s,%d,%.1f,%.2f", day, airport, days, highs / days, total
        }
    ' data/daily_weather/"$airport"/*.csv)
    publish "$day|$airport" "data/weekly_trend/$airport/$day.csv" day,airport,days,mean_high_f,precip_in "$trend"
done <"$INFILL_PARTITIONS_FILE"
