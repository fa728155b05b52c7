{{ config(materialized='view', event_time='ordered_at') }}

select id, ordered_at, customer_id, product_id
from {{ source('raw', 'orders') }}
where customer_id >= 0
