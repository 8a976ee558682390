//! A search with a warm index always returns the same results as one with an empty index.

use std::{fs, path::Path, time::Duration};

use serde_json::{Value, json};

use crate::fixture::*;
use echo_workspace::*;

/// All have the same length in bytes, so that replacing one with another keeps a file's size.
const WORDS: [&str; 8] = ["alpha", "ALPHA", "bravo", "delta", "gamma", "kappa", "\u{212a}ap", "界ab"];
const FILE_COUNT: usize = 120;

fn get_file_path(number: usize) -> String {
    format!("d{}/s{}/f{number}.txt", number % 4, number % 3)
}

fn list_queries() -> Vec<Value> {
    let literals = WORDS.map(|word| json!({"query": word}));
    let others = [
        json!({"query": "KAP", "ignoreCase": true}),
        json!({"query": "al"}),
        json!({"query": "^(bravo|del)t?a?$", "regex": true}),
        json!({"query": "(?i)alp[h]a|(zzz)?gam+a", "regex": true}),
        json!({"query": "gamma", "path": "d1", "includeIgnored": true}),
    ];
    literals.into_iter().chain(others).collect()
}

fn build_all_filters(project: &Project) {
    // A file gets a trigram filter only once its timestamps are old enough to be trusted.
    let modified_times =
        project.snapshot_tree().into_keys().map(|path| fs::metadata(path).unwrap().modified().unwrap());
    let newest = modified_times.max().unwrap();
    wait_until(|| newest.elapsed().is_ok_and(|age| age > Duration::from_millis(100)));
    wait_until(|| {
        project.search_files(json!({"query": "nothing has this"}));
        project.environment.get_index().get_filter_progress() == (FILE_COUNT, false)
    });
}

fn rewrite_keeping_mtime(path: &Path, text: &str) -> std::io::Result<()> {
    let modified = fs::metadata(path)?.modified()?;
    fs::write(path, text)?;
    fs::File::options().write(true).open(path)?.set_modified(modified)
}

#[test]
fn changes_from_outside_are_seen_at_once() {
    for seed in 0..4 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let project = Project::new();
        for number in 0..FILE_COUNT {
            project.write_file(&get_file_path(number), WORDS[number % WORDS.len()]);
        }
        project.write_file(".ignore", "");
        fs::remove_file(project.root.join(get_file_path(0))).unwrap();
        build_all_filters(&project);
        for step in 0..60 {
            let path = project.root.join(get_file_path(rng.usize(..FILE_COUNT)));
            let other = get_file_path(rng.usize(..FILE_COUNT + 20));
            let word = WORDS[rng.usize(..WORDS.len())];
            let directory = |number| project.root.join(format!("d{number}"));
            // A change whose file has gone is simply skipped.
            let _ = match rng.u8(..9) {
                0 => fs::write(&path, format!("{word}\nmore\n{word}\n")),
                1 | 2 => rewrite_keeping_mtime(&path, word),
                3 => fs::write(project.root.join(other), word),
                4 => fs::remove_file(&path),
                5 => fs::rename(&path, project.root.join(other)),
                6 => [(0, 9), (1, 0), (9, 1)]
                    .into_iter()
                    .try_for_each(|(from, to)| fs::rename(directory(from), directory(to))),
                7 if rng.bool() => {
                    rewrite_keeping_mtime(&project.root.join(".ignore"), &format!("s{}/\n", rng.u8(..4)))
                }
                7 => fs::write(directory(rng.u8(..4)).join(".gitignore"), format!("*{}.txt\n", rng.u8(..10))),
                _ => {
                    *project.unsaved.lock_buffers() = vec![(path, word.into())];
                    Ok(())
                }
            };
            let calls =
                list_queries().into_iter().map(|query| ("search", query)).chain([("list", json!({"recursive": true}))]);
            for (tool, arguments) in calls {
                let call = parse_call(tool, &arguments).unwrap();
                let [warm_result, cold_result] = [&project.enforcer, &project.create_cold_enforcer()]
                    .map(|enforcer| ToolRunner::new(enforcer, None, &project.user).run_call(&call).unwrap().text);
                assert_eq!(warm_result, cold_result, "seed {seed}, step {step}, {arguments}");
            }
        }
    }
}

#[test]
fn a_file_with_the_same_size_and_mtime_is_read_again() {
    let project = Project::new();
    for number in 0..FILE_COUNT {
        project.write_file(&get_file_path(number), "alpha");
    }
    project.write_file(".env", "alpha");
    assert_eq!(
        project.environment.get_index().get_filter_progress(),
        (0, false),
        "nothing is built before the first search"
    );
    build_all_filters(&project);
    rewrite_keeping_mtime(&project.root.join(get_file_path(7)), "bravo").unwrap();
    assert_eq!(project.search_files(json!({"query": "bravo"})), [format!("{}:1", get_file_path(7))]);
}

#[test]
fn an_idle_index_is_released() {
    let project = Project::with_index(Index::with_idle_timeout(Duration::from_millis(500)));
    for number in 0..FILE_COUNT {
        project.write_file(&get_file_path(number), "alpha");
    }
    build_all_filters(&project);
    wait_until(|| project.environment.get_index().get_filter_progress() == (0, false));
    assert_eq!(project.search_files(json!({"query": "alpha"})).len(), 100);
}
