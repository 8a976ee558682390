//! Images for a model.

use std::io::Cursor;

use base64::Engine;
use echo_tool_api::Image;
use image::{ImageFormat, ImageReader};
use memchr::memmem;

use crate::error::{Result, bail};

const MAX_IMAGE_BYTES: usize = 5 << 20;
const JPEG_START_OF_SCAN: &[u8] = b"\xff\xda";
const JPEG_END_OF_IMAGE: &[u8] = b"\xff\xd9";

/// Checks that `bytes` are a complete image of a format and size that models accept. A damaged one would stay in
/// the conversation and fail every later request.
pub fn encode_image(bytes: &[u8]) -> Result<Image> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    let Ok(format @ (Png | Jpeg | Gif | WebP)) = image::guess_format(bytes) else {
        bail!("It is neither text nor a PNG, JPEG, GIF or WebP image.");
    };
    if bytes.len() > MAX_IMAGE_BYTES {
        bail!("The image has {} bytes, over the limit of {} MiB.", bytes.len(), MAX_IMAGE_BYTES >> 20);
    }
    // The JPEG decoder fills in missing data instead of failing.
    if format == Jpeg && is_truncated_jpeg(bytes) {
        bail!("The image is damaged: its data ends early.");
    }
    match ImageReader::with_format(Cursor::new(bytes), format).decode() {
        Ok(_) => {}
        Err(image::ImageError::Limits(_)) => bail!("The image has too many pixels. Scale it down."),
        Err(error) => bail!("The image is damaged: {error}."),
    }
    let base64 = base64::engine::general_purpose::STANDARD.encode(bytes);
    Ok(Image { media_type: format.to_mime_type().into(), base64 })
}

/// Checks the last scan, as a thumbnail has an end marker too. A motion photo ends in an MP4 video instead.
fn is_truncated_jpeg(bytes: &[u8]) -> bool {
    let Some(last_scan) = memmem::rfind(bytes, JPEG_START_OF_SCAN) else { return true };
    let has_end_marker = memmem::find(&bytes[last_scan..], JPEG_END_OF_IMAGE).is_some();
    !has_end_marker && memmem::find(bytes, b"ftyp").is_none()
}
