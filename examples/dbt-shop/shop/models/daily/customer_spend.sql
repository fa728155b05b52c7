select date_trunc('day', ordered_at) as ordered_at, customer_id, sum(price) as spend
from {{ ref('orders') }}
group by 1, 2
