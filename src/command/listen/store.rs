//! A test's folder: its plan and its listeners. Nothing changes in memory before it is on disk.

use std::{
    collections::BTreeMap,
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    listener::{Answer, Listener},
    plan::Plan,
    stimulus,
};

const LISTENERS: &str = "listeners";
const LOCK: &str = ".unmix-listen";

pub struct Store {
    folder: PathBuf,
    pub plan: Plan,
    /// By their secret ids.
    pub listeners: BTreeMap<String, Listener>,
    _lock: File,
}

impl Store {
    /// Takes `folder` for this process alone. `design` makes the plan, which must be the stored
    /// one once somebody has answered.
    pub fn open(folder: &Path, design: impl FnOnce() -> Result<Plan>) -> Result<Self> {
        let shown = folder.display();
        let is_ours = folder.join(LOCK).exists() || Plan::path(folder).exists();
        let is_taken = !is_ours && fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some());
        ensure!(!is_taken, "{shown}: holds other files; a listening test needs a folder of its own");
        let lock = fs::create_dir_all(folder).and_then(|()| File::create(folder.join(LOCK)));
        let lock = lock.with_context(|| format!("{shown}: cannot write there"))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("{shown}: another unmix is serving this test");
        }

        let stored = Plan::path(folder).exists().then(|| Plan::read(folder)).transpose()?;
        let mut listeners = read_listeners(folder)?;
        let plan = design()?;
        if stored.as_ref() != Some(&plan) {
            ensure!(
                listeners.values().all(|listener| listener.answers.is_empty()),
                "{shown}: listeners have begun a test with other sounds; choose another -o for this one, \
                 or go on with theirs by `unmix listen -o {shown}`"
            );
            for id in std::mem::take(&mut listeners).keys() {
                fs::remove_file(path_of(folder, id))?;
            }
            plan.write(folder)?;
        }
        check_fit(folder, &plan, &listeners)?;
        fs::create_dir_all(folder.join(LISTENERS)).with_context(|| shown.to_string())?;
        Ok(Self { folder: folder.to_owned(), plan, listeners, _lock: lock })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The id of the listener with this name, in any letter case.
    pub fn find(&self, name: &str) -> Option<String> {
        let name = name.to_lowercase();
        self.listeners.iter().find(|(_, listener)| listener.name.to_lowercase() == name).map(|(id, _)| id.clone())
    }

    /// Adds a listener, and returns an id that cannot be guessed.
    pub fn enrol(&mut self, name: &str) -> Result<String> {
        let random = || getrandom::u64().map_err(|error| anyhow::anyhow!("no random numbers: {error}"));
        let id = format!("{:016x}{:016x}", random()?, random()?);
        self.save(&id, Listener::new(name.to_owned(), &self.plan, &mut fastrand::Rng::with_seed(random()?)))?;
        Ok(id)
    }

    pub fn record(&mut self, id: &str, answer: Answer) -> Result<()> {
        let mut listener = self.listeners.get(id).context("there is no such listener")?.clone();
        listener.answers.push(answer);
        self.save(id, listener)
    }

    fn save(&mut self, id: &str, listener: Listener) -> Result<()> {
        super::write_json(&path_of(&self.folder, id), &listener)?;
        self.listeners.insert(id.to_owned(), listener);
        Ok(())
    }

    /// The file that a listener hears in one step: in slot 0 the open stimulus, then the items.
    pub fn stimulus(&self, id: &str, step: usize, slot: usize) -> Option<PathBuf> {
        let step = self.listeners.get(id)?.steps.get(step)?;
        let trial = &self.plan.trials[step.trial];
        let name = if slot == 0 { &trial.open } else { &trial.items[*step.order.get(slot - 1)?].stimulus };
        Some(self.folder.join(stimulus::FOLDER).join(Path::new(name).file_name()?))
    }
}

/// The test in `folder` as it stands, which another process may be serving.
pub fn read_test(folder: &Path) -> Result<(Plan, BTreeMap<String, Listener>)> {
    let plan = Plan::read(folder)?;
    let listeners = read_listeners(folder)?;
    check_fit(folder, &plan, &listeners)?;
    Ok((plan, listeners))
}

fn check_fit(folder: &Path, plan: &Plan, listeners: &BTreeMap<String, Listener>) -> Result<()> {
    for (id, listener) in listeners {
        ensure!(listener.fits(plan), "{}: is not from this test", path_of(folder, id).display());
    }
    Ok(())
}

/// Everyone who has begun the test in `folder`, by id.
fn read_listeners(folder: &Path) -> Result<BTreeMap<String, Listener>> {
    let mut listeners = BTreeMap::new();
    let folder = folder.join(LISTENERS);
    if folder.exists() {
        for entry in fs::read_dir(&folder).with_context(|| folder.display().to_string())? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            // A copy that a file manager has made would count its listener twice.
            if let Some(id) = name.strip_suffix(".json").filter(|id| id.chars().all(|digit| digit.is_ascii_hexdigit()))
            {
                listeners.insert(id.to_owned(), super::read_json(&path)?);
            }
        }
    }
    Ok(listeners)
}

fn path_of(folder: &Path, id: &str) -> PathBuf {
    folder.join(LISTENERS).join(format!("{id}.json"))
}
