{{ config(materialized='incremental', incremental_strategy='microbatch',
          event_time='month', batch_size='month', begin='2013-01-01') }}

select date_trunc('month', day) as month, name, sum(readings) as readings,
       max(high_c) as high_c, sum(precip_in) as precip_in
from {{ ref('daily_weather') }} as days
group by all
