//! A folder of sources, searched through an index in the user's cache folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use rayon::prelude::*;
use rusqlite::Connection;
use walkdir::{DirEntry, WalkDir};

use super::documents::Source;
use super::index::{self, Entry, Index};
use super::{AttemptError, Excerpt, Wanted};
use crate::file::{self, Limit};
use crate::store::RunFolder;
use crate::text;
use crate::text::format::plural;

static SAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/sources");

const EXTENSIONS: [&str; 8] = [
    "md", "markdown", "txt", "rst", "html", "htm", "xhtml", "pdf",
];
/// Sources that cannot be read, and that a user would miss.
const OFFICE_EXTENSIONS: [&str; 6] = ["doc", "docx", "odt", "ppt", "pptx", "epub"];
/// Files read at a time, which bounds the memory used and the work lost to an interruption.
const BATCH: usize = 256;
const MAX_LISTED: usize = 10;

pub struct Folder {
    index: Index,
    /// How many files can be searched.
    pub files: usize,
    /// How many were read just now, being new or changed.
    pub updated: usize,
    pub warnings: Vec<String>,
}

impl Folder {
    /// One of the libraries that are embedded in the binary.
    pub fn sample(name: &str) -> Result<Self> {
        let library = SAMPLES
            .dirs()
            .find(|library| library.path() == Path::new(name));
        let library = library
            .with_context(|| format!("there is no sample:{name}; use sample:en or sample:zh"))?;
        let mut files: Vec<_> = library.files().collect();
        files.sort_by_key(|file| file.path());
        let entries: Vec<Entry> = (files.iter())
            .map(|file| {
                let name = url_of(file.path(), library.path());
                let source = Source::read(file.contents(), &name, None);
                Entry::new(name, String::new(), source)
            })
            .collect();
        let index = Index::in_memory()?;
        index.update(&[], entries)?;
        Ok(Self {
            index,
            files: files.len(),
            updated: files.len(),
            warnings: Vec::new(),
        })
    }

    pub fn open(root: &Path) -> Result<Self> {
        let cache = dirs::cache_dir().context("there is no cache folder");
        Self::open_with(root, cache.map(|cache| cache.join("loopscope")))
    }

    fn open_with(root: &Path, cache: Result<PathBuf>) -> Result<Self> {
        let shown = root.display();
        let cannot =
            || format!("cannot read the folder {shown} (set by --sources or search.folder)");
        fs::read_dir(root).with_context(cannot)?;
        let root = root.canonicalize().with_context(cannot)?;
        let cached = cache.and_then(|cache| Self::refresh(&root, cached_index(&root, &cache)?));
        let folder = cached.or_else(|error| {
            let mut folder = Self::refresh(&root, Index::in_memory()?)?;
            folder.warnings.push(format!(
                "the index could not be cached, so it is built anew each time: {error:#}"
            ));
            anyhow::Ok(folder)
        })?;
        ensure!(
            folder.files > 0,
            "{shown} holds no readable source; give a folder with Markdown, text, HTML or PDF \
             files{}",
            folder
                .warnings
                .iter()
                .map(|warning| format!("\n{warning}"))
                .collect::<String>()
        );
        Ok(folder)
    }

    /// Reads the files that are new or changed since `index` last saw them.
    fn refresh(root: &Path, index: Index) -> Result<Self> {
        let mut stamps = index.stamps()?;
        let (mut stale, mut present, mut skipped) = (Vec::new(), 0, Vec::new());
        let walk = WalkDir::new(root)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        for file in walk.filter_entry(may_hold_sources) {
            let file = match file {
                Ok(file) if has_extension(&file, &EXTENSIONS) => file,
                Ok(file) => {
                    let is_document = has_extension(&file, &OFFICE_EXTENSIONS);
                    skipped.extend(is_document.then(|| {
                        (
                            url_of(file.path(), root),
                            "save it as PDF or text".to_owned(),
                        )
                    }));
                    continue;
                }
                Err(error) => {
                    let cause = error
                        .io_error()
                        .map_or("it links to itself".to_owned(), ToString::to_string);
                    skipped.push((url_of(error.path().unwrap_or(root), root), cause));
                    continue;
                }
            };
            let (url, stamp) = (url_of(file.path(), root), stamp(&file));
            present += 1;
            if stamps.remove(&url).as_ref() != Some(&stamp) {
                stale.push((file.into_path(), url, stamp));
            }
        }
        if !stamps.is_empty() {
            index.update(&stamps.into_keys().collect::<Vec<_>>(), Vec::new())?;
        }
        for batch in stale.chunks(BATCH) {
            let entries =
                batch
                    .par_iter()
                    .map(|(path, url, stamp)| match file::read(path, Limit::Source) {
                        Ok(bytes) => {
                            Entry::new(url.clone(), stamp.clone(), Source::read(&bytes, url, None))
                        }
                        // With no stamp it is tried again, as its permissions may have changed by
                        // then.
                        Err(error) => Entry::new(url.clone(), String::new(), Err(error.into())),
                    });
            index.update(&[], entries.collect())?;
        }

        let unreadable = index.skipped()?;
        let files = present - unreadable.len().min(present);
        skipped.extend(unreadable);
        let listed = skipped.iter().take(MAX_LISTED);
        let mut warnings: Vec<_> = listed
            .map(|(url, why)| format!("skipped {url}: {why}"))
            .collect();
        if skipped.len() > MAX_LISTED {
            warnings.push(format!(
                "skipped {}",
                plural(skipped.len() - MAX_LISTED, "more file")
            ));
        }
        Ok(Self {
            index,
            files,
            updated: stale.len(),
            warnings,
        })
    }

