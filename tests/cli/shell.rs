//! Running the binary in a folder of its own.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use ndarray::Array2;
use serde_json::Value;

pub struct Shell(tempfile::TempDir);

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub messages: String,
}

impl Shell {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// `unmix` with these space-separated arguments.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_unmix"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// Runs it and holds it to an exit status.
    #[track_caller]
    pub fn run(&self, arguments: &str, status: i32) -> Ran {
        let ran = Ran::of(&mut self.command(arguments));
        assert_eq!(ran.status, status, "unmix {arguments}: {}", ran.messages);
        ran
    }

    /// Runs it where no file may grow past 32 KiB, which fails a write as a full disk does.
    #[cfg(unix)]
    pub fn run_on_a_full_disk(&self, arguments: &str) -> Ran {
        let script = format!("trap '' XFSZ; ulimit -f 64; exec \"$0\" {arguments}");
        Ran::of(Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_unmix")]).current_dir(self.0.path()))
    }

    /// Runs it as a user to whom permissions apply, as they do not to root. The folder `in` must exist.
    #[cfg(unix)]
    pub fn run_unprivileged(&self, arguments: &str) -> Ran {
        use std::os::unix::{
            fs::{MetadataExt, chown},
            process::CommandExt,
        };
        const NOBODY: u32 = 65_534;
        let (mut command, copy) = (self.command(arguments), self.path("unmix"));
        if self.path("in").metadata().unwrap().uid() == 0 {
            // The build may lie where only root can go. A child copies it, so that no other test's child inherits it open.
            assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_unmix")).arg(&copy).status().unwrap().success());
            chown(self.path(""), Some(NOBODY), None).unwrap();
            command = Command::new(copy);
            command.args(arguments.split_whitespace()).current_dir(self.path("")).uid(NOBODY);
        }
        Ran::of(&mut command)
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn samples(&self, name: &str) -> Array2<f32> {
        unmix::audio::read(self.path(name)).unwrap().samples
    }

    pub fn manifest(&self, folder: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{folder}/unmix.json"))).unwrap()
    }

    /// Every file under a folder, hidden or not, with its content.
    pub fn contents(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let root = self.path(folder);
        let files = walkdir::WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let name = |path: &Path| path.strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/");
        files.map(|file| (name(file.path()), fs::read(file.path()).unwrap())).collect()
    }

    pub fn names(&self, folder: &str) -> Vec<String> {
        self.contents(folder).into_keys().collect()
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code().unwrap(), out: text(&output.stdout), messages: text(&output.stderr) }
    }

    /// Holds the messages to containing `words`.
    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.messages.contains(words), "no '{words}' in: {}", self.messages);
        self
    }
}

/// The value of a key in each entry of a list.
pub fn of_each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
}

/// Sends a child the signal of this name, such as `INT`.
#[cfg(unix)]
pub fn signal(child: &std::process::Child, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success());
}
