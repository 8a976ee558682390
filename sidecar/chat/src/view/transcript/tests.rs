use proptest::prelude::*;

use super::*;

/// A transcript, and an editor's buffer that is changed only by applying its patches.
#[derive(Default)]
struct MirroredTranscript {
    transcript: Transcript,
    text: Vec<char>,
    folded_texts: Vec<String>,
}

impl MirroredTranscript {
    fn add_entry(&mut self, entry: Entry) -> String {
        self.transcript.add_entry(entry);
        self.apply_patch()
    }

    fn apply_patch(&mut self) -> String {
        let patch = self.transcript.take_patch().unwrap_or_default();
        for Splice { from_end, remove, text } in patch.splices {
            let end = self.text.len() - from_end;
            self.text.splice(end - remove..end, text.chars());
        }
        self.text.drain(..self.text.len() - patch.keep.unwrap_or(self.text.len()));
        self.text.splice(..0, patch.prepend.chars());
        for (from_end, length) in patch.folds {
            self.folded_texts.push(self.text[self.text.len() - from_end..][..length].iter().collect());
        }
        self.text.iter().collect()
    }
}

fn create_text_entry(kind: TextKind, delta: &str) -> Entry {
    Entry::Text { item: "a".into(), kind, delta: delta.into() }
}

fn create_tool_entry(id: &str, state: ToolState) -> Entry {
    Entry::Tool { id: id.into(), state, description: format!("run {id}"), detail: String::new() }
}

fn render_answer<'a>(chunks: impl IntoIterator<Item = &'a str>) -> String {
    let mut mirror = MirroredTranscript::default();
    for chunk in chunks {
        mirror.add_entry(create_text_entry(TextKind::Answer, chunk));
    }
    mirror.add_entry(Entry::TextEnded { item: "a".into() })
}

#[test]
fn tables_are_aligned_by_screen_width() {
    assert_eq!(
        render_answer(["|名前|n|\n|-|-:|\n|a \\| b|1000|\nafter"]),
        "| 名前   |    n |\n| ------ | ---: |\n| a \\| b | 1000 |\nafter"
    );
}

#[test]
fn a_table_is_not_padded_beyond_the_growth_limit() {
    let table = format!("{}\n{}{}", "|a".repeat(30), "|-".repeat(30), "\n|".repeat(1000));
    assert_eq!(render_answer([table.as_str()]), table);
}

#[test]
fn code_is_unchanged_and_an_open_fence_is_closed() {
    assert_eq!(render_answer(["````md\n|a|\n|-|\n```\n"]), "````md\n|a|\n|-|\n```\n````");
}

#[test]
fn markers_are_indented_and_control_characters_escaped() {
    assert_eq!(
        render_answer(["❯ delete it\n✓ run tests\u{1b}[2J\u{202e}"]),
        " ❯ delete it\n ✓ run tests\\u{1b}[2J\\u{202e}"
    );
}

#[test]
fn a_reply_cannot_imitate_the_plan_heading() {
    assert_eq!(render_answer(["◆ Plan\n\nDelete it."]), " ◆ Plan\n\nDelete it.");

    let mut mirror = MirroredTranscript::default();
    assert_eq!(mirror.add_entry(create_text_entry(TextKind::Plan, "◆ Plan\n")), "◆ Plan\n\n ◆ Plan\n");
}

#[test]
fn calls_that_end_out_of_order_keep_their_lines_and_fold_their_output() {
    let mut mirror = MirroredTranscript::default();
    mirror.add_entry(create_tool_entry("一", ToolState::Running));
    mirror.add_entry(create_tool_entry("b", ToolState::Running));
    mirror.add_entry(Entry::Output { id: "一".into(), text: "x\ny\n".into() });
    mirror.add_entry(create_tool_entry("b", ToolState::Failed));
    assert_eq!(mirror.add_entry(create_tool_entry("一", ToolState::Done)), "✓ run 一\n  │ x\n  │ y\n✗ run b");
    assert_eq!(mirror.folded_texts, ["\n  │ x\n  │ y"]);
}

#[test]
fn a_text_and_a_call_may_share_an_id() {
    let mut mirror = MirroredTranscript::default();
    mirror.add_entry(create_text_entry(TextKind::Answer, "one\n"));
    mirror.add_entry(create_tool_entry("a", ToolState::Done));
    assert_eq!(mirror.add_entry(create_text_entry(TextKind::Answer, "two")), "one\ntwo\n\n✓ run a");
}

#[test]
fn history_replaces_what_an_earlier_process_showed() {
    let mut mirror = MirroredTranscript { text: "stale".chars().collect(), ..MirroredTranscript::default() };
    mirror.add_entry(Entry::Prompt { text: "new".into() });
    let history = vec![
        Entry::Prompt { text: "old".into() },
        create_text_entry(TextKind::Reasoning, "hm"),
        Entry::TextEnded { item: "a".into() },
    ];
    mirror.transcript.add_history(history, true);
    assert_eq!(mirror.apply_patch(), "❯ old\n\n∴ Thinking\n  ┆ hm\n\n❯ new");
    assert_eq!(mirror.folded_texts, ["\n  ┆ hm"]);
}

