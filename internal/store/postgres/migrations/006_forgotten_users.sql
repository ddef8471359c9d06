-- A user who is being deleted has no name, and keeps their row until their sessions are gone.
create index users_forgotten on troupe.users (tenant, id) where name = '';
