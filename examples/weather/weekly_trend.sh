#!/bin/sh
# Sums up the seven days that end on a day, as: day,airport,days,mean_high_f,precip_in
set -eu
. ./publish.sh

while IFS='|' read -r day airport; do
    trend=$(awk -F, -v day="$day" -v airport="$airport" '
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
    publish "$day|$airport" "data/weekly_trend/$airport/$day.csv" "$trend"
done <"$INFILL_PARTITIONS_FILE"
