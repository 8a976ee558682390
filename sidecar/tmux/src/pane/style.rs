//! Parses the SGR escape sequences in a captured row. Only the dim attribute is tracked: it distinguishes a placeholder
//! from typed text.

/// The text between two escape sequences.
pub(crate) struct StyledSpan<'a> {
    pub(crate) text: &'a str,
    is_dim: bool,
}

pub(crate) fn parse_spans(row: &str) -> impl Iterator<Item = StyledSpan<'_>> {
    let mut segments = row.split("\x1b[");
    let first_span = segments.next().map(|text| StyledSpan { text, is_dim: false });
    first_span.into_iter().chain(segments.scan(false, |is_dim, segment| {
        let (codes, text) = segment.split_once('m')?;
        *is_dim = is_dim_after(codes, *is_dim);
        Some(StyledSpan { text, is_dim: *is_dim })
    }))
}

/// Whether the first visible character is dim.
pub(crate) fn starts_dim(row: &str) -> bool {
    parse_spans(row).find(|span| !span.text.trim().is_empty()).is_some_and(|span| span.is_dim)
}

fn is_dim_after(codes: &str, mut is_dim: bool) -> bool {
    let mut codes = codes.split(';');
    while let Some(code) = codes.next() {
        match code {
            "2" => is_dim = true,
            "" | "0" | "22" => is_dim = false,
            // Skip the text, background or underline colour that follows, as `2;R;G;B` or `5;INDEX`.
            "38" | "48" | "58" => {
                let component_count = if codes.next() == Some("2") { 3 } else { 1 };
                codes.nth(component_count - 1);
            }
            _ => {}
        }
    }
    is_dim
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::fuzz::{create_config, generate_text};

    /// Generates an SGR code, and the value that it gives to the dim attribute, if any.
    fn generate_code() -> impl Strategy<Value = (String, Option<bool>)> {
        prop_oneof![
            ("2", Just(Some(true))),
            ("0|22", Just(Some(false))),
            ("1|3|4:2|32|39|[345]8;(5;(0|2|22)|2(;(0|2|22)){3})", Just(None)),
        ]
    }

    proptest! {
        #![proptest_config(create_config())]

        #[test]
        fn spans_contain_no_escape_sequences(row in generate_text(&["\x1b[", "m", ";", "2", "38", "5", " ", "›"])) {
            prop_assert!(parse_spans(&row).all(|span| !span.text.contains("\x1b[")));
            prop_assert!(!starts_dim(&row) || row.contains('2'));
        }

        #[test]
        fn text_and_dim_attribute_round_trip(
            sequences in vec((vec(generate_code(), 1..4), "[ m;2]{0,2}\\PC{0,3}"), 0..5),
        ) {
            let mut row = String::new();
            let mut is_dim = false;
            let mut expected = vec![("", false)];
            for (codes, text) in &sequences {
                let numbers: Vec<_> = codes.iter().map(|(number, _)| number.as_str()).collect();
                row += &format!("\x1b[{}m{text}", numbers.join(";"));
                is_dim = codes.iter().rev().find_map(|(_, effect)| *effect).unwrap_or(is_dim);
                expected.push((text, is_dim));
            }
            prop_assert_eq!(Vec::from_iter(parse_spans(&row).map(|span| (span.text, span.is_dim))), expected);
        }
    }
}
