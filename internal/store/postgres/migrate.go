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

// migrations run in the order of their names, and the schema's version is how
// many have run. A released one never changes.
//
//go:embed migrations/*.sql
var migrations embed.FS

// ErrFormat is for a database that a newer version has migrated.
var ErrFormat = errors.New("the database has a newer schema")

// beginMigration makes nodes that start together take turns. A node that stalls
// in its turn is cut off.
const beginMigration = `
	set local idle_in_transaction_session_timeout = '10s';
	select pg_advisory_xact_lock(hashtextextended('troupe.migrations', 0));
	do $$ begin
		if to_regnamespace('troupe') is null then
			create schema troupe;
		end if;
		if to_regclass('troupe.migrations') is null then
			create table troupe.migrations (version int primary key, applied timestamptz not null default now());
		end if;
	end $$`

func migrate(ctx context.Context, config *pgx.ConnConfig, log zerolog.Logger) error {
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
			log.Warn().Msg("PostgreSQL runs with fsync off, so a power cut there can lose accepted messages")
		}
		return migrateFrom(ctx, tx, version)
	})
}

func migrateFrom(ctx context.Context, tx pgx.Tx, version int) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	if version > len(names) {
		return fmt.Errorf("%w: it has version %d and this node knows up to %d; upgrade Troupe", ErrFormat, version, len(names))
	}
	for i, name := range names[version:] {
		script, err := migrations.ReadFile(name)
		if err == nil {
			_, err = tx.Exec(ctx, string(script))
		}
		if err == nil {
			_, err = tx.Exec(ctx, `insert into troupe.migrations (version) values ($1)`, version+i+1)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
