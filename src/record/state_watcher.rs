//! Notices the states that a running program saves, without holding its calls up.
//!
//! A thread searches the whole folder, however large. Before each call there is only a glance at
//! the few places where states are likely, so that a state is known to have come before that call.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use indexmap::IndexSet;
use itertools::Itertools;

use super::state_reader::{Saved, StateReader};
use crate::infer::names::Name;
use crate::sources::{FileSet, Reading};

/// The shortest wait between two searches.
pub(super) const POLL: Duration = Duration::from_millis(100);
/// The wait is also this many times as long as the search took.
const REST: u32 = 10;
/// The most folders, and the most sources, that a glance takes in.
const GLANCED: usize = 8;
/// A glance lists no folder with more entries, and reads no larger file.
const SMALL_FOLDER: usize = 500;
const SMALL_FILE: u64 = 8 << 20;
/// File times move in ticks, so a file as fresh as this may change again with no sign of it.
const TICK: Duration = Duration::from_millis(20);
/// Glances may take this long, and beyond it one part in [`GLANCE_SHARE`] of the program's time.
const GLANCE_CREDIT: Duration = Duration::from_millis(250);
const GLANCE_SHARE: u32 = 20;

pub struct StateWatcher {
    shared: Arc<Shared>,
    /// How each likely place stood at the last glance; absent where that proves nothing.
    stamps: HashMap<PathBuf, Option<(SystemTime, u64)>>,
    /// When the watcher began, and how long its glances have taken; absent where they are not rationed.
    ration: Option<(Instant, Duration)>,
    /// The thread ends when this is dropped.
    _running: mpsc::Sender<()>,
}

struct Shared {
    root: PathBuf,
    reading: Reading,
    readers: Mutex<BTreeMap<FileSet, Arc<Mutex<StateReader>>>>,
    likely: Mutex<Likely>,
    news: Mutex<Vec<Saved>>,
}

#[derive(Default)]
struct Likely {
    /// The sources that hold states, with their files; the latest to change last.
    sources: indexmap::IndexMap<FileSet, Vec<PathBuf>>,
    folders: IndexSet<PathBuf>,
    /// Whether the last call had its glance.
    is_glanced: bool,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl StateWatcher {
    /// `root` is a folder, a file or a series, and need not exist yet. A replay has no real time
    /// between its states, and must miss none, so its glances are not rationed.
    pub fn new(root: &Path, reading: &Reading, is_replay: bool) -> Self {
        let shared = Arc::new(Shared {
            root: root.to_owned(),
            reading: Reading {
                is_live: true,
                ..reading.clone()
            },
            readers: Mutex::default(),
            likely: Mutex::default(),
            news: Mutex::default(),
        });
        let began = Instant::now();
        shared.search();
        locked(&shared.news).clear();
        (locked(&shared.readers).values()).for_each(|reader| locked(reader).disown());

        let (running, ended) = mpsc::channel();
        let (searcher, mut took) = (shared.clone(), began.elapsed());
        thread::spawn(move || {
            while ended.recv_timeout(POLL.max(took * REST)) == Err(mpsc::RecvTimeoutError::Timeout)
            {
                let began = Instant::now();
                searcher.search();
                took = began.elapsed();
            }
        });
        Self {
            shared,
            stamps: HashMap::new(),
            ration: (!is_replay).then(|| (Instant::now(), Duration::ZERO)),
            _running: running,
        }
    }

    /// The states that have been noticed since this was last asked.
    pub fn news(&self) -> Vec<Saved> {
        std::mem::take(&mut locked(&self.shared.news))
    }

    /// Searches everywhere, now.
    pub fn search(&self) {
        self.shared.search();
    }

    pub fn glance(&mut self) {
        let is_allowed = (self.ration)
            .is_none_or(|(since, spent)| spent < GLANCE_CREDIT + since.elapsed() / GLANCE_SHARE);
        let mut likely = locked(&self.shared.likely);
        likely.is_glanced = is_allowed;
        if !is_allowed {
            return;
        }
        drop(likely);
        let began = Instant::now();
        self.look_at_likely_places();
        // A state may be in a folder that has only just been made.
        if (locked(&self.shared.likely).folders.iter()).any(|it| !self.stamps.contains_key(it)) {
            self.look_at_likely_places();
        }
        self.ration
            .iter_mut()
            .for_each(|(_, spent)| *spent += began.elapsed());
    }

    fn look_at_likely_places(&mut self) {
        let likely = locked(&self.shared.likely);
        let changed = likely
            .folders
            .iter()
            .filter(|folder| has_changed(&mut self.stamps, folder));
        let changed = changed.cloned().collect_vec();
        let mut found = BTreeMap::new();
        for (source, files) in &likely.sources {
            let rewritten = files
                .iter()
                .filter(|file| has_changed(&mut self.stamps, file))
                .count();
            if rewritten > 0 || changed.contains(&folder_of(source)) {
                found.insert(source.clone(), source.files());
            }
        }
        drop(likely);
        for folder in changed {
            let mut listed = self.shared.list(&folder);
            listed.retain(|(source, _)| {
                source.is_series() || !locked(&self.shared.readers).contains_key(source)
            });
            found.extend(listed);
        }
        let is_small = |file: &PathBuf| file.metadata().is_ok_and(|file| file.len() <= SMALL_FILE);
        for (source, files) in found {
            if files.iter().all(is_small) && !source.is_database() {
                self.shared.read(&source, files);
            }
        }
    }
}

impl Shared {
    fn search(&self) {
        self.note_folders();
        for (source, files) in FileSet::all_at(&self.root) {
            self.read(&source, files);
        }
    }

