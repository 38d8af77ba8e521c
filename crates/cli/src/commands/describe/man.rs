//! One manual page for all commands, from the sections that clap_mangen would spread over a page each.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;

type Section = fn(&Man, &mut dyn Write) -> io::Result<()>;

pub fn page(root: Command) -> io::Result<String> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let exit_codes = root.get_after_help().map(ToString::to_string).unwrap_or_default();
    let opening: [Section; 4] = [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
    ];
    let mut page = render(root.clone(), &opening)?;
    page.push_str(&format!(".SH \"EXIT STATUS\"\n{exit_codes}\n.SH COMMANDS\n"));
    root.get_subcommands().try_for_each(|command| describe(command, &mut page))?;
    Ok(page)
}

fn describe(command: &Command, page: &mut String) -> io::Result<()> {
    if command.has_subcommands() {
        return command.get_subcommands().try_for_each(|command| describe(command, page));
    }
    let own = command.clone().mut_args(|arg| {
        let is_everywhere = arg.is_global_set() || arg.get_id() == "help";
        if is_everywhere { arg.hide(true) } else { arg }
    });
    let sections: [Section; 3] =
        [Man::render_description_section, Man::render_synopsis_section, Man::render_options_section];
    page.push_str(&format!(".SS \"{}\"\n", command.get_bin_name().unwrap_or_default()));
    for line in render(own, &sections)?.lines() {
        // clap_mangen starts each section by defining the apostrophe (`.ie` and `.el`), which is needed only once.
        // A section's heading (`.SH`) would end this command's subsection, so it becomes a paragraph.
        if !line.starts_with(".ie ") && !line.starts_with(".el ") {
            page.extend([if line.starts_with(".SH ") { ".PP" } else { line }, "\n"]);
        }
    }
    Ok(())
}

fn render(command: Command, sections: &[Section]) -> io::Result<String> {
    let (man, mut roff) = (Man::new(command), Vec::new());
    sections.iter().try_for_each(|section| section(&man, &mut roff))?;
    Ok(String::from_utf8_lossy(&roff).into_owned())
}
