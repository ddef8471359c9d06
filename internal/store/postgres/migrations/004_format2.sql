-- Format 2. Times are in microseconds, and 0 means none. A session whose bytes are 0
-- has yet to be migrated, which format1.go does in the same transaction.

-- Taking every lock first, in the order that writers use, waits out the nodes that still run.
select pg_advisory_xact_lock(hashtextextended(array['purge'::bytea]::text, 0));
lock troupe.sessions, troupe.forks, troupe.objects, troupe.citations;

alter table troupe.sessions
    add user_id    bigint not null default 0,
    add updated_us bigint not null default 0,
    add wake_us    bigint not null default 0,
    add waits_for  bytea not null default '',
    add waiting_us bigint not null default 0,
    add bytes      bigint not null default 0;

-- Each query states the condition of just one of these, so it has one plan at any size.
-- That is why a user's indexes say "top-level" in another way.
drop index troupe.sessions_active;
create index sessions_parked on troupe.sessions (tenant, id) where activity = 1;
create index sessions_unfinished on troupe.sessions (tenant, id) where activity = 2;
create index sessions_updated on troupe.sessions (tenant, updated_us, ordinal) where parent_id = '';
create index sessions_user_listed on troupe.sessions (tenant, user_id, created_us, ordinal) where root_id = id and user_id <> 0;
create index sessions_user_updated on troupe.sessions (tenant, user_id, updated_us, ordinal) where root_id = id and user_id <> 0;
create index sessions_due on troupe.sessions (wake_us, ordinal) where wake_us <> 0;
create index sessions_waiting on troupe.sessions (waits_for, waiting_us, ordinal) where waits_for <> '';

alter table troupe.forks add bytes bigint not null default 0;
alter table troupe.citations add bytes bigint not null default 0;

-- A derived object has a source, and no citers.
alter table troupe.objects add source bytea references troupe.objects on delete cascade;
drop index troupe.objects_uncited;
create index objects_uncited on troupe.objects (id) where citers = 0 and source is null;
create index objects_derived on troupe.objects (source) where source is not null;

create table troupe.users (
    tenant bytea not null,
    id     bigint not null,
    name   bytea not null,
    primary key (tenant, id)
);

create unique index users_named on troupe.users (tenant, name) where name <> '';

-- A deleted agent leaves its last version with an empty definition, for the next to count on from.
create table troupe.agents (
    tenant     bytea not null,
    name       bytea not null,
    version    bigint not null,
    created_us bigint not null,
    definition bytea not null,
    primary key (tenant, name, version)
);

-- In these two tables a figure is the sum over its shards. Each transaction writes to a
-- shard that no other holds, so that nodes never wait for each other's sync on a common row.
create table troupe.ledger (
    tenant      bytea not null,
    day         bigint not null,
    user_id     bigint not null,
    agent       bytea not null,
    model       bytea not null,
    shard       int not null,
    input       bigint not null,
    cached      bigint not null,
    cache_write bigint not null,
    output      bigint not null,
    cost        bigint not null,
    primary key (tenant, day, user_id, agent, model, shard)
) with (fillfactor = 70);

-- The kinds are 'stored', a tenant's bytes; 'cost', a tenant's on a day; and 'waiting',
-- the sessions that wait for a key. Only a cost has a day other than 0.
create table troupe.counters (
    kind  text not null,
    name  bytea not null,
    day   bigint not null,
    shard int not null,
    value bigint not null,
    primary key (kind, name, day, shard)
) with (fillfactor = 30);
