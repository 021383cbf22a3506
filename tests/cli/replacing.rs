//! Whatever stops a run, and whatever lies in its way, no input, result or edit is lost.

use std::fs;

use crate::{
    scenes::{mixture, save},
    shell::Shell,
};

const SEPARATE: &str = "separate in/take.wav -n 2 --method ica -o out";

fn with_take() -> Shell {
    let shell = Shell::new();
    save(shell.path("in/take.wav"), mixture(1, 2).view());
    shell
}

#[test]
fn an_input_is_known_under_any_name() {
    let shell = with_take();
    fs::create_dir(shell.path("out")).unwrap();
    fs::hard_link(shell.path("in/take.wav"), shell.path("out/take.wav")).unwrap();
    // Where the letter case counts, a copy with the same time stands in for the other spelling that FUSE would show.
    fs::copy(shell.path("in/take.wav"), shell.path("ZOOM0001.WAV")).unwrap();
    if !shell.path("ZOOM0001.wav").exists() {
        fs::copy(shell.path("in/take.wav"), shell.path("ZOOM0001.wav")).unwrap();
        let time = shell.path("ZOOM0001.WAV").metadata().unwrap().modified().unwrap();
        fs::File::options().write(true).open(shell.path("ZOOM0001.wav")).unwrap().set_modified(time).unwrap();
    }
    let before = shell.contents("");
    for arguments in
        ["in/take.wav -o out", "in/take.wav -o out --force", "ZOOM0001.WAV -o .", "ZOOM0001.WAV -o . --force"]
    {
        let ran = shell.run(&format!("debleed {arguments}"), 1);
        assert!(!ran.says("this input would be overwritten").messages.contains("--force"));
    }
    assert!(shell.contents("") == before);
}

#[test]
fn force_keeps_what_was_edited_or_is_somebody_elses_and_says_so() {
    let shell = with_take();
    shell.put("out/source-1.wav", "another program's");
    shell.run(&format!("{SEPARATE} --force"), 0).says("edited-1");
    let mut wanted = shell.contents("out");
    assert_eq!(wanted["edited-1/source-1.wav"], b"another program's");

    let mut track = wanted["source-2.wav"].clone();
    track[1000] ^= 1;
    for (name, content) in [("source-2.wav", track), ("turns.rttm", b"corrected".to_vec())] {
        shell.put(&format!("out/{name}"), &content);
        wanted.insert(format!("edited-2/{name}"), content);
    }
    shell.run(&format!("{SEPARATE} --force --quiet"), 0).says("turns.rttm was not as unmix wrote it, and is kept as");
    assert!(shell.contents("out") == wanted, "{:?}", shell.names("out"));
    assert_eq!(shell.run(&format!("{SEPARATE} --force --quiet"), 0).messages, "");
    assert!(shell.contents("out") == wanted);
}

#[cfg(unix)]
mod unix {
    use std::{
        fs::{self, Permissions},
        os::unix::fs::PermissionsExt,
        process::{Child, Command, Stdio},
        thread,
        time::Duration,
    };

    use super::{SEPARATE, with_take};
    use crate::shell::{Shell, signal};

    #[test]
    fn a_run_that_fails_while_it_moves_its_files_leaves_the_earlier_ones() {
        let shell = with_take();
        let recipe = "format_version = 1\nmicrophones = [[1, 1, 1]]\nroom = { size = [3, 3, 3], rt60 = 0.1 }\n\
                      noise = { white_snr_db = 20 }\nsource = [{ file = 'dry.wav', position = [2, 2, 2] }]";
        shell.put("scene.toml", recipe);
        crate::scenes::save_mono(shell.path("dry.wav"), shell.samples("in/take.wav").row(0));
        for (first, again, home, locked) in [
            ("debleed in/take.wav --removed -o a", "--strength 3 --force", "a", "removed"),
            ("batch in --debleed --removed -o b", "--strength 3", "b/take.wav", "removed"),
            ("mix scene.toml -o c/scene.wav", "--seed 2 --force", "c", "scene.references"),
        ] {
            assert_eq!(shell.run_unprivileged(first).status, 0, "{first}");
            let (before, inner) = (shell.contents(home), shell.path(home).join(locked));
            fs::set_permissions(&inner, Permissions::from_mode(0o555)).unwrap();
            let ran = shell.run_unprivileged(&format!("{first} {again}"));
            fs::set_permissions(&inner, Permissions::from_mode(0o755)).unwrap();
            assert_eq!(ran.says(&format!("{home}/{locked}/")).says("it cannot be written").status, 1);
            assert!(shell.contents(home) == before, "{first}: {:?}", shell.names(home));
        }
    }

    /// Starts a run that waits, with its folder claimed, in an `ffprobe` that fails once the file `go` exists.
    fn start_waiting(shell: &Shell, before: &str, arguments: &str) -> Child {
        shell.put("call.webm", b"\x1A\x45\xDF\xA3");
        let script = "#!/bin/sh\n: > waiting\nwhile [ -e waiting ] && [ ! -e go ]; do sleep 0.02; done\nexit 1\n";
        shell.put("ffprobe.txt", script);
        let line = format!(
            "mkdir -p bin; cp ffprobe.txt bin/ffprobe; chmod +x bin/ffprobe; PATH=\"$PWD/bin:$PATH\"; \
             exec {before} \"$0\" separate call.webm {arguments}"
        );
        let mut command = Command::new("sh");
        command.args(["-c", &line, env!("CARGO_BIN_EXE_unmix")]).current_dir(shell.path(""));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while !shell.path("waiting").exists() {
            assert!(child.try_wait().unwrap().is_none());
            thread::sleep(Duration::from_millis(5));
        }
        child
    }

    #[test]
    fn each_signal_ends_a_run_cleanly_but_a_hangup_under_nohup() {
        // Only on Linux is a hangup handled without a terminal, and GNU's env undoes a nohup around the tests.
        let hangup = cfg!(target_os = "linux").then_some(("env --default-signal=HUP", &["HUP"][..], 129));
        let others = [("", &["INT"][..], 130), ("", &["TERM"], 143), ("nohup", &["HUP", "TERM"], 143)];
        for (before, signals, status) in others.into_iter().chain(hangup) {
            let shell = with_take();
            shell.run(SEPARATE, 0);
            let earlier = shell.contents("out");
            let mut child = start_waiting(&shell, before, "-o out --force");
            assert!(shell.contents("out") != earlier);
            signals.iter().for_each(|name| signal(&child, name));
            assert_eq!(child.wait().unwrap().code(), Some(status), "{signals:?}");
            assert!(shell.contents("out") == earlier, "{signals:?}: {:?}", shell.names("out"));
        }
    }

    #[test]
    fn a_second_run_is_refused_though_the_folder_above_has_appeared_since_the_first_began() {
        let shell = with_take();
        let mut first = start_waiting(&shell, "", "-o out/x");
        fs::create_dir(shell.path("out")).unwrap();
        shell.run(&format!("{SEPARATE}/x"), 1).says("another unmix is writing there");
        shell.put("go", "");
        first.wait().unwrap();
        shell.run(&format!("{SEPARATE}/x"), 0);
    }
}