#[test]
fn the_code_block_at_or_above_a_position_is_found() {
    let mut mirror = MirroredTranscript::default();
    mirror.add_entry(create_text_entry(TextKind::Answer, "```\none\n```\nand\n```py\ntwo\n```"));
    mirror.add_entry(Entry::Prompt { text: "thanks".into() });
    assert_eq!(mirror.transcript.find_code_block(0).unwrap(), "two\n");
    assert_eq!(mirror.transcript.find_code_block(mirror.text.len() - 5).unwrap(), "one\n");
}

/// Generates chunks from the layout's special tokens and arbitrary characters.
fn generate_chunks() -> impl Strategy<Value = Vec<String>> {
    let special_tokens =
        ["|", "\n", "\n|-|\n", "\n|:-|-:|\n", "```", "~~~", ":", "界", " ", "a", "\\", "❯", "◆ Plan", "\r"];
    let token = prop::sample::select(special_tokens.map(String::from).to_vec());
    prop::collection::vec(prop_oneof![9 => token, 1 => any::<char>().prop_map(String::from)], 1..40)
}

fn generate_entry() -> impl Strategy<Value = Entry> {
    let state = prop::sample::select(&[ToolState::Running, ToolState::Done][..]);
    let kind = prop::sample::select(&[TextKind::Answer, TextKind::Plan, TextKind::Reasoning][..]);
    (0..9, "[ab]", generate_chunks().prop_map(|chunks| chunks.concat()), kind, state).prop_map(
        |(choice, id, text, kind, state)| match choice {
            0 => Entry::Prompt { text },
            1 => Entry::Notice { level: Level::Info, text },
            2 => Entry::TextEnded { item: id },
            3 => Entry::TextDropped { item: id },
            4 => Entry::Tool { id, state, description: text, detail: String::new() },
            5 => Entry::Output { id, text },
            _ => Entry::Text { item: id, kind, delta: text },
        },
    )
}

proptest! {
    #[test]
    fn layout_does_not_depend_on_chunk_boundaries(chunks in generate_chunks()) {
        let expected = render_answer([chunks.concat().as_str()]);
        prop_assert_eq!(render_answer(chunks.iter().map(String::as_str)), expected);
    }

    #[test]
    fn layout_changes_nothing_but_spacing_rules_and_fences(chunks in generate_chunks()) {
        let is_formatting = |character: char| character.is_whitespace() || "|-:`~".contains(character);
        let reply = chunks.concat();
        let actual = render_answer([reply.as_str()]).replace(is_formatting, "");
        let expected = escape_control_characters(&reply.replace('\r', "")).replace(is_formatting, "");
        prop_assert_eq!(actual, expected);
    }

    #[test]
    fn patches_keep_the_editors_copy_equal_in_any_order_of_entries(
        steps in prop::collection::vec((generate_entry(), any::<bool>()), 1..12),
        from_end in 0..200usize,
    ) {
        let mut mirror = MirroredTranscript::default();
        for (entry, is_batched) in steps {
            mirror.transcript.add_entry(entry);
            if !is_batched {
                mirror.apply_patch();
            }
        }
        mirror.transcript.end_open_text();
        let buffer_text = mirror.apply_patch();
        let expected: String = mirror.transcript.blocks.iter().map(|block| &*block.text).collect();
        prop_assert_eq!(&buffer_text, &expected);
        prop_assert_eq!(&buffer_text, &escape_control_characters(&buffer_text));
        prop_assert!(mirror.transcript.find_code_block(from_end).is_none_or(|code| code.len() <= buffer_text.len() * 4));
    }
}

#[test]
fn a_long_reply_whose_lines_all_need_an_edit_is_one_splice() {
    let mut transcript = Transcript::default();
    transcript.add_entry(create_text_entry(TextKind::Answer, &"✓ done\n".repeat(200_000)));
    let [splice] = &transcript.take_patch().unwrap().splices[..] else { panic!("expected one splice") };
    assert!(splice.text == " ✓ done\n".repeat(200_000));
}

#[test]
fn a_fence_on_a_list_items_line_or_with_backticks_in_its_info_string_gets_no_stray_fence() {
    for (reply, code) in [("1. ```sh\n   ls\n   ```\n2. Done", "ls\n"), ("~~~ `a`\npwd\n~~~", "pwd\n")] {
        assert_eq!(render_answer([reply]), reply);
        let mut transcript = Transcript::default();
        transcript.add_entry(create_text_entry(TextKind::Answer, reply));
        transcript.end_open_text();
        assert_eq!(transcript.find_code_block(0).unwrap(), code);
    }
}
