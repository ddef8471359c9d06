-- Each write is one call, and so one round trip: a node that stalls holds no lock.
--
-- Locks are taken in one order, so that nodes can't deadlock: names (advisory),
-- then a user, then roots, then objects, each kind sorted. A root's row guards its whole tree.
-- Refusals are SQLSTATEs of class TR, which errors.go turns into the store's errors.

create type troupe.pack as (last bigint, pack bytea);
create type troupe.citation as (object bytea, delta bigint, ref bytea, bytes bigint);
create type troupe.usage as (
    tenant bytea, day bigint, user_id bigint, agent bytea, model bytea,
    input bigint, cached bigint, cache_write bigint, output bigint, cost bigint);
create type troupe.receipt as (
    tenant bytea, session_id bytea, route bytea, rpc_id bytea, digest bytea, answer bytea, life_s bigint);
create type troupe.commit as (
    tenant bytea, id bytea, epoch bigint, after bigint, last bigint, activity smallint,
    summary bytea, snapshot bytea, refill boolean, spend bigint,
    updated_us bigint, wake_us bigint, waits_for bytea, event_bytes bigint,
    packs troupe.pack[], citations troupe.citation[], receipts troupe.receipt[], usage troupe.usage[]);

create function troupe.lock_name(variadic parts bytea[]) returns void language sql as $$
    select pg_advisory_xact_lock(hashtextextended(parts::text, 0))
$$;

create function troupe.lock_objects(ids bytea[]) returns void language plpgsql as $$
begin
    perform from troupe.objects where id = any (ids) order by id for no key update;
end $$;

create function troupe.cites_missing(c troupe.commit) returns boolean language plpgsql as $$
begin
    return exists (
        select from unnest(c.citations) x
        where x.delta > 0 and not exists (select from troupe.objects o where o.id = x.object for no key update));
end $$;

-- cite returns what it adds to the session's bytes.
create function troupe.cite(n bigint, x troupe.citation, now_ns bigint) returns bigint language plpgsql as $$
declare
    cited bigint;
    size bigint;
begin
    update troupe.citations set count = count + x.delta where session = n and object = x.object
    returning count, bytes into cited, size;
    if not found and x.delta > 0 then
        insert into troupe.citations values (n, x.object, x.delta, x.ref, x.bytes);
        update troupe.objects set citers = citers + 1 where id = x.object;
        return x.bytes;
    elsif cited <= 0 then
        delete from troupe.citations where session = n and object = x.object;
        update troupe.objects set citers = citers - 1, used_ns = greatest(used_ns, now_ns) where id = x.object;
        return -size;
    end if;
    return 0;
end $$;

-- put_contents returns what the commit's citations add to the session's bytes.
create function troupe.put_contents(n bigint, c troupe.commit, now_ns bigint) returns bigint language plpgsql as $$
declare
    cited bigint := 0;
    r troupe.receipt;
begin
    insert into troupe.events select n, p.last, p.pack from unnest(c.packs) p;
    if c.snapshot is not null then
        insert into troupe.snapshots values (n, c.snapshot) on conflict (session) do update set data = excluded.data;
    end if;
    if c.citations is not null then
        select sum(troupe.cite(n, x, now_ns)) into cited from unnest(c.citations) x;
    end if;
    foreach r in array coalesce(c.receipts, '{}') loop
        insert into troupe.receipts
        values (r.tenant, r.session_id, r.route, r.rpc_id, r.digest, r.answer, now() + r.life_s * interval '1 second')
        on conflict (tenant, session_id, route, rpc_id)
        do update set digest = excluded.digest, answer = excluded.answer, expires = excluded.expires;
    end loop;
    return cited;
end $$;

-- advance applies one commit under its root's lock, or refuses it with nothing written.
-- Its caller adds what the session has grown by, and the usage, to the accounts.
create function troupe.advance(
    c troupe.commit, now_ns bigint, out refusal text, out total bigint, out grown bigint, out usage troupe.usage[])
language plpgsql as $$
declare
    n bigint;
    root bytea;
    owner bigint;
    cited bigint;
    u troupe.usage;
    gone boolean := false;
