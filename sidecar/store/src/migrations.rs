//! Upgrading a state file from each released format. A released migration never changes.

use rusqlite::{Connection, TransactionBehavior, params};

use crate::{
    Result, StoreError,
    contents::{Content, ContentWriter},
};

type Migration = fn(&Connection) -> Result<()>;

/// The function at index `n` migrates format `n` to `n + 1`.
const MIGRATIONS: &[Migration] = &[create_format_1, migrate_to_format_2, migrate_to_format_3, migrate_to_format_4];

/// Returns the file's format. Fails if it is from a newer build. Writes nothing.
pub(crate) fn check_format(connection: &Connection) -> Result<u32> {
    let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format as usize > MIGRATIONS.len() {
        return Err(StoreError::NewerFormat(format));
    }
    Ok(format)
}

/// Applies all pending migrations in one transaction, so that a failure leaves the file in its old format.
pub(crate) fn migrate_database(connection: &mut Connection, format: u32) -> Result<()> {
    let pending_migrations = &MIGRATIONS[format as usize..];
    if pending_migrations.is_empty() {
        return Ok(());
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for migrate in pending_migrations {
        migrate(&transaction)?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(transaction.commit()?)
}

fn create_format_1(connection: &Connection) -> Result<()> {
    Ok(connection.execute_batch(include_str!("migrations/format-1.sql"))?)
}

fn migrate_to_format_2(connection: &Connection) -> Result<()> {
    connection.execute_batch(include_str!("migrations/format-2.sql"))?;
    connection.execute_batch("CREATE TEMPORARY TABLE hashes (id INTEGER PRIMARY KEY, before BLOB, after BLOB)")?;
    store_journal_contents(connection)?;
    Ok(connection.execute_batch(include_str!("migrations/format-2-journal.sql"))?)
}

fn store_journal_contents(connection: &Connection) -> Result<()> {
    let mut writer = ContentWriter::new(connection)?;
    let mut statement = connection.prepare("SELECT id, before, after FROM journal WHERE json_valid(step)")?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let id: i64 = row.get(0)?;
        let before = Content::new(row.get(1)?);
        let after = Content::new(row.get(2)?);
        writer.store_content(&before)?;
        writer.store_content(&after)?;
        connection.execute("INSERT INTO hashes VALUES (?, ?, ?)", params![id, before.get_hash(), after.get_hash()])?;
    }
    Ok(())
}

fn migrate_to_format_3(connection: &Connection) -> Result<()> {
    Ok(connection.execute_batch(include_str!("migrations/format-3.sql"))?)
}

fn migrate_to_format_4(connection: &Connection) -> Result<()> {
    Ok(connection.execute_batch(include_str!("migrations/format-4.sql"))?)
}
