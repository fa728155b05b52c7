#!/bin/sh
# Sums up a day at one airport.
set -eu
. ./publish.sh

while IFS='|' read -r day airport; do
    if ! summary=$(awk -F, -v airport="$airport" '
        $2 != airport { next }
        $4 > 250 {
            if (ENVIRON["INFILL_PARAM_BAD_READINGS"] == "drop") next
            problem = "wind of " $4 " mph at " $1 " is impossible; set bad_readings=drop to leave it out"
            exit 1
        }
        # Wind carries rain past a gauge. The rate of 1% for each mph is only an illustration.
        { readings++; precip += $5 * (ENVIRON["INFILL_PARAM_WIND_CORRECTION"] == "on" ? 1 + $4 / 100 : 1) }
        $3 != "" && (high == "" || $3 > high) { high = $3 }
        END { if (problem) print problem; else printf "%d %.1f %.2f", readings, high, precip }
    ' data/hourly_readings/"$day"T*.csv); then
        echo "$day at $airport: $summary" >&2
        printf '{"partition": "%s", "status": "failed", "error": "%s"}\n' \
            "$day|$airport" "$summary" >>"$INFILL_OUTPUT"
        exit 1
    fi
    read -r readings high precip <<END
$summary
END
    publish "$day|$airport" "data/daily_weather/$airport/$day.csv" \
        day,airport,readings,max_temp_f,precip_in "$day,$airport,$readings,$high,$precip" \
        "\"readings\": $readings, \"max_temp_f\": $high, \"precip_in\": $precip"
done <"$INFILL_PARTITIONS_FILE"
