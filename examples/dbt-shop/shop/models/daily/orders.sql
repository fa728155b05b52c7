with staged as (select * from {{ ref('stg_orders') }})

select staged.id, ordered_at, customer_id, name as product, price
from staged
left join {{ ref('products') }} as products on products.id = product_id
