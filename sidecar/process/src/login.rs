//! The environment of the user's login shell, which an editor that is started from the desktop rarely inherits.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    path::PathBuf,
    sync::{Mutex, OnceLock, PoisonError},
};

pub type Variables = BTreeMap<OsString, OsString>;

/// These describe the shell that printed them, and not the user's environment.
const SHELL_STATE_VARIABLES: [&str; 6] = ["_", "ECHO_PROCESS_TREE", "OLDPWD", "PS1", "PWD", "SHLVL"];

pub fn get_user_shell() -> OsString {
    let (variable, default_shell) = if cfg!(windows) { ("COMSPEC", "cmd.exe") } else { ("SHELL", "/bin/sh") };
    env::var_os(variable).filter(|shell| !shell.is_empty()).unwrap_or_else(|| default_shell.into())
}

/// Returns this process's variables and those that only the login shell has, without `excluded_variable`. The first
/// call starts that shell.
pub fn read_user_variables(excluded_variable: Option<&str>) -> Variables {
    static LOGIN_VARIABLES: OnceLock<Variables> = OnceLock::new();
    let mut variables = LOGIN_VARIABLES.get_or_init(|| read_login_variables(excluded_variable)).clone();
    let search_path = merge_search_paths(&variables);
    variables.extend(env::vars_os());
    // Windows ignores the case of a name, and usually spells this one `Path`.
    variables.retain(|name, _| !(cfg!(windows) && name.eq_ignore_ascii_case("PATH")));
    variables.insert("PATH".into(), search_path);
    if let Some(excluded_name) = excluded_variable {
        variables.retain(|name, _| !name.eq_ignore_ascii_case(excluded_name));
    }
    variables
}

/// The directories that only this process has, such as an activated virtual environment, come first.
fn merge_search_paths(login_variables: &Variables) -> OsString {
    let login_path = login_variables.get(&OsString::from("PATH")).cloned().unwrap_or_default();
    let login_directories: Vec<_> = env::split_paths(&login_path).collect();
    let mut directories: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    directories.retain(|directory| !login_directories.contains(directory));
    directories.extend(login_directories);
    join_search_path(&directories)
}

/// Drops relative entries, through which a project could supply its own programs.
pub(crate) fn join_search_path(directories: &[PathBuf]) -> OsString {
    env::join_paths(directories.iter().filter(|directory| directory.is_absolute())).unwrap_or_default()
}

fn read_login_variables(excluded_variable: Option<&str>) -> Variables {
    // Version managers are set up in `.bashrc` and `.zshrc`, which only an interactive shell reads. Such a shell prints
    // nothing if it starts tmux, and csh refuses `-l` beside other flags.
    let flag_sets: [&[&str]; 3] = [&["-i", "-l"], &["-l"], &[]];
    let mut variables =
        flag_sets.iter().find_map(|flags| read_shell_variables(flags, excluded_variable)).unwrap_or_default();
    variables.retain(|name, _| {
        let name = name.to_string_lossy();
        !SHELL_STATE_VARIABLES.contains(&&*name) && !name.starts_with("BASH_FUNC_")
    });
    variables
}

/// Every value that a command could see in the environment variable `name`: this process's, and the one that the
/// shell's start-up files export, such as `.zshenv` or `BASH_ENV`. The shell is asked once for each name.
pub fn read_secret_values(name: &str) -> Vec<String> {
    static SHELL_VALUES: Mutex<BTreeMap<String, Option<String>>> = Mutex::new(BTreeMap::new());
    let mut shell_values = SHELL_VALUES.lock().unwrap_or_else(PoisonError::into_inner);
    let shell_value = shell_values
        .entry(name.to_owned())
        .or_insert_with(|| read_shell_variables(&[], Some(name))?.remove(&OsString::from(name))?.into_string().ok());
    env::var(name).into_iter().chain(shell_value.clone()).collect()
}

#[cfg(not(unix))]
fn read_shell_variables(_flags: &[&str], _excluded_variable: Option<&str>) -> Option<Variables> {
    None
}

#[cfg(unix)]
use unix::read_shell_variables;

#[cfg(unix)]
mod unix {
    use std::{
        env,
        ffi::OsStr,
        io::{BufRead, BufReader, Read, Write},
        os::unix::ffi::OsStrExt,
        path::Path,
        process::Stdio,
        sync::mpsc,
        thread,
        time::Duration,
    };

    use super::{Variables, get_user_shell};
    use crate::{ProcessTree, create_command};

    const SHELL_TIMEOUT: Duration = Duration::from_secs(5);
    /// Every shell parses this, also fish, nu and csh. The markers separate it from what the start-up files print.
    const PRINT_SCRIPT: &str = r#"/bin/sh -c 'printf "\000BEGIN\000"; /usr/bin/env -0; printf "END\000"'"#;
    /// A terminal on Linux reads `.bashrc`, but a login shell does so only if its profile says so.
    const BASHRC_SCRIPT: &str = "grep -qs bashrc ~/.bash_profile ~/.bash_login ~/.profile || . ~/.bashrc; ";

    /// Returns the environment of the user's shell when it is started with `flags`, or `None` if it exits without
    /// printing that. After a timeout the result is empty, because another attempt would hang too.
    pub(super) fn read_shell_variables(flags: &[&str], excluded_variable: Option<&str>) -> Option<Variables> {
        let shell = get_user_shell();
        let mut command = create_command(&shell);
        let mut script = PRINT_SCRIPT.to_owned();
        if Path::new(&shell).ends_with("bash") && flags.contains(&"-i") {
            script.insert_str(0, BASHRC_SCRIPT);
            // An `exec fish` in `.bashrc` would replace the shell before it runs the script.
            command.env("BASH_FUNC_exec%%", "() { :; }");
        }
        if let Some(name) = excluded_variable {
            command.env_remove(name);
        }
        command.args(flags).args(["-c", &script]).current_dir(env::home_dir().filter(|home| home.is_dir())?);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = ProcessTree::spawn_command(command).ok()?;
        // If another shell replaces this one, it reads the script from its input.
        writeln!(process.take_stdin()?, "{PRINT_SCRIPT}").ok();
        let output = process.take_stdout()?;
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(parse_variables(output)));
        receiver.recv_timeout(SHELL_TIMEOUT).unwrap_or_else(|_| Some(Variables::new()))
    }

    /// Stops at the end marker, because an agent that the start-up files started may keep the pipe open.
    fn parse_variables(output: impl Read) -> Option<Variables> {
        let entries = BufReader::new(output).split(0).map_while(Result::ok);
        let mut variables = Variables::new();
        for entry in entries.skip_while(|entry| entry != b"BEGIN") {
            if entry == b"END" {
                return Some(variables);
            }
            if let Some(offset) = entry.iter().position(|byte| *byte == b'=') {
                let name = OsStr::from_bytes(&entry[..offset]);
                variables.insert(name.into(), OsStr::from_bytes(&entry[offset + 1..]).into());
            }
        }
        None
    }
}