begin
    if c.citations is not null then
        gone := troupe.cites_missing(c);
    end if;
    update troupe.sessions
    set epoch = c.epoch, seq = c.last, activity = c.activity, summary = c.summary,
        spent = case when root_id <> id then 0 when c.refill then c.spend else spent + c.spend end,
        bytes = bytes + c.event_bytes, updated_us = coalesce(c.updated_us, updated_us),
        wake_us = c.wake_us, waits_for = c.waits_for,
        waiting_us = case c.waits_for when '' then 0 when waits_for then waiting_us else coalesce(c.updated_us, updated_us) end
    where tenant = c.tenant and id = c.id and seq = c.after and epoch <= c.epoch and not gone
    returning number, root_id, spent, user_id into n, root, total, owner;
    if not found then
        select case when seq = c.after and epoch <= c.epoch then 'TRGON' else 'TRFEN' end into refusal
        from troupe.sessions where tenant = c.tenant and id = c.id;
        refusal := coalesce(refusal, 'TRNOT');
        return;
    end if;
    if root <> c.id and (c.refill or c.spend <> 0) then
        update troupe.sessions set spent = case when c.refill then 0 else spent end + c.spend
        where tenant = c.tenant and id = root returning spent into total;
    elsif root <> c.id then
        select spent into total from troupe.sessions where tenant = c.tenant and id = root;
    end if;
    cited := troupe.put_contents(n, c, now_ns);
    if cited <> 0 then
        update troupe.sessions set bytes = bytes + cited where tenant = c.tenant and id = c.id;
    end if;
    grown := c.event_bytes + cited;
    foreach u in array coalesce(c.usage, '{}') loop
        u.user_id := owner;
        usage := usage || u;
    end loop;
end $$;

-- append applies a group in order, and returns a row for each member. Then comes a row
-- for each tenant in the group, whose total is its stored bytes.
create function troupe.append(commits troupe.commit[], now_ns bigint)
returns table (refusal text, total bigint, of_tenant bytea) language plpgsql as $$
declare
    c troupe.commit;
    done record;
    tenants bytea[];
    growth bigint[];
    usage troupe.usage[];
    u troupe.usage;
    root record;
begin
    for root in
        select distinct m.tenant,
            (select s.root_id from troupe.sessions s where s.tenant = m.tenant and s.id = m.id) as id
        from unnest(commits) m order by 1, 2
    loop
        perform from troupe.sessions where tenant = root.tenant and id = root.id for no key update;
    end loop;
    perform troupe.lock_objects(array(select x.object from unnest(commits) m, unnest(m.citations) x));
    foreach c in array commits loop
        done := troupe.advance(c, now_ns);
        refusal := done.refusal;
        total := done.total;
        return next;
        tenants := array_append(tenants, c.tenant);
        growth := array_append(growth, coalesce(done.grown, 0));
        foreach u in array coalesce(done.usage, '{}') loop
            usage := array_append(usage, u);
        end loop;
    end loop;
    if usage is not null then
        perform troupe.charge(usage);
    end if;
    return query
        select null, troupe.grow(g.tenant, sum(g.bytes)::bigint), g.tenant
        from unnest(tenants, growth) g (tenant, bytes) group by g.tenant;
end $$;

create function troupe.discard_fork(of_tenant bytea, of_id bytea, now_ns bigint) returns void language sql as $$
    with fork as (delete from troupe.forks where tenant = of_tenant and id = of_id returning number)
    insert into troupe.purges (session, ended_ns) select number, now_ns from fork
$$;

-- take_fork checks that c's key is free, and returns the number under which its
-- history is staged up to c.after, and the bytes of that.
create function troupe.take_fork(c troupe.commit, now_ns bigint, out n bigint, out staged bigint) language plpgsql as $$
begin
    perform troupe.lock_name(c.tenant, c.id);
    if exists (select from troupe.sessions where tenant = c.tenant and id = c.id) then
        raise sqlstate 'TREXI';
    end if;
    if exists (select from troupe.deleted where tenant = c.tenant and id = c.id and expires > now()) then
        raise sqlstate 'TRNOT';
    end if;
    if c.after = 0 then
        perform troupe.discard_fork(c.tenant, c.id, now_ns);
        n := nextval('troupe.numbers');
        staged := 0;
        return;
    end if;
    delete from troupe.forks where tenant = c.tenant and id = c.id and seq = c.after returning number, bytes into n, staged;
    if not found then
        raise sqlstate 'TRFEN';
    end if;
end $$;

create function troupe.stage(c troupe.commit, now_ns bigint) returns void language plpgsql as $$
declare
    fork record := troupe.take_fork(c, now_ns);
begin
    perform troupe.lock_objects(array(select object from unnest(c.citations)));
    if troupe.cites_missing(c) then
        raise sqlstate 'TRGON';
    end if;
    insert into troupe.forks
    values (c.tenant, c.id, fork.n, c.last, now(), fork.staged + c.event_bytes + troupe.put_contents(fork.n, c, now_ns));
end $$;

-- create_session returns the tenant's stored bytes.
create function troupe.create_session(
    c troupe.commit, parent bytea, root bytea, external bytea, created bigint, max_children bigint, owner bigint, now_ns bigint)
returns bigint language plpgsql as $$
declare
    r troupe.receipt;
    fork record;
    members bigint := 0;
    done record;