    /// The root, the folders of the likely sources, and the root's newest folders.
    fn note_folders(&self) {
        let root = match self.root.is_dir() {
            true => self.root.clone(),
            false => folder_of(&FileSet::at(&self.root)),
        };
        let entries = self
            .root
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .take(SMALL_FOLDER);
        let is_shown =
            |entry: &std::fs::DirEntry| !entry.file_name().to_string_lossy().starts_with('.');
        let inner = (entries.filter(is_shown))
            .filter_map(|entry| {
                Some((
                    entry
                        .metadata()
                        .ok()
                        .filter(|it| it.is_dir())?
                        .modified()
                        .ok()?,
                    entry.path(),
                ))
            })
            .k_largest(GLANCED)
            .map(|(_, path)| path)
            .collect_vec();
        let mut likely = locked(&self.likely);
        likely.folders = [root]
            .into_iter()
            .chain(likely.sources.keys().map(folder_of))
            .chain(inner)
            .collect();
    }

    /// The sources that lie wholly in `folder`, if it is small.
    fn list(&self, folder: &Path) -> Vec<(FileSet, Vec<PathBuf>)> {
        if !self.root.is_dir() {
            return FileSet::all_at(&self.root);
        } else if folder == self.root {
            self.note_folders();
        }
        let is_small = folder
            .read_dir()
            .is_ok_and(|mut entries| entries.nth(SMALL_FOLDER).is_none());
        let mut found = if is_small {
            FileSet::all_in(folder, 0)
        } else {
            Vec::new()
        };
        found.retain(|(_, files)| {
            files
                .iter()
                .all(|file| Name::series_of(file).starts_with(folder))
        });
        found
    }

    fn read(&self, source: &FileSet, mut files: Vec<PathBuf>) {
        let reader = || Arc::new(Mutex::new(StateReader::new(source, !self.root.is_dir())));
        let reader = locked(&self.readers)
            .entry(source.clone())
            .or_insert_with(reader)
            .clone();
        let mut reader = locked(&reader);
        let likely = locked(&self.likely);
        let is_prompt = likely.is_glanced && likely.folders.contains(&folder_of(source));
        drop(likely);
        let news = reader.news(&files, &self.reading, is_prompt);
        if news.is_empty() {
            return;
        }
        locked(&self.news).extend(news);
        let mut likely = locked(&self.likely);
        likely.sources.shift_remove(source);
        if likely.sources.len() == GLANCED {
            likely.sources.shift_remove_index(0);
        }
        files.truncate(GLANCED * GLANCED);
        likely.sources.insert(source.clone(), files);
        likely.folders.insert(folder_of(source));
    }
}

fn folder_of(source: &FileSet) -> PathBuf {
    let folder = source.place().0;
    if folder == Path::new("") {
        Path::new(".")
    } else {
        folder
    }
    .to_owned()
}

fn has_changed(stamps: &mut HashMap<PathBuf, Option<(SystemTime, u64)>>, path: &Path) -> bool {
    let stamp = path
        .metadata()
        .and_then(|file| Ok((file.modified()?, file.len())));
    let stamp = stamp.unwrap_or((SystemTime::UNIX_EPOCH, 0));
    let is_settled = !stamp.0.elapsed().is_ok_and(|age| age < TICK);
    stamps.insert(path.to_owned(), is_settled.then_some(stamp)) != Some(Some(stamp))
}
