use std::{fs, sync::Arc};

use echo_settings::{Locations, SettingsFile};
use echo_workspace::{Environment, NoBuffers, PolicyEnforcer, Roots};
use proptest::prelude::*;

use super::*;

const FILES: [&str; 6] = ["a.py", "src/b.rs", "my notes.md", "说明.txt", "@scope/c (1).ts", "d#L2"];

/// Creates the root `app` with `FILES` and a `.env`, and a sibling directory `app-existing_path` that is not shared.
fn create_workspace() -> (tempfile::TempDir, Workspace) {
    let directory = tempfile::Builder::new().prefix("private-").tempdir().unwrap();
    let root = directory.path().join("app");
    for file in FILES.iter().chain(&[".env", "../app-old/a.py"]).map(|name| root.join(name)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }
    let locations = Locations { state: directory.path().join("state"), sublime: directory.path().join("sublime") };
    let environment = Environment::new(
        SettingsFile::new(locations.get_user_settings_path(), |_| Ok(None)),
        locations,
        Box::new(NoBuffers),
    );
    (
        directory,
        PolicyEnforcer::new(Arc::new(environment), Roots::new(Vec::new(), &[root.into()])).load_workspace().unwrap(),
    )
}

/// Generates text from the parser's special tokens, the names of existing files, and arbitrary characters.
fn generate_text() -> impl Strategy<Value = String> {
    let special_tokens = "@ @ @ \" ' ` ( ) . .. / ~ : - _ , #L 20 root-1: root-9: .env app-old 看 。".split(' ');
    let tokens: Vec<_> = special_tokens.chain(FILES).chain([" ", " ", "\n", "\r\n"]).map(String::from).collect();
    let token = prop_oneof![6 => prop::sample::select(tokens), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(token, 0..12).prop_map(|tokens| tokens.concat())
}

#[test]
fn an_absolute_reference_is_redacted_in_any_surrounding_text() {
    let (directory, workspace) = create_workspace();
    let paths = [".", "app", "app/a.py", "app/.env", "app/my notes.md", "app/new.py", "app-old/a.py"];
    proptest!(|(before in generate_text(), path in prop::sample::select(paths.to_vec()), after in generate_text())| {
        let input_text = format!("{before}@{}{after}", directory.path().join(path).display());
        let (output_text, _) = convert_references(&workspace, &input_text);
        prop_assert!(!output_text.contains("private-"), "{output_text}");
    });
}

#[test]
fn a_reference_to_a_missing_file_ends_before_the_next_reference() {
    let (directory, workspace) = create_workspace();
    let missing_path = directory.path().join("app").join("new.py").display().to_string();
    let existing_path = directory.path().join("app").join("a.py").display().to_string();
    assert_eq!(
        convert_references(&workspace, &format!("@{missing_path},@{existing_path}")).0,
        "@root-1:new.py,@root-1:a.py"
    );
    assert_eq!(
        convert_references(&workspace, &format!(r#"@"root-1: @{existing_path}""#)).0,
        r#"@"root-1: @root-1:a.py""#
    );
}

#[test]
fn a_reference_is_converted_independently_of_surrounding_lines() {
    let (_directory, workspace) = create_workspace();
    proptest!(|(before in generate_text(), file in prop::sample::select(&FILES[..]), after in generate_text())| {
        let workspace_path = workspace.get_policy().look_up_path(file).unwrap().workspace_path.unwrap();
        let reference = format_reference(&workspace, &workspace_path);
        let (output_text, _) = convert_references(&workspace, &format!("{before}\n{reference}\n{after}"));
        let (converted_before, _) = convert_references(&workspace, &before);
        let (converted_after, _) = convert_references(&workspace, &after);
        let expected_reference = format_path_as_reference(&format!("root-1:{file}"));
        prop_assert_eq!(output_text, format!("{converted_before}\n{expected_reference}\n{converted_after}"));
    });
}

#[test]
fn fenced_code_is_sent_as_typed() {
    let (_directory, workspace) = create_workspace();
    for line_ending in ["\n", "\r\n"] {
        let code = "```ts\nimport x from '@/usr/money';\n@a.py @~/x\n```\n".replace('\n', line_ending);
        assert_eq!(
            convert_references(&workspace, &format!("@a.py\n{code}@a.py")),
            (format!("@root-1:a.py\n{code}@root-1:a.py"), Vec::new())
        );
    }
    assert_eq!(convert_references(&workspace, "```\n@a.py").0, "```\n@root-1:a.py");
}

#[test]
fn the_absolute_path_of_a_workspace_file_is_converted_and_no_other() {
    let (directory, workspace) = create_workspace();
    let format_path = |path: &str| directory.path().join("app").join(path).display().to_string();
    let traceback = format!("```\nFile \"{0}\", line 3\nat f ({0}:3:1)\n```\nSee {0}.", format_path("a.py"));
    assert_eq!(
        convert_references(&workspace, &traceback).0,
        "```\nFile \"root-1:a.py\", line 3\nat f (root-1:a.py:3:1)\n```\nSee root-1:a.py."
    );
    let other_paths = ["settings", "src", "../app-old/a.py"].map(format_path).join(" ");
    assert_eq!(convert_references(&workspace, &other_paths).0, other_paths);
}

#[test]
fn a_mention_opens_only_files_that_an_agent_may_read() {
    let (_directory, workspace) = create_workspace();
    proptest!(|(line in generate_text(), column in 0..40usize, searches_whole_line: bool)| {
        for location in links::locate_link(&workspace, &line, column, searches_whole_line).locations {
            prop_assert!(FILES.iter().any(|file| location.path.ends_with(PathBuf::from("app").join(file))));
        }
    });
}
