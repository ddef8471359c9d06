-- The ledger, the counters, users and agents.

-- shard returns a shard that no other transaction holds, and holds it until this one ends.
create function troupe.shard() returns int language plpgsql as $$
declare
    n int := 0;
begin
    while not pg_try_advisory_xact_lock(hashtext('troupe.shards'), n) loop
        n := n + 1;
    end loop;
    return n;
end $$;

create function troupe.count(of_kind text, of_name bytea, of_day bigint, delta bigint) returns void language plpgsql as $$
begin
    if delta <> 0 then
        insert into troupe.counters as c values (of_kind, of_name, of_day, troupe.shard(), delta)
        on conflict (kind, name, day, shard) do update set value = c.value + delta;
    end if;
end $$;

-- grow adds to a tenant's stored bytes, and returns them.
create function troupe.grow(of_tenant bytea, delta bigint) returns bigint language plpgsql as $$
begin
    perform troupe.count('stored', of_tenant, 0, delta);
    return (select coalesce(sum(value), 0) from troupe.counters where kind = 'stored' and name = of_tenant);
end $$;

create function troupe.charge(usage troupe.usage[]) returns void language plpgsql as $$
declare
    held int := troupe.shard();
begin
    insert into troupe.ledger as l
    select tenant, day, user_id, agent, model, held, sum(input), sum(cached), sum(cache_write), sum(output), sum(cost)
    from unnest(usage) group by 1, 2, 3, 4, 5
    on conflict (tenant, day, user_id, agent, model, shard) do update set
        input = l.input + excluded.input, cached = l.cached + excluded.cached,
        cache_write = l.cache_write + excluded.cache_write, output = l.output + excluded.output,
        cost = l.cost + excluded.cost;
    perform troupe.count('cost', tenant, day, sum(cost)::bigint) from unnest(usage) where cost <> 0 group by tenant, day;
end $$;

create function troupe.count_waits() returns trigger language plpgsql as $$
begin
    if old.waits_for <> '' then
        perform troupe.count('waiting', old.waits_for, 0, -1);
    end if;
    if new.waits_for <> '' then
        perform troupe.count('waiting', new.waits_for, 0, 1);
    end if;
    return null;
end $$;

create trigger wait_changed after update on troupe.sessions
for each row when (old.waits_for <> new.waits_for) execute function troupe.count_waits();
create trigger wait_deleted after delete on troupe.sessions
for each row when (old.waits_for <> '') execute function troupe.count_waits();

-- recount makes the counters anew, for a migration or a restore that has the tables to itself.
create function troupe.recount() returns void language sql as $$
    delete from troupe.counters;
    insert into troupe.counters
    select 'stored', tenant, 0, 0, sum(bytes) from (
        select tenant, bytes from troupe.sessions
        union all select tenant, octet_length(definition) from troupe.agents) sizes group by tenant
    union all select 'cost', tenant, day, 0, sum(cost) from troupe.ledger where cost <> 0 group by tenant, day
    union all select 'waiting', waits_for, 0, 0, count(*) from troupe.sessions where waits_for <> '' group by waits_for
$$;

-- add_user returns the id that the name has, or gives it new_id.
create function troupe.add_user(of_tenant bytea, of_name bytea, new_id bigint) returns bigint language sql as $$
    insert into troupe.users as u values (of_tenant, new_id, of_name)
    on conflict (tenant, name) where name <> '' do update set name = u.name returning id
$$;

-- last_version locks an agent's name, and returns its last version, or nulls.
create function troupe.last_version(of_tenant bytea, of_name bytea) returns troupe.agents language sql as $$
    select troupe.lock_name('agent', of_tenant, of_name);
    select * from troupe.agents where tenant = of_tenant and name = of_name order by version desc limit 1
$$;

create function troupe.put_agent(
    of_tenant bytea, of_name bytea, content bytea, replaces bigint, now_us bigint,
    out latest bigint, out created bigint, out stored bigint)
language plpgsql as $$
declare
    last troupe.agents := troupe.last_version(of_tenant, of_name);
begin
    if replaces <> 0 and (last.version is distinct from replaces or last.definition = '') then
        raise sqlstate 'TRFEN';
    end if;
    if last.definition = content then
        select last.version, last.created_us, troupe.grow(of_tenant, 0) into latest, created, stored;
        return;
    end if;
    insert into troupe.agents values (of_tenant, of_name, coalesce(last.version, 0) + 1, now_us, content)
    returning version, created_us into latest, created;
    stored := troupe.grow(of_tenant, octet_length(content));
end $$;

-- delete_agent returns the tenant's stored bytes.
create function troupe.delete_agent(of_tenant bytea, of_name bytea) returns bigint language plpgsql as $$
declare
    last troupe.agents := troupe.last_version(of_tenant, of_name);
    size bigint;
begin
    if coalesce(last.definition, '') = '' then
        raise sqlstate 'TRNOT';
    end if;
    with gone as (delete from troupe.agents where tenant = of_tenant and name = of_name returning octet_length(definition) as bytes)
    select sum(bytes) into size from gone;
    insert into troupe.agents values (of_tenant, of_name, last.version, last.created_us, '');
    return troupe.grow(of_tenant, -size);
end $$;