begin
    for r in select * from unnest(c.receipts) order by 1, 2, 3, 4 loop
        perform troupe.lock_name(r.tenant, r.session_id, r.route, r.rpc_id);
        if exists (
            select from troupe.receipts
            where (tenant, session_id, route, rpc_id) = (r.tenant, r.session_id, r.route, r.rpc_id) and expires > now()
        ) then
            raise sqlstate 'TRREP';
        end if;
    end loop;
    fork := troupe.take_fork(c, now_ns);
    if parent <> '' then
        update troupe.sessions set descendants = descendants + 1 where tenant = c.tenant and id = root
        returning descendants, user_id into members, owner;
    elsif owner <> 0 then
        perform from troupe.users where tenant = c.tenant and id = owner and name <> '' for share;
        if not found then
            raise sqlstate 'TRNOT';
        end if;
    end if;
    insert into troupe.sessions (tenant, id, number, parent_id, root_id, external_id, created_us, updated_us, ordinal, seq, user_id, bytes)
    values (c.tenant, c.id, fork.n, parent, root, external, created, created, nextval('troupe.numbers'), c.after, coalesce(owner, 0), fork.staged)
    on conflict (tenant, external_id) where external_id <> '' do nothing;
    if not found then
        raise sqlstate 'TREXT';
    end if;
    if parent <> '' then
        if members is null or not exists (select from troupe.sessions where tenant = c.tenant and id = parent) then
            raise sqlstate 'TRNOT';
        elsif members > max_children then
            raise sqlstate 'TRTRE';
        end if;
    end if;
    perform troupe.lock_objects(array(select object from unnest(c.citations)));
    done := troupe.advance(c, now_ns);
    if done.refusal is not null then
        raise using errcode = done.refusal;
    end if;
    if done.usage is not null then
        perform troupe.charge(done.usage);
    end if;
    return troupe.grow(c.tenant, fork.staged + done.grown);
end $$;

-- delete_session returns the ids that it removed, or null, and the tenant's stored bytes.
create function troupe.delete_session(
    of_tenant bytea, top bytea, seen bytea[], seqs bigint[], life_s bigint, now_ns bigint, out ids bytea[], out stored bigint)
language plpgsql as $$
declare
    root bytea;
    n bigint;
    size bigint;
    freed bigint := 0;
    doomed bytea;
begin
    perform troupe.lock_name(of_tenant, top);
    perform troupe.discard_fork(of_tenant, top, now_ns);
    select root_id into root from troupe.sessions where tenant = of_tenant and id = top;
    perform from troupe.sessions where tenant = of_tenant and id = root for update;
    if exists (
        select from unnest(seen, seqs) was (id, seq)
        where was.seq is distinct from (select s.seq from troupe.sessions s where s.tenant = of_tenant and s.id = was.id)
    ) then
        raise sqlstate 'TRFEN';
    end if;
    with recursive tree (id) as (
        select id from troupe.sessions where tenant = of_tenant and id = top
        union all
        select unnest(array(
            select s.id from troupe.sessions s where s.tenant = of_tenant and s.parent_id = tree.id and s.parent_id <> ''
            order by created_us, ordinal))
        from tree
    )
    select array_agg(id) into ids from tree;
    if ids is null then
        stored := troupe.grow(of_tenant, 0);
        return;
    end if;
    foreach doomed in array ids loop
        delete from troupe.sessions where tenant = of_tenant and id = doomed returning number, bytes into n, size;
        insert into troupe.purges values (n, of_tenant, doomed, now_ns);
        freed := freed + size;
    end loop;
    insert into troupe.deleted select of_tenant, unnest(ids), now() + life_s * interval '1 second'
    on conflict (tenant, id) do update set expires = excluded.expires;
    update troupe.sessions set descendants = descendants - cardinality(ids) where tenant = of_tenant and id = root;
    stored := troupe.grow(of_tenant, -freed);
end $$;

-- put_object leaves equal bytes where they lie. of_source is empty unless the object is derived.
create function troupe.put_object(of_id bytea, of_source bytea, bytes bytea, now_ns bigint) returns void language plpgsql as $$
begin
    if of_source <> '' then
        update troupe.objects set used_ns = greatest(used_ns, now_ns) where id = of_source;
        if not found then
            raise sqlstate 'TRGON';
        end if;
    end if;
    update troupe.objects set used_ns = greatest(used_ns, now_ns) where id = of_id and data = bytes;
    if not found then
        insert into troupe.objects as o (id, source, used_ns, data) values (of_id, nullif(of_source, ''), now_ns, bytes)
        on conflict (id) do update set used_ns = greatest(o.used_ns, now_ns), data = excluded.data;
    end if;
end $$;
