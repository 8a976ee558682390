//! Reading records from a JSON column.

use rusqlite::{OptionalExtension, Params};
use serde::de::DeserializeOwned;

use crate::{Result, Store};

/// Fails if the record of row `id` is damaged.
pub(super) fn select_record<Record: DeserializeOwned>(store: &Store, table: &str, id: &str) -> Result<Option<Record>> {
    let query = format!("SELECT state FROM {table} WHERE id = ?");
    let connection = store.lock_connection()?;
    let json: Option<String> = connection.prepare_cached(&query)?.query_row([id], |row| row.get(0)).optional()?;
    Ok(json.as_deref().map(serde_json::from_str).transpose()?)
}

/// Returns the `rowid` and the record of each row that `clauses` select. Damaged records are left out.
pub(super) fn select_records<Record: DeserializeOwned>(
    store: &Store,
    table: &str,
    clauses: &str,
    parameters: impl Params,
) -> Result<Vec<(i64, Record)>> {
    let connection = store.lock_connection()?;
    let mut statement = connection.prepare_cached(&format!("SELECT rowid, id, state FROM {table} {clauses}"))?;
    let mut rows = statement.query(parameters)?;
    let mut records = Vec::new();
    while let Some(row) = rows.next()? {
        if let Some(record) = parse_or_warn(table, &row.get::<_, String>(1)?, &row.get::<_, String>(2)?) {
            records.push((row.get(0)?, record));
        }
    }
    Ok(records)
}

/// For lists, in which one damaged record must not hide the others.
pub(super) fn parse_or_warn<Record: DeserializeOwned>(table: &str, id: &str, json: &str) -> Option<Record> {
    match serde_json::from_str(json) {
        Ok(record) => Some(record),
        Err(error) => {
            tracing::warn!(table, id, %error, "skipping a damaged record");
            None
        }
    }
}