    pub fn search(&self, wanted: &Wanted, limit: usize) -> Result<Vec<Excerpt>, AttemptError> {
        let found = self.index.search(wanted, limit);
        found.map_err(|error| {
            AttemptError::refused(format!("cannot search the folder's index: {error:#}"))
        })
    }
}

fn cached_index(root: &Path, cache: &Path) -> Result<Index> {
    file::private_folder(cache)?;
    let name = format!(
        "index{}-{}.sqlite",
        index::VERSION,
        text::digest(&root.to_string_lossy())
    );
    let open = || Index::new(Connection::open(cache.join(&name))?);
    // An index is only a cache, so a damaged one is replaced.
    open().or_else(|_| {
        fs::remove_file(cache.join(&name))
            .map_err(Into::into)
            .and_then(|()| open())
    })
}

/// Hidden folders hold no sources, and a run's own report must never become its evidence.
fn may_hold_sources(entry: &DirEntry) -> bool {
    let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
    let is_run = entry.file_type().is_dir() && RunFolder::at(entry.path()).is_some();
    entry.depth() == 0 || !(is_hidden || is_run)
}

fn has_extension(file: &DirEntry, extensions: &[&str]) -> bool {
    let extension = file.path().extension().unwrap_or_default();
    file.file_type().is_file()
        && extensions
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
}

/// Relative to the folder, so that a run says nothing of the machine that it ran on.
fn url_of(path: &Path, root: &Path) -> String {
    let parts = path.strip_prefix(root).unwrap_or(path).iter();
    parts
        .map(|part| part.to_string_lossy())
        .collect::<Vec<_>>()
        .join("/")
}

fn stamp(file: &DirEntry) -> String {
    let metadata = file.metadata().ok();
    format!(
        "{:?}",
        metadata.map(|metadata| (metadata.len(), metadata.modified().ok()))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urls(folder: &Folder, query: &str) -> Vec<String> {
        let wanted = Wanted {
            query: query.into(),
            goal: query.into(),
            words: 100,
            ..Wanted::default()
        };
        folder
            .search(&wanted, 5)
            .unwrap()
            .into_iter()
            .map(|found| found.url)
            .collect()
    }

    #[test]
    fn only_changed_files_are_read_again() {
        let (root, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let open = || Folder::open_with(root.path(), Ok(cache.path().into())).unwrap();
        let write = |name, text| fs::write(root.path().join(name), text).unwrap();
        write("a.md", "Tides turn turbines.");
        write("b.md", "Gulls nest here.");
        write("c.md", "Seals rest here.");
        assert_eq!(open().updated, 3);
        assert_eq!(open().updated, 0);

        write("a.md", "Waves push floats instead.");
        fs::remove_file(root.path().join("b.md")).unwrap();
        let folder = open();
        assert_eq!((folder.files, folder.updated), (2, 1));
        assert_eq!(urls(&folder, "waves"), ["a.md"]);
        assert!(urls(&folder, "tides gulls").is_empty());
    }

    #[test]
    fn one_bad_file_does_not_stop_the_folder() {
        let (root, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let gbk = encoding_rs::GBK
            .encode("潮汐电站的装机容量很大，发电成本也在逐年下降。")
            .0;
        fs::write(root.path().join("b.txt"), gbk).unwrap();
        fs::write(root.path().join("c.txt"), [0, 159, 1, 2, 3, 4, 5, 6]).unwrap();
        let folder = Folder::open_with(root.path(), Ok(cache.path().into())).unwrap();
        assert_eq!(urls(&folder, "装机容量"), ["b.txt"]);
        assert_eq!(folder.warnings, ["skipped c.txt: it is not text"]);
    }

    #[test]
    fn a_damaged_index_is_rebuilt() {
        let (root, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let open = || Folder::open_with(root.path(), Ok(cache.path().into())).unwrap();
        fs::write(root.path().join("a.md"), "Tides turn turbines.").unwrap();
        open();
        let index = fs::read_dir(cache.path())
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path();
        fs::write(index, "not a database, but long enough to be taken for one").unwrap();
        assert_eq!(urls(&open(), "tides"), ["a.md"]);
        assert_eq!(open().updated, 0);
    }
}
