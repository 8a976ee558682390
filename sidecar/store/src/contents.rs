//! The `contents` and `chunks` tables: the bytes of files, compressed and stored once.
//!
//! A content is split at boundaries that depend on its bytes, so two versions of a large file share every chunk that an
//! edit did not touch.

use std::{
    ops::Deref,
    sync::{Arc, OnceLock},
};

use fastcdc::v2020::FastCDC;
use rusqlite::{
    Connection, ToSql, params,
    types::{Assign, FromSql, FromSqlResult, ValueRef},
};
use sha2::{Digest, Sha256};
use zstd::bulk::{Compressor, Decompressor};

use crate::{Result, StoreError};

const MIN_CHUNK_BYTES: usize = 64 << 10;
const AVERAGE_CHUNK_BYTES: usize = 128 << 10;
const MAX_CHUNK_BYTES: usize = 512 << 10;
/// A change waits for the compression, so this is the fastest regular level.
pub(crate) const COMPRESSION_LEVEL: i32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentHash([u8; 32]);

impl ContentHash {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

impl ToSql for ContentHash {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(parameter)
    }
}

impl FromSql for ContentHash {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}

/// The bytes of a file. A clone shares them, and their hash is computed at most once.
#[derive(Clone, Debug, Default)]
pub struct Content(Arc<(Vec<u8>, OnceLock<ContentHash>)>);

impl Content {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self(Arc::new((bytes, OnceLock::new())))
    }

    pub fn get_hash(&self) -> ContentHash {
        let (bytes, hash) = &*self.0;
        *hash.get_or_init(|| ContentHash::from_bytes(bytes))
    }
}

impl Deref for Content {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0.0
    }
}

/// Returns the compressed chunks of the content `hash`, in order.
pub(crate) fn select_chunks(connection: &Connection, hash: ContentHash) -> Result<Vec<Vec<u8>>> {
    let query =
        "SELECT data FROM contents JOIN chunks ON chunks.hash = chunk WHERE contents.hash = ? ORDER BY position";
    Ok(connection.prepare_cached(query)?.query_map([hash], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
}

/// Fails unless the result has the hash `hash`, so that a damaged state file never reaches a project.
pub(crate) fn decompress_chunks(chunks: &[Vec<u8>], hash: ContentHash) -> Result<Content> {
    let mut decompressor = Decompressor::new()?;
    let mut bytes = Vec::new();
    for chunk in chunks {
        bytes.extend(decompressor.decompress(chunk, MAX_CHUNK_BYTES).map_err(|_| StoreError::DamagedContent)?);
    }
    let content = Content::new(bytes);
    if content.get_hash() != hash {
        return Err(StoreError::DamagedContent);
    }
    Ok(content)
}

/// Stores contents within a transaction. That transaction must also add a step that refers to each of them.
pub(crate) struct ContentWriter<'a> {
    connection: &'a Connection,
    compressor: Compressor<'static>,
}

impl<'a> ContentWriter<'a> {
    pub(crate) fn new(connection: &'a Connection) -> Result<Self> {
        Ok(Self { connection, compressor: Compressor::new(COMPRESSION_LEVEL)? })
    }

    pub(crate) fn store_content(&mut self, content: &Content) -> Result<()> {
        let hash = content.get_hash();
        if self.connection.prepare_cached("SELECT 1 FROM contents WHERE hash = ?")?.exists([hash])? {
            return Ok(());
        }
        let chunks = FastCDC::new(content, MIN_CHUNK_BYTES, AVERAGE_CHUNK_BYTES, MAX_CHUNK_BYTES);
        for (chunk, position) in chunks.zip(0_i64..) {
            let bytes = &content[chunk.offset..][..chunk.length];
            let chunk_hash = if bytes.len() == content.len() { hash } else { ContentHash::from_bytes(bytes) };
            self.store_chunk(chunk_hash, bytes)?;
            let mut statement = self.connection.prepare_cached("INSERT INTO contents VALUES (?, ?, ?)")?;
            statement.execute(params![hash, position, chunk_hash])?;
        }
        Ok(())
    }

    fn store_chunk(&mut self, hash: ContentHash, bytes: &[u8]) -> Result<()> {
        if !self.connection.prepare_cached("SELECT 1 FROM chunks WHERE hash = ?")?.exists([hash])? {
            let data = self.compressor.compress(bytes)?;
            self.connection.prepare_cached("INSERT INTO chunks VALUES (?, ?)")?.execute(params![hash, data])?;
        }
        Ok(())
    }
}
