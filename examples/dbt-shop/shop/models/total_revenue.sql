{{ config(materialized='table') }}

select sum(revenue) as revenue from {{ ref('revenue') }}
