//! Finds credentials in text by their format, and replaces them with placeholders. Nothing is guessed from entropy.

mod limits;
mod placeholder;
mod private_keys;
mod redactor;
mod tokens;

pub use limits::MAX_SECRET_BYTES;
pub use placeholder::{PlaceholderError, find_placeholders, refuse_placeholders};
pub use private_keys::has_possible_key_line;
pub use redactor::{Redactor, Secrets};
pub use tokens::is_token_byte;
