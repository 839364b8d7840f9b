//! `windlass reference`: docs/cli.md, made from the same definitions as `--help`.

use std::fmt::Write;

use anyhow::Result;
use clap::{Arg, Command};

use crate::output;

const INTRODUCTION: &str = "\
# Command reference

<!-- Made by `windlass reference > docs/cli.md`. Change the commands' help instead of this page. -->

Every command takes `--help`. Linked on `PATH` as `kubectl-windlass`, the same binary runs as
`kubectl windlass`:

```sh
ln -s \"$(command -v windlass)\" ~/.local/bin/kubectl-windlass
```
";

/// Print the command reference as Markdown
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  windlass reference > docs/cli.md")]
pub struct Args {}

pub fn run(mut cli: Command) -> Result<()> {
    cli.build();
    let is_listed = |command: &&Command| !command.is_hide_set() && command.get_name() != "help";
    let commands = Vec::from_iter(cli.get_subcommands().filter(is_listed));

    let mut page = format!("{INTRODUCTION}\n| Command | What it does |\n|---|---|\n");
    for command in &commands {
        let name = command.get_name();
        writeln!(page, "| [`{name}`](#windlass-{name}) | {} |", cell(command.get_about()))?;
    }
    for command in commands {
        write_section(&mut page, command)?;
    }
    output::print(page.trim_end())
}

fn write_section(page: &mut String, command: &Command) -> std::fmt::Result {
    writeln!(page, "\n## windlass {}\n", command.get_name())?;
    if let Some(about) = command.get_long_about().or(command.get_about()) {
        writeln!(page, "{}\n", about.to_string().replace('<', "&lt;"))?;
    }
    writeln!(page, "```text\n{}", command.clone().render_usage())?;
    if let Some(examples) = command.get_after_long_help().or(command.get_after_help()) {
        writeln!(page, "\n{}", examples.to_string().trim_end())?;
    }
    writeln!(page, "```")?;

    let is_listed = |arg: &&Arg| !arg.is_hide_set() && arg.get_id() != "help";
    let args = Vec::from_iter(command.get_arguments().filter(is_listed));
    if !args.is_empty() {
        writeln!(page, "\n| Argument | Meaning |\n|---|---|")?;
    }
    args.into_iter().try_for_each(|arg| {
        let short = arg.get_short().filter(|_| arg.get_long().is_some());
        let short = short.map(|letter| format!("-{letter}, ")).unwrap_or_default();
        writeln!(page, "| `{short}{}` | {} |", arg.to_string().replace('|', "\\|"), meaning(arg))
    })
}

fn meaning(arg: &Arg) -> String {
    let mut text = cell(arg.get_long_help().or(arg.get_help()));
    let mut note = |label: &str, values: Vec<String>| {
        if !values.is_empty() {
            text += &format!(" [{label}: `{}`]", values.join("`, `"));
        }
    };
    if arg.get_action().takes_values() {
        let (choices, defaults) = (arg.get_possible_values(), arg.get_default_values());
        note("one of", choices.iter().map(|value| value.get_name().to_owned()).collect());
        note("default", defaults.iter().map(|value| value.display().to_string()).collect());
    }
    note("env", arg.get_env().iter().map(|name| name.display().to_string()).collect());
    text
}

fn cell(text: Option<&clap::builder::StyledStr>) -> String {
    let text = text.map(ToString::to_string).unwrap_or_default();
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|").replace('<', "&lt;")
}
