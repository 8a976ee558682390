//! Generates `plugin_files.rs`, which embeds the plugin's files in the executable.

use std::{env, error::Error, fmt::Write, fs, path::Path};

const ROOT_FILES: &[&str] = &[
    ".python-version",
    "Default.sublime-settings",
    "LICENSE",
    "Main.sublime-menu",
    "README.md",
    "THIRD_PARTY_NOTICES.md",
    "echo.py",
    "messages.json",
];
const PLUGIN_DIRECTORIES: &[&str] = &["messages", "plugin", "resources"];

fn main() -> Result<(), Box<dyn Error>> {
    let repository = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let mut relative_paths: Vec<String> = ROOT_FILES.iter().copied().map(String::from).collect();
    for directory in PLUGIN_DIRECTORIES {
        println!("cargo::rerun-if-changed={}", repository.join(directory).display());
        for entry in fs::read_dir(repository.join(directory))? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name.ends_with(".py") || name.ends_with(".txt") || name.contains(".sublime-") {
                relative_paths.push(format!("{directory}/{name}"));
            }
        }
    }
    relative_paths.sort();
    let mut source = String::from("&[");
    for name in relative_paths {
        write!(source, "({name:?}, include_bytes!({:?})),", repository.join(&name))?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("plugin_files.rs"), source + "]")?)
}
