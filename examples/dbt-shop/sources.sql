create schema raw;

create table raw.products (id, name, price) as
values (1, 'tea', 3), (2, 'scone', 4), (3, 'soup', 7);

-- There is an order every three hours, but none on 1 May. Customer 0 is the shop's own test account.
create table raw.orders as
select id, timestamp '2024-04-29' + id * interval '3 hours' as ordered_at, id % 5 as customer_id, id % 3 + 1 as product_id
from generate_series(0, 111) as id
where id / 8 <> 2;
