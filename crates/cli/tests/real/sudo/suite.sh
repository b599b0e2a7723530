# A project's tests, which need a PostgreSQL and a Redis server. They run without sudo.
set -eu

createdb shop
psql -qd shop -c 'create table item (name text primary key, price int)'
psql -qd shop -c "insert into item values ('tea', 5), ('cake', 7)"
test "$(psql -Atd shop -c 'select current_user')" = "$USER"
# The server knows who its clients are.
if psql -U postgres -c 'select 1' 2>/dev/null; then exit 1; fi

price=$(psql -Atd shop -c "select price from item where name = 'tea'")
test "$(redis-cli set tea "$price")" = OK
test "$(redis-cli incr tea)" = 6
test "$(redis-cli save)" = OK
echo the suite has passed
