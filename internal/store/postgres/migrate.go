package postgres

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"
)

// The tables are made by migrations, and a released migration never changes. The
// functions are replaced whenever one has run, so a change to them needs a new version.
//
//go:embed migrations/*.sql functions/*.sql
var scripts embed.FS

// schemaVersion is the version of the last migration.
const schemaVersion = "6"

// migrations run in this order. Versions 2 and 3 had only functions.
var migrations = []struct {
	version int
	script  string
	// convert, unless nil, rewrites rows. It runs once the schema and the functions are up to date.
	convert func(context.Context, pgx.Tx, zerolog.Logger) error
}{
	{1, "migrations/001_tables.sql", nil},
	{4, "migrations/004_format2.sql", convertFormat1},
	{5, "migrations/005_format3.sql", nil},
	{6, "migrations/006_forgotten_users.sql", nil},
}

var (
	// ErrFormat is for a database that a newer version has migrated.
	ErrFormat = errors.New("the database has a newer schema")
	// ErrNotMigrated is for a database that needs a migration which [Config] forbids.
	ErrNotMigrated = errors.New("the database has an older schema, and nodes of that version may be using it; " +
		"run this command with that version, or stop those nodes and start one of this version first")
)

// beginMigration makes nodes that start together take turns. A node that stalls
// in its turn is cut off.
const beginMigration = `
	set local idle_in_transaction_session_timeout = '10s';
	set local statement_timeout = 0;
	select pg_advisory_xact_lock(hashtextextended('troupe.migrations', 0));
	do $$ begin
		if to_regnamespace('troupe') is null then
			create schema troupe;
		end if;
		if to_regclass('troupe.migrations') is null then
			create table troupe.migrations (version int primary key, applied timestamptz not null default now());
		end if;
	end $$`

// dropFunctions also drops the triggers that call them, and the types that they take.
const dropFunctions = `
	do $$ declare statement text; begin
		for statement in
			select format('drop function if exists %s cascade', oid::regprocedure) from pg_proc
			where pronamespace = 'troupe'::regnamespace
			union all
			select format('drop type if exists %s cascade', reltype::regtype) from pg_class
			where relnamespace = 'troupe'::regnamespace and relkind = 'c'
		loop
			execute statement;
		end loop;
	end $$`

// fence keeps nodes of two versions from ever writing together. Each connection
// states its version in a setting, and a statement from any other is refused, even
// one that was already waiting for the migration's locks.
const fence = `
	create function troupe.refuse_version() returns trigger language plpgsql as $$ begin
		raise sqlstate 'TRVER' using
			message = 'the database has been migrated to schema ` + schemaVersion + `, and takes no writes from another version of Troupe; upgrade this node',
			hint = 'To write by hand, first run: set troupe.schema = ` + schemaVersion + `';
	end $$;
	do $$ declare name text; begin
		foreach name in array array['sessions', 'forks', 'objects', 'users', 'agents', 'ledger'] loop
			execute format($sql$
				create trigger fence before insert or update or delete on troupe.%I for each statement
				when (current_setting('troupe.schema', true) is distinct from '` + schemaVersion + `')
				execute function troupe.refuse_version()$sql$, name);
		end loop;
	end $$`

// migrate is one transaction, so a kill leaves the database as it was.
func migrate(ctx context.Context, config *pgx.ConnConfig, cfg Config) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, settings); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, beginMigration); err != nil {
			return err
		}
		var version int
		var syncs bool
		const state = `select coalesce(max(version), 0), current_setting('fsync')::bool from troupe.migrations`
		if err := tx.QueryRow(ctx, state).Scan(&version, &syncs); err != nil {
			return err
		}
		if !syncs {
			cfg.Log.Warn().Msg("PostgreSQL runs with fsync off, so a power cut there can lose accepted messages")
		}
		switch last := migrations[len(migrations)-1].version; {
		case version == last:
			return nil
		case version > last:
			return fmt.Errorf("%w: it has version %d and this node knows up to %d; upgrade Troupe", ErrFormat, version, last)
		case version > 0 && cfg.NoMigration:
			return ErrNotMigrated
		}
		return migrateFrom(ctx, tx, version, cfg.Log)
	})
}

func migrateFrom(ctx context.Context, tx pgx.Tx, version int, log zerolog.Logger) error {
	for _, m := range migrations {
		if m.version <= version {
			continue
		}
		if err := runScript(ctx, tx, m.script); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `insert into troupe.migrations (version) values ($1)`, m.version); err != nil {
			return err
		}
	}
	if err := replaceFunctions(ctx, tx); err != nil {
		return err
	}
	for _, m := range migrations {
		if m.version > version && m.convert != nil {
			if err := m.convert(ctx, tx, log); err != nil {
				return fmt.Errorf("%s: %w", m.script, err)
			}
		}
	}
	return nil
}

func replaceFunctions(ctx context.Context, tx pgx.Tx) error {
	names, err := fs.Glob(scripts, "functions/*.sql")
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, dropFunctions); err != nil {
		return err
	}
	for _, name := range names {
		if err := runScript(ctx, tx, name); err != nil {
			return err
		}
	}
	_, err = tx.Exec(ctx, fence)
	return err
}

func runScript(ctx context.Context, tx pgx.Tx, name string) error {
	script, err := scripts.ReadFile(name)
	if err == nil {
		_, err = tx.Exec(ctx, string(script))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
