-- Loads the classes of the SQL shell and of Hive's metastore.
create table numbers using parquet as select id, id % 3 as kind from range(20);
insert into numbers values (1, 2);
show tables;
describe numbers;
select kind, count(*) from numbers group by kind order by kind;
drop table numbers;
