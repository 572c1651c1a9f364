//! The list of commands in the help, under the questions that they answer.

use clap::Command;

const GROUPS: [(&str, &[&str]); 6] = [
    (
        "What is installed, and what must I build or download for it?",
        &["list", "topo", "targets"],
    ),
    ("Will my program run here, and if not, why?", &["doctor"]),
    ("Is this node, or this fleet, fit for work?", &["check"]),
    (
        "Will the job fit, and where?",
        &["fit", "pick", "run", "jobs"],
    ),
    ("What are the devices doing?", &["status", "top", "serve"]),
    (
        "Other commands:",
        &["capture", "mock", "completions", "man"],
    ),
];

/// `-h` leaves out what only serves for testing.
const ONLY_IN_LONG_HELP: [&str; 1] = ["mock"];

const TEMPLATE: &str = "{about}\n\n{usage-heading} {usage}\n\n{before-help}{all-args}{after-help}";

/// clap cannot group commands, so its own list is hidden and ours takes that place.
pub fn grouped(root: Command) -> Command {
    let (short, long) = (list(&root, &ONLY_IN_LONG_HELP), list(&root, &[]));
    root.mut_subcommands(|command| command.hide(true))
        .override_usage("accelinfo [OPTIONS] [COMMAND]")
        .help_template(TEMPLATE)
        .before_help(short)
        .before_long_help(long)
}

fn list(root: &Command, left_out: &[&str]) -> String {
    let (heading, literal) = (
        root.get_styles().get_header(),
        root.get_styles().get_literal(),
    );
    let mut groups = Vec::new();
    for (question, names) in GROUPS {
        let mut group = format!("{heading}{question}{heading:#}");
        for name in names.iter().filter(|name| !left_out.contains(name)) {
            let about = root.find_subcommand(name).and_then(Command::get_about);
            group += &format!(
                "\n  {literal}{name:12}{literal:#} {}",
                about.unwrap_or_default()
            );
        }
        groups.push(group);
    }
    groups.join("\n\n")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::Cli;

    #[test]
    fn the_long_help_has_every_command_and_the_short_one_nothing_for_testing() {
        let mut root = grouped(Cli::command());
        let (short, long) = (
            root.render_help().to_string(),
            root.render_long_help().to_string(),
        );
        // A command's own help has the words that it gets when it is built.
        let mut built = Cli::command().disable_help_subcommand(true);
        built.build();
        for command in built.get_subcommands() {
            let row = format!(
                "\n  {:12} {}\n",
                command.get_name(),
                command.get_about().unwrap()
            );
            assert_eq!(long.matches(&row).count(), 1, "{row}");
        }
        for word in ["mock", "--sysroot", "--tools", "--nvml"] {
            assert!(long.contains(word) && !short.contains(word), "{word}");
        }
    }
}
