//! Help, completions and manual pages.

use crate::shell::{Ran, Shell};

const COMMANDS: [&str; 10] =
    ["separate", "debleed", "batch", "stream", "inspect", "eval", "mix", "listen", "completions", "man"];

#[test]
fn every_command_has_help_with_examples_and_a_manual_page() {
    let shell = Shell::new();
    shell.run("man pages", 0);
    for command in COMMANDS {
        let help = shell.run(&format!("{command} --help"), 0).out;
        assert!(
            help.split_once("Example").is_some_and(|(_, examples)| examples.contains(&format!("unmix {command}"))),
            "{help}"
        );
        assert!(shell.text(&format!("pages/unmix-{command}.1")).contains(".SH SYNOPSIS"));
    }
    assert!(shell.run("man", 0).out.contains("unmix\\-separate(1)"));
}

#[test]
fn completions_know_the_options() {
    for name in ["bash", "zsh", "fish"] {
        assert!(Shell::new().run(&format!("completions {name}"), 0).out.contains("ref-mic"), "{name}");
    }
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let closed = || std::io::pipe().unwrap().1;
    let shell = Shell::new();
    let ran = Ran::of(shell.command("completions bash").stdout(closed()));
    assert_eq!((ran.status, ran.messages.as_str()), (0, ""));
    assert_eq!(Ran::of(shell.command("separate missing.wav").stderr(closed())).status, 1);
}
