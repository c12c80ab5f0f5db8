create temporary view visits as
select id % 50 as page, timestamp_seconds(id * 600) as at, id % 7 = 0 as bounced from range(10000);
select date_trunc('week', at) as week, count_if(bounced), approx_count_distinct(page)
from visits group by 1 order by 1 limit 5;
