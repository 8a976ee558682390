//! The arguments that the `git` tool accepts. Options are allowed by name, because git has many that write a file,
//! read any file or run a program.

use crate::{
    error::{Result, bail},
    text::format::truncate_end,
};

const MAX_ARGUMENTS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subcommand {
    Status,
    Diff,
    Log,
    Show,
    Blame,
}

/// The options of one subcommand, separated by spaces. A name that ends in `=` takes a value, which may be the next
/// argument. Any long option may have `=VALUE`.
struct OptionNames {
    /// These choose commits and files.
    selection: &'static str,
    /// These choose what is printed about them.
    display: &'static str,
}

const STATUS_OPTIONS: OptionNames = OptionNames {
    selection: "-u --untracked-files --ignored --renames --no-renames",
    display: "-s --short -b --branch -sb --porcelain --long --show-stash --ahead-behind --no-ahead-behind --no-color",
};
const HISTORY_OPTIONS: OptionNames = OptionNames {
    selection: "--cached --staged --merge-base -R -M --find-renames --no-renames --diff-filter= -S= -G= --pickaxe-regex \
        -n= --max-count= --skip= --since= --after= --until= --before= --author= --committer= --grep= --all-match \
        --invert-grep -i --regexp-ignore-case -E --extended-regexp -F --fixed-strings --all --branches --tags --remotes \
        --merges --no-merges --first-parent --follow --reverse --topo-order --date-order --ancestry-path --left-right \
        --cherry-pick --full-history --simplify-by-decoration -m -c --cc",
    display: "-p -u --patch -s --no-patch -U --unified --stat --numstat --shortstat --dirstat --compact-summary \
        --summary --name-only --name-status --raw --check -w --ignore-all-space -b --ignore-space-change \
        --ignore-space-at-eol --ignore-cr-at-eol --ignore-blank-lines -W --function-context --word-diff --minimal \
        --patience --histogram --no-prefix --full-index --oneline --pretty --format --abbrev --abbrev-commit \
        --no-abbrev --date= --relative-date --decorate --no-decorate --graph --parents --no-color --no-ext-diff \
        --no-textconv --color --exit-code -q --quiet",
};
const BLAME_OPTIONS: OptionNames = OptionNames {
    selection: "-L= -w -M --first-parent --since=",
    display: "-l -s -e -n -t --show-email --show-number --date= --abbrev -p --porcelain --line-porcelain",
};
/// These short options may have a value attached, as in `-U5`.
const OPTIONS_WITH_OPTIONAL_VALUE: [&str; 2] = ["-M", "-U"];
/// With none of these, `log` prints nothing that depends on a file.
const FILE_OPTIONS: &str = "-p -u --patch -U --unified --stat --numstat --shortstat --dirstat --compact-summary --summary \
    --name-only --name-status --raw --check -W --function-context --word-diff -m -c --cc -S -G --follow --diff-filter";

pub(super) struct GitArguments {
    pub(super) subcommand: Subcommand,
    /// Each has its value attached.
    pub(super) selection_options: Vec<String>,
    pub(super) display_options: Vec<String>,
    /// The revisions and paths before any `--`.
    pub(super) operands: Vec<String>,
    pub(super) paths: Vec<String>,
    /// Whether the output can name a file or depend on its content.
    pub(super) shows_files: bool,
}

impl Subcommand {
    pub(super) fn get_name(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Diff => "diff",
            Self::Log => "log",
            Self::Show => "show",
            Self::Blame => "blame",
        }
    }

    fn get_option_names(self) -> OptionNames {
        match self {
            Self::Status => STATUS_OPTIONS,
            Self::Diff | Self::Log | Self::Show => HISTORY_OPTIONS,
            Self::Blame => BLAME_OPTIONS,
        }
    }
}

impl GitArguments {
    pub(super) fn parse_arguments(arguments: &[String]) -> Result<Self> {
        if arguments.len() > MAX_ARGUMENTS || arguments.iter().any(|argument| argument.contains('\0')) {
            bail!("`args` may have at most {MAX_ARGUMENTS} elements, with no NUL.");
        }
        let mut arguments =
            arguments.iter().map(String::as_str).skip_while(|word| matches!(*word, "git" | "--no-pager"));
        let name = arguments.next();
        let subcommands = [Subcommand::Status, Subcommand::Diff, Subcommand::Log, Subcommand::Show, Subcommand::Blame];
        let Some(subcommand) = subcommands.into_iter().find(|subcommand| Some(subcommand.get_name()) == name) else {
            bail!(
                "`args` must start with status, diff, log, show or blame, one word in each element. Use `run` for anything else."
            );
        };
        let mut parsed = Self {
            subcommand,
            selection_options: Vec::new(),
            display_options: Vec::new(),
            operands: Vec::new(),
            paths: Vec::new(),
            shows_files: subcommand != Subcommand::Log,
        };
        while let Some(argument) = arguments.next() {
            match argument {
                "--" => parsed.paths.extend(arguments.by_ref().map(String::from)),
                _ if argument.starts_with('-') => parsed.add_option(argument, &mut arguments)?,
                _ => parsed.operands.push(argument.into()),
            }
        }
        Ok(parsed)
    }

    /// Whether a merge is shown as one diff against all its parents.
    pub(super) fn has_combined_diff(&self) -> bool {
        let options = &self.selection_options;
        match options.iter().rfind(|option| matches!(option.as_str(), "-m" | "-c" | "--cc")) {
            Some(option) => option != "-m",
            None => self.subcommand == Subcommand::Show && !options.iter().any(|option| option == "--first-parent"),
        }
    }

    /// Takes the option's value from `rest` if it needs one and has none attached.
    fn add_option<'a>(&mut self, argument: &str, rest: &mut impl Iterator<Item = &'a str>) -> Result<()> {
        if self.subcommand != Subcommand::Blame && argument[1..].parse::<u32>().is_ok() {
            self.selection_options.push(argument.into());
            return Ok(());
        }
        let names = self.subcommand.get_option_names();
        let find_in = |names: &'static str| names.split_whitespace().find(|name| self.matches_option(name, argument));
        let (name, options) = match (find_in(names.selection), find_in(names.display)) {
            (Some(name), _) => (name, &mut self.selection_options),
            (_, Some(name)) => (name, &mut self.display_options),
            _ => bail!(
                "`git {}` does not take {} here. Use `run` for it, or one of: {} {}",
                self.subcommand.get_name(),
                truncate_end(argument, 60),
                names.selection.replace('=', ""),
                names.display.replace('=', "")
            ),
        };
        let mut option = argument.to_owned();
        if name.strip_suffix('=') == Some(argument) {
            let Some(value) = rest.next().filter(|value| !value.is_empty()) else { bail!("{argument} needs a value.") };
            option.extend([if argument.starts_with("--") { "=" } else { "" }, value]);
        }
        options.push(option);
        self.shows_files |= FILE_OPTIONS.split_whitespace().any(|other| other == name.trim_suffix('='));
        Ok(())
    }

    fn matches_option(&self, name: &str, argument: &str) -> bool {
        let Some(attached) = argument.strip_prefix(name.trim_suffix('=')) else { return false };
        if attached.is_empty() || name.starts_with("--") {
            return attached.is_empty() || attached.starts_with('=');
        }
        // Git reads other letters after a short option as further options.
        name.ends_with('=')
            || OPTIONS_WITH_OPTIONAL_VALUE.contains(&name) && attached.trim_suffix('%').parse::<u32>().is_ok()
            || self.subcommand == Subcommand::Status && name == "-u" && matches!(attached, "no" | "normal" | "all")
    }
}
