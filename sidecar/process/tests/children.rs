//! Tests starting and killing processes, on every platform. The test executable also acts as the child processes.
#![allow(clippy::unwrap_used)]

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Read},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use echo_process::{ProcessTree, Program};

const TIMEOUT: Duration = Duration::from_secs(60);
const ROLE_VARIABLE: &str = "ECHO_TEST_ROLE";

fn create_child_command(role: &str) -> Command {
    let mut command = echo_process::create_command(env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "--nocapture", "run_child_role"]).env(ROLE_VARIABLE, role);
    command
}

#[test]
#[ignore = "the other tests run it"]
fn run_child_role() {
    match env::var(ROLE_VARIABLE).unwrap_or_default().as_str() {
        "sleeper" => {
            println!("asleep");
            thread::sleep(10 * TIMEOUT);
        }
        "waiting-parent" => {
            create_child_command("sleeper").status().unwrap();
        }
        "exiting-parent" => {
            #[expect(clippy::zombie_processes, reason = "the sleeper must outlive its parent")]
            create_child_command("sleeper").spawn().unwrap();
        }
        "tree-owner" => {
            ProcessTree::spawn_command(create_child_command("waiting-parent"))
                .unwrap()
                .wait_with_timeout(10 * TIMEOUT)
                .ok();
        }
        _ => {}
    }
}

/// Waits until the sleeper has started. The returned function waits until every process has closed `output`, and
/// returns `false` on a timeout.
fn watch_output(output: impl Read + Send + 'static) -> impl FnOnce() -> bool {
    let mut lines = BufReader::new(output).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("asleep")));
    let (close_sender, close_receiver) = std::sync::mpsc::channel();
    thread::spawn(move || close_sender.send(lines.map_while(Result::ok).count()));
    move || close_receiver.recv_timeout(TIMEOUT).is_ok()
}

fn spawn_tree(mut command: Command) -> ProcessTree {
    command.stdout(Stdio::piped());
    ProcessTree::spawn_command(command).unwrap()
}

#[test]
fn dropping_a_tree_ends_its_grandchildren() {
    let mut tree = spawn_tree(create_child_command("waiting-parent"));
    let wait_for_all_exits = watch_output(tree.take_stdout().unwrap());
    assert_eq!(tree.wait_with_timeout(Duration::ZERO).unwrap(), None);
    drop(tree);
    assert!(wait_for_all_exits());
}

#[test]
fn a_background_process_does_not_delay_the_exit_and_is_killed() {
    let mut tree = spawn_tree(create_child_command("exiting-parent"));
    let wait_for_all_exits = watch_output(tree.take_stdout().unwrap());
    assert!(tree.wait_with_timeout(TIMEOUT).unwrap().unwrap().success());
    drop(tree);
    assert!(wait_for_all_exits());
}

#[cfg(unix)]
#[test]
fn a_killed_script_does_not_start_its_next_command() {
    for _ in 0..20 {
        let mut tree = spawn_tree(create_shell_command("sh -c 'echo asleep; exec sleep 600'; echo went on"));
        let mut output = BufReader::new(tree.take_stdout().unwrap());
        output.skip_until(b'\n').unwrap();
        drop(tree);
        assert_eq!(io::read_to_string(output).unwrap(), "");
    }
}

#[cfg(windows)]
#[test]
fn a_tree_ends_when_its_owner_is_killed() {
    let mut owner = create_child_command("tree-owner").stdout(Stdio::piped()).spawn().unwrap();
    let wait_for_all_exits = watch_output(owner.stdout.take().unwrap());
    owner.kill().and_then(|()| owner.wait()).unwrap();
    assert!(wait_for_all_exits());
}

fn read_output(command: Command) -> String {
    io::read_to_string(spawn_tree(command).take_stdout().unwrap()).unwrap().trim_end().to_owned()
}

#[test]
fn a_launcher_from_npm_is_found_without_its_extension() {
    let directory = tempfile::Builder::new().prefix("npm (x86) ").tempdir().unwrap();
    // npm writes both a shell script and a `.cmd` file. Windows cannot run the shell script.
    let source_path = directory.path().join("draft");
    let script_path = directory.path().join("agent");
    fs::write(&source_path, "#!/bin/sh\necho \"[$1]\"\n").unwrap();
    fs::write(directory.path().join("agent.cmd"), "@echo [%~1]\r\n").unwrap();
    if cfg!(unix) {
        // Copy in a separate process. If this one opened the script for writing, another test's child could inherit
        // the descriptor, and running the script would fail with ETXTBSY.
        assert!(echo_process::create_command("install").args([&source_path, &script_path]).status().unwrap().success());
    } else {
        fs::rename(source_path, &script_path).unwrap();
    }
    let mut command = Program::find_executable("agent", &script_path, None).unwrap().create_command();
    command.arg("two words");
    assert_eq!(read_output(command), "[two words]");
}

#[test]
fn the_shell_gets_a_script_as_it_was_typed() {
    let output = read_output(create_shell_command(r#"echo "a  & b"&&echo c"#));
    assert_eq!(output, if cfg!(windows) { "\"a  & b\"\r\nc" } else { "a  & b\nc" });
}

fn create_shell_command(script: &str) -> std::process::Command {
    echo_process::Invocation::from_script(script, std::env::temp_dir(), None).to_command()
}
