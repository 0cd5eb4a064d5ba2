//! `wcet completions` and `wcet man`, both made from the description of the command line.

use super::arguments::Cli;
use super::output::print;
use super::{Failure, Outcome};
use clap::CommandFactory;
use clap_complete::{Generator, Shell};
use clap_mangen::Man;

fn command() -> clap::Command {
    let mut command = Cli::command().bin_name("wcet").disable_help_subcommand(true);
    command.build();
    command
}

pub fn completions(shell: Shell) -> Result<Outcome, Failure> {
    print(|out| shell.try_generate(&command(), out)).map(|()| Outcome::Success)
}

/// One page, with a section for the options of each command.
pub fn page() -> Result<Outcome, Failure> {
    let command = command();
    print(|out| {
        let whole = Man::new(command.clone());
        [Man::render_title, Man::render_name_section, Man::render_synopsis_section, Man::render_extra_section]
            .iter()
            .try_for_each(|render| render(&whole, out))?;
        for own in command.get_subcommands().filter(|own| !own.is_hide_set()) {
            let (part, mut text) = (Man::new(own.clone()), Vec::new());
            [Man::render_synopsis_section, Man::render_description_section, Man::render_options_section]
                .iter()
                .try_for_each(|render| render(&part, &mut text))?;
            write!(
                out,
                ".SH \"WCET {}\"\n{}",
                own.get_name().to_uppercase(),
                String::from_utf8_lossy(&text).replace(".SH ", ".SS ")
            )?;
        }
        Ok(())
    })?;
    Ok(Outcome::Success)
}
