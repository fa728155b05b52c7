{{ config(materialized='incremental') }}

select id, ordered_at, price from {{ ref('orders') }}
{% if is_incremental() %} where ordered_at > (select max(ordered_at) from {{ this }}) {% endif %}
