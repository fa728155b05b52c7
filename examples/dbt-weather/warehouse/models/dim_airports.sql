{{ config(materialized='table') }}

select *
from (values ('EWR', 'Newark'), ('JFK', 'Kennedy'), ('LGA', 'LaGuardia')) as airports (airport, name)
