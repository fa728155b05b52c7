{{ config(materialized='view', event_time='observed_at') }}

select cast(time as timestamp) as observed_at, airport, temp_f, precip_in
from {{ source('raw', 'readings') }}
where coalesce(wind_mph, 0) <= {{ var('strongest_wind_mph') }}
