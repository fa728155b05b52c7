{{ config(materialized='incremental', incremental_strategy='microbatch',
          event_time='day', batch_size='day', begin='2013-01-01') }}

select date_trunc('day', observed_at) as day, name, count(*) as readings,
       {{ celsius('max(temp_f)') }} as high_c, sum(precip_in) as precip_in
from {{ ref('stg_readings') }} as readings
join {{ ref('dim_airports') }} as airports using (airport)
group by all
