#!/bin/sh
# Splits the run's window of readings.csv into one file an hour.
set -eu
staging="data/tmp/$INFILL_RUN_ID"
mkdir -p "$staging" data/hourly_readings

awk -F, -v start="$INFILL_START_UTC" -v end="$INFILL_END_UTC" -v staging="$staging" '
    # Hours from a fixed origin to a UTC time, counting years from March to put leap days last.
    function hours(time,    year, month, days) {
        year = substr(time, 1, 4) - (substr(time, 6, 2) + 0 < 3)
        month = (substr(time, 6, 2) + 9) % 12
        days = 365 * year + int(year / 4) - int(year / 100) + int(year / 400)
        return 24 * (days + int((153 * month + 2) / 5) + substr(time, 9, 2)) + substr(time, 12, 2)
    }
    NR == FNR { key[count++] = $0; next }
    $1 >= start && $1 < end { hour = hours($1) - hours(start); rows[hour]++; text[hour] = text[hour] $0 "\n" }
    END {
        for (hour = 0; hour < count; hour++) {
            file = staging "/" key[hour] ".csv"
            printf "%s", text[hour] >file
            close(file)
            printf "{\"partition\": \"%s\", \"metadata\": {\"rows\": %d}}\n", key[hour], rows[hour]
        }
    }
' "$INFILL_PARTITIONS_FILE" readings.csv >>"$INFILL_OUTPUT"

mv "$staging"/*.csv data/hourly_readings/
rmdir "$staging"
echo "loaded $INFILL_START up to $INFILL_END"
