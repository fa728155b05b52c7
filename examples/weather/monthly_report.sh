#!/bin/sh
# Sums up a month at each airport.
set -eu
. ./publish.sh

while read -r month; do
    report=$(awk -F, -v month="$month" '
        FNR == 1 { next }
        !days[$2]++ { airports[++count] = $2; high[$2] = $4 }
        { precip[$2] += $5; if ($4 > high[$2]) high[$2] = $4 }
        END {
            for (i = 1; i <= count; i++) {
                airport = airports[i]
                printf "%s,%s,%d,%.1f,%.2f\n", month, airport, days[airport], high[airport], precip[airport]
            }
        }
    ' data/daily_weather/*/"$month"-*.csv)
    publish "$month" "data/monthly_report/$month.csv" month,airport,days,max_temp_f,precip_in "$report"
done <"$INFILL_PARTITIONS_FILE"
