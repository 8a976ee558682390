//! Limits that the scanners and the redactor share.

/// The size limit of one secret. It exceeds the largest PGP or RSA key.
pub const MAX_SECRET_BYTES: usize = 16 * 1024;
