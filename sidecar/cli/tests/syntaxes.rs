//! The package's syntax files, run by syntect in place of Sublime.
#![allow(clippy::unwrap_used)]

use syntect::{
    easy::ScopeRegionIterator,
    parsing::{ParseState, ScopeStack, SyntaxSet},
};

/// Checks that each piece of `text` has a scope, or with `!` that it has not.
fn assert_scopes(syntax: &str, text: &str, expected: &[(&str, &str)]) {
    let mut syntaxes = SyntaxSet::load_defaults_newlines().into_builder();
    syntaxes.add_from_folder(concat!(env!("CARGO_MANIFEST_DIR"), "/../../resources"), true).unwrap();
    let syntaxes = syntaxes.build();
    let mut parser = ParseState::new(syntaxes.find_syntax_by_name(syntax).unwrap());
    let mut stack = ScopeStack::new();
    let mut scopes_at = Vec::new();
    for line in text.split_inclusive('\n') {
        let operations = parser.parse_line(line, &syntaxes).unwrap();
        for (piece, operation) in ScopeRegionIterator::new(&operations, line) {
            stack.apply(operation).unwrap();
            scopes_at.extend(std::iter::repeat_n(stack.to_string(), piece.len()));
        }
    }
    for (piece, scope) in expected {
        let scopes = &scopes_at[text.find(piece).unwrap()];
        assert_eq!(scopes.contains(scope.trim_start_matches('!')), !scope.starts_with('!'), "{piece:?} has {scopes}");
    }
}

#[test]
fn the_transcript_is_highlighted() {
    let expected = [
        ("the check fails", "prompt.echo"),
        ("Thinking", "comment"),
        ("✗", "markup.deleted"),
        ("def add", "source.python"),
        ("See", "!markup.raw"),
        ("calc.py:2", "markup.underline.link"),
    ];
    assert_scopes("Echo Chat", include_str!("../../../tests/snapshots/bug_fix.txt"), &expected);
    let nested = "❯ ```\n  pasted\n\n````text\n```\ninside\n````\n**after**\n";
    assert_scopes(
        "Echo Chat",
        nested,
        &[("pasted", "!markup.raw"), ("inside", "markup.raw"), ("after", "markup.bold")],
    );
}

#[test]
fn a_dialog_is_a_coloured_diff() {
    let expected = [("-    return", "markup.deleted"), ("+    return", "markup.inserted"), ("line 18", "!markup")];
    assert_scopes("Echo Diff", include_str!("../../../tests/snapshots/edit_dialog.txt"), &expected);
}

#[test]
fn references_stand_out_in_the_prompt() {
    assert_scopes("Echo Prompt", "fix @\"a b.py\"#L2 now\n", &[("b.py", "link"), ("now", "!link")]);
}
