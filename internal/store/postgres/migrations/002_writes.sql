-- Each write is one call, and so one round trip: a node that stalls holds no lock.
--
-- Locks are taken in one order, so that nodes can't deadlock: names (advisory),
-- then roots, then objects, each kind sorted. A root's row guards its whole tree.
-- Refusals are SQLSTATEs of class TR, which errors.go turns into the store's errors.

create type troupe.pack as (last bigint, pack bytea);
create type troupe.citation as (object bytea, delta bigint, ref bytea);
create type troupe.receipt as (
    tenant bytea, session_id bytea, route bytea, rpc_id bytea, digest bytea, answer bytea, life_s bigint);
create type troupe.commit as (
    tenant bytea, id bytea, epoch bigint, after bigint, last bigint, activity smallint,
    summary bytea, snapshot bytea, refill boolean, spend bigint,
    packs troupe.pack[], citations troupe.citation[], receipts troupe.receipt[]);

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

create function troupe.cite(n bigint, x troupe.citation, now_ns bigint) returns void language plpgsql as $$
declare
    cited bigint;
begin
    update troupe.citations set count = count + x.delta where session = n and object = x.object
    returning count into cited;
    if not found and x.delta > 0 then
        insert into troupe.citations values (n, x.object, x.delta, x.ref);
        update troupe.objects set citers = citers + 1 where id = x.object;
    elsif cited <= 0 then
        delete from troupe.citations where session = n and object = x.object;
        update troupe.objects set citers = citers - 1, used_ns = greatest(used_ns, now_ns) where id = x.object;
    end if;
end $$;

create function troupe.put_contents(n bigint, c troupe.commit, now_ns bigint) returns void language plpgsql as $$
declare
    r troupe.receipt;
begin
    insert into troupe.events select n, p.last, p.pack from unnest(c.packs) p;
    if c.snapshot is not null then
        insert into troupe.snapshots values (n, c.snapshot) on conflict (session) do update set data = excluded.data;
    end if;
    if c.citations is not null then
        perform troupe.cite(n, x, now_ns) from unnest(c.citations) x;
    end if;
    foreach r in array coalesce(c.receipts, '{}') loop
        insert into troupe.receipts
        values (r.tenant, r.session_id, r.route, r.rpc_id, r.digest, r.answer, now() + r.life_s * interval '1 second')
        on conflict (tenant, session_id, route, rpc_id)
        do update set digest = excluded.digest, answer = excluded.answer, expires = excluded.expires;
    end loop;
end $$;

-- advance applies one commit under its root's lock, or refuses it with nothing written.
create function troupe.advance(c troupe.commit, now_ns bigint, out refusal text, out total bigint)
language plpgsql as $$
declare
    n bigint;
    root bytea;
    gone boolean := false;
begin
    if c.citations is not null then
        gone := troupe.cites_missing(c);
    end if;
    update troupe.sessions
    set epoch = c.epoch, seq = c.last, activity = c.activity, summary = c.summary,
        spent = case when root_id <> id then 0 when c.refill then c.spend else spent + c.spend end
    where tenant = c.tenant and id = c.id and seq = c.after and epoch <= c.epoch and not gone
    returning number, root_id, spent into n, root, total;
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
    perform troupe.put_contents(n, c, now_ns);
end $$;

-- append applies a group in order, and returns a row for each member.
create function troupe.append(commits troupe.commit[], now_ns bigint)
returns table (refusal text, total bigint) language plpgsql as $$
declare
    c troupe.commit;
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
        select * into refusal, total from troupe.advance(c, now_ns);
        return next;
    end loop;
end $$;

create function troupe.discard_fork(of_tenant bytea, of_id bytea, now_ns bigint) returns void language sql as $$
    with fork as (delete from troupe.forks where tenant = of_tenant and id = of_id returning number)
    insert into troupe.purges (session, ended_ns) select number, now_ns from fork
$$;

-- take_fork checks that c's key is free, and returns the number under which its
-- history is staged up to c.after.
create function troupe.take_fork(c troupe.commit, now_ns bigint) returns bigint language plpgsql as $$
declare
    n bigint;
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
        return nextval('troupe.numbers');
    end if;
    delete from troupe.forks where tenant = c.tenant and id = c.id and seq = c.after returning number into n;
    if not found then
        raise sqlstate 'TRFEN';
    end if;
    return n;
end $$;

create function troupe.stage(c troupe.commit, now_ns bigint) returns void language plpgsql as $$
declare
    n bigint := troupe.take_fork(c, now_ns);
begin
    perform troupe.lock_objects(array(select object from unnest(c.citations)));
    if troupe.cites_missing(c) then
        raise sqlstate 'TRGON';
    end if;
    insert into troupe.forks values (c.tenant, c.id, n, c.last, now());
    perform troupe.put_contents(n, c, now_ns);
end $$;

create function troupe.create_session(
    c troupe.commit, parent bytea, root bytea, external bytea, created bigint, max_children bigint, now_ns bigint)
returns void language plpgsql as $$
declare
    r troupe.receipt;
    n bigint;
    members bigint := 0;
    refusal text;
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
    n := troupe.take_fork(c, now_ns);
    if parent <> '' then
        update troupe.sessions set descendants = descendants + 1 where tenant = c.tenant and id = root
        returning descendants into members;
    end if;
    insert into troupe.sessions (tenant, id, number, parent_id, root_id, external_id, created_us, ordinal, seq)
    values (c.tenant, c.id, n, parent, root, external, created, nextval('troupe.numbers'), c.after)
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
    refusal := (troupe.advance(c, now_ns)).refusal;
    if refusal is not null then
        raise using errcode = refusal;
    end if;
end $$;

-- delete_session returns the ids that it removed, or null.
create function troupe.delete_session(of_tenant bytea, top bytea, seen bytea[], seqs bigint[], life_s bigint, now_ns bigint)
returns bytea[] language plpgsql as $$
declare
    root bytea;
    ids bytea[];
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
        return null;
    end if;
    foreach doomed in array ids loop
        with gone as (delete from troupe.sessions where tenant = of_tenant and id = doomed returning number)
        insert into troupe.purges select number, of_tenant, doomed, now_ns from gone;
    end loop;
    insert into troupe.deleted select of_tenant, unnest(ids), now() + life_s * interval '1 second'
    on conflict (tenant, id) do update set expires = excluded.expires;
    update troupe.sessions set descendants = descendants - cardinality(ids) where tenant = of_tenant and id = root;
    return ids;
end $$;

-- put_object leaves equal bytes where they lie.
create function troupe.put_object(of_id bytea, bytes bytea, now_ns bigint) returns void language plpgsql as $$
begin
    update troupe.objects set used_ns = greatest(used_ns, now_ns) where id = of_id and data = bytes;
    if not found then
        insert into troupe.objects as o (id, used_ns, data) values (of_id, now_ns, bytes)
        on conflict (id) do update set used_ns = greatest(o.used_ns, now_ns), data = excluded.data;
    end if;
end $$;
