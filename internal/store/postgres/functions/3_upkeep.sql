-- Any node may call these at any time. Each does a bounded amount of work, and
-- reports whether there may be more.

create function troupe.purge() returns boolean language plpgsql as $$
declare
    max_rows constant int := 1000;
    p troupe.purges;
    room int := max_rows;
    erased int;
    cited bytea[];
begin
    -- Waiting for another node's purge, not skipping it, lets Collect rely on the answer.
    perform troupe.lock_name('purge');
    for p in select * from troupe.purges order by session limit 100 loop
        delete from troupe.events where ctid = any (array(
            select ctid from troupe.events where session = p.session order by last limit room));
        get diagnostics erased = row_count;
        room := room - erased;
        delete from troupe.snapshots where session = p.session;

        cited := array(select object from troupe.citations where session = p.session order by object limit room);
        perform troupe.lock_objects(cited);
        delete from troupe.citations where session = p.session and object = any (cited);
        update troupe.objects set citers = citers - 1, used_ns = greatest(used_ns, p.ended_ns) where id = any (cited);
        room := room - cardinality(cited);

        delete from troupe.receipts where ctid = any (array(
            select ctid from troupe.receipts where tenant = p.tenant and session_id = p.id
            limit room for update skip locked));
        get diagnostics erased = row_count;
        room := room - erased;

        exit when room = 0;
        delete from troupe.purges where session = p.session;
        -- The next session's objects would be locked out of order.
        exit when cardinality(cited) > 0;
    end loop;
    return found;
end $$;

create function troupe.expire(fork_life_s bigint, now_ns bigint) returns boolean language plpgsql as $$
declare
    more boolean;
begin
    with folded as (
        delete from troupe.tallies
        where (select count(*) from troupe.tallies) > 1
        and number = any (array(select number from troupe.tallies for update skip locked))
        returning objects, bytes
    )
    insert into troupe.tallies (objects, bytes) select sum(objects), sum(bytes) from folded having count(*) > 0;

    with abandoned as (
        delete from troupe.forks where ctid = any (array(
            select ctid from troupe.forks where touched < now() - fork_life_s * interval '1 second'
            for update skip locked))
        returning number
    )
    insert into troupe.purges (session, ended_ns) select number, now_ns from abandoned;

    delete from troupe.receipts where ctid = any (array(
        select ctid from troupe.receipts where expires <= now() limit 1000 for update skip locked));
    more := found;
    delete from troupe.deleted where ctid = any (array(
        select ctid from troupe.deleted where expires <= now() limit 1000 for update skip locked));
    return more or found;
end $$;

-- tally keeps the count and size of all objects.
create function troupe.tally() returns trigger language plpgsql as $$
begin
    insert into troupe.tallies (objects, bytes) values (
        (new.id is not null)::int - (old.id is not null)::int,
        coalesce(octet_length(new.data), 0) - coalesce(octet_length(old.data), 0));
    return null;
end $$;

create trigger tally after insert or delete or update of data on troupe.objects
for each row execute function troupe.tally();
