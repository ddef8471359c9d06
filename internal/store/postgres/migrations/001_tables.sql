-- Names are bytea, since a caller's text may hold NUL or not be UTF-8. An empty
-- name means none. A session's contents go by its number, which is never reused.

create sequence troupe.numbers;

create table troupe.sessions (
    tenant      bytea not null,
    id          bytea not null,
    number      bigint not null,
    parent_id   bytea not null,
    -- A root is its own root, and holds its tree's two counts.
    root_id     bytea not null,
    external_id bytea not null,
    created_us  bigint not null,
    ordinal     bigint not null,
    epoch       bigint not null default 0,
    seq         bigint not null default 0,
    activity    smallint not null default 0,
    spent       bigint not null default 0,
    descendants bigint not null default 0,
    summary     bytea,
    primary key (tenant, id)
) with (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);

-- These are all partial, so that no plan can use one to look for a key by its tenant.
create unique index sessions_external on troupe.sessions (tenant, external_id) where external_id <> '';
create index sessions_listed on troupe.sessions (tenant, created_us, ordinal) where parent_id = '';
create index sessions_children on troupe.sessions (tenant, parent_id, created_us, ordinal) where parent_id <> '';
create index sessions_active on troupe.sessions (tenant, id) where activity <> 0;

-- Histories that are being staged.
create table troupe.forks (
    tenant  bytea not null,
    id      bytea not null,
    number  bigint not null,
    seq     bigint not null,
    touched timestamptz not null,
    primary key (tenant, id)
);

create table troupe.events (
    session bigint not null,
    last    bigint not null,
    pack    bytea not null,
    primary key (session, last)
);

create table troupe.snapshots (
    session bigint primary key,
    data    bytea not null
);

create table troupe.receipts (
    tenant     bytea not null,
    session_id bytea not null,
    route      bytea not null,
    rpc_id     bytea not null,
    digest     bytea,
    answer     bytea,
    expires    timestamptz not null,
    primary key (tenant, session_id, route, rpc_id)
);

create index receipts_expiry on troupe.receipts (expires);

create table troupe.citations (
    session bigint not null,
    object  bytea not null,
    count   bigint not null,
    ref     bytea not null,
    primary key (session, object)
);

create table troupe.objects (
    id      bytea primary key,
    citers  bigint not null default 0,
    -- When it was last put or let go of, by a node's clock, as Collect's cutoff is.
    used_ns bigint not null,
    data    bytea not null
);

-- Images are compressed already.
alter table troupe.objects alter data set storage external;
create index objects_uncited on troupe.objects (id) where citers = 0;

-- The sums of these rows are the count and size of all objects. Each change adds a
-- row, so that uploads wait for no common counter, and the upkeep folds them.
create table troupe.tallies (
    number  bigint generated always as identity primary key,
    objects bigint not null,
    bytes   bigint not null
);

create table troupe.deleted (
    tenant  bytea not null,
    id      bytea not null,
    expires timestamptz not null,
    primary key (tenant, id)
);

create index deleted_expiry on troupe.deleted (expires);

-- Contents that wait to be erased. The key is null for a fork, which has no receipts.
create table troupe.purges (
    session  bigint primary key,
    tenant   bytea,
    id       bytea,
    ended_ns bigint not null
);
