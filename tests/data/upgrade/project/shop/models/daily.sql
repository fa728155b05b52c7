{{ config(materialized='incremental', incremental_strategy='microbatch', tags=['nightly'],
          event_time='day', batch_size='day', begin='2024-01-01') }}
{# One row for each day. #}
select day, 1 as amount
from range(timestamp '2024-01-01', timestamp '2024-01-05', interval 1 day) as days (day)
