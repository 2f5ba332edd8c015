//! A folder of sources, searched through an index in the user's cache folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use itertools::Itertools;
use rayon::prelude::*;
use rusqlite::Connection;
use walkdir::{DirEntry, WalkDir};

use super::documents::SourceText;
use super::index::{self, Index, PreparedFile};
use super::{AttemptError, Excerpt, Wanted};
use crate::file::{self, Limit, relative_name};
use crate::store::RunFolder;
use crate::text;
use crate::text::format::plural;

static SAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/sources");

const EXTENSIONS: &str = "md markdown txt rst html htm xhtml pdf";
/// Sources that cannot be read, and that a user would miss.
const OFFICE_EXTENSIONS: &str = "doc docx odt ppt pptx epub";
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
        let mut libraries = SAMPLES.dirs();
        let library = libraries
            .find(|library| library.path() == Path::new(name))
            .with_context(|| format!("there is no sample:{name}; use sample:en or sample:zh"))?;
        let mut files = Vec::new();
        for file in library.files().sorted_by_key(|file| file.path()) {
            let url = relative_name(file.path(), library.path());
            let source = SourceText::read(file.contents(), &url, None);
            files.push(PreparedFile::new(&url, "", source));
        }
        let index = Index::in_memory()?;
        index.update(&[], &files)?;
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
            let warning = "the index could not be cached, so it is built anew each time";
            folder.warnings.push(format!("{warning}: {error:#}"));
            anyhow::Ok(folder)
        })?;
        let warnings = folder.warnings.iter().map(|warning| format!("\n{warning}"));
        ensure!(
            folder.files > 0,
            "{shown} holds no readable source; give a folder with Markdown, text, HTML or PDF \
             files{}",
            warnings.format("")
        );
        Ok(folder)
    }

    /// Reads the files that are new or changed since `index` last saw them.
    fn refresh(root: &Path, index: Index) -> Result<Self> {
        let mut stamps = index.stamps()?;
        let (mut stale, mut present, mut skipped) = (Vec::new(), 0, Vec::new());
        // An address is relative, so that a run says nothing of the machine that it ran on.
        let url_of = |path: &Path| relative_name(path, root);
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
        for file in walk.into_iter().filter_entry(may_hold_sources) {
            match file {
                Ok(file) if has_extension(&file, EXTENSIONS) => {
                    let (url, stamp) = (url_of(file.path()), stamp(&file));
                    present += 1;
                    if stamps.remove(&url).as_ref() != Some(&stamp) {
                        stale.push((file.into_path(), url, stamp));
                    }
                }
                Ok(file) if has_extension(&file, OFFICE_EXTENSIONS) => {
                    skipped.push((url_of(file.path()), "save it as PDF or text".to_owned()));
                }
                Ok(_) => {}
                Err(error) => {
                    let cause = error.io_error().map(ToString::to_string);
                    let cause = cause.unwrap_or("it links to itself".to_owned());
                    skipped.push((url_of(error.path().unwrap_or(root)), cause));
                }
            }
        }
        if !stamps.is_empty() {
            index.update(&stamps.into_keys().collect_vec(), &[])?;
        }
        for batch in stale.chunks(BATCH) {
            index.update(&[], &batch.par_iter().map(prepare).collect::<Vec<_>>())?;
        }

        let unreadable = index.skipped()?;
        let files = present - unreadable.len().min(present);
        skipped.extend(unreadable);
        let warning = |(url, why): &(String, String)| format!("skipped {url}: {why}");
        let mut warnings = skipped.iter().take(MAX_LISTED).map(warning).collect_vec();
        if let more @ 1.. = skipped.len() - warnings.len() {
            warnings.push(format!("skipped {}", plural(more, "more file")));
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
        Ok(found.context("cannot search the folder's index")?)
    }
}

fn prepare((path, url, stamp): &(PathBuf, String, String)) -> PreparedFile {
    match file::read(path, Limit::Source) {
        Ok(bytes) => PreparedFile::new(url, stamp, SourceText::read(&bytes, url, None)),
        // With no stamp it is tried again, as its permissions may have changed by then.
        Err(error) => PreparedFile::new(url, "", Err(error.into())),
    }
}

fn cached_index(root: &Path, cache: &Path) -> Result<Index> {
    file::private_folder(cache)?;
    let digest = text::digest(&root.to_string_lossy());
    let path = cache.join(format!("index{}-{digest}.sqlite", index::VERSION));
    let open = || Index::new(Connection::open(&path)?);
    // An index is only a cache, so a damaged one is replaced.
    open().or_else(|_| {
        fs::remove_file(&path)?;
        open()
    })
}

/// Hidden folders hold no sources, and a run's report must never become its evidence.
fn may_hold_sources(entry: &DirEntry) -> bool {
    let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
    let is_run = entry.file_type().is_dir() && RunFolder::at(entry.path()).is_some();
    entry.depth() == 0 || !(is_hidden || is_run)
}

fn has_extension(file: &DirEntry, extensions: &str) -> bool {
    let extension = file.path().extension().unwrap_or_default();
    let mut known = extensions.split(' ');
    file.file_type().is_file() && known.any(|known| extension.eq_ignore_ascii_case(known))
}

/// A text that changes whenever the file does.
fn stamp(file: &DirEntry) -> String {
    let metadata = file.metadata().ok();
    let size_and_time = metadata.map(|metadata| (metadata.len(), metadata.modified().ok()));
    format!("{size_and_time:?}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urls(folder: &Folder, query: &str) -> Vec<String> {
        let found = folder.search(&Wanted::example(query, query), 5).unwrap();
        found.into_iter().map(|excerpt| excerpt.url).collect()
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
        let (gbk, ..) = encoding_rs::GBK.encode("潮汐电站的装机容量很大，发电成本也在逐年下降。");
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
        let mut cached = fs::read_dir(cache.path()).unwrap().flatten();
        let index = cached.next().unwrap().path();
        fs::write(index, "not a database, but long enough to be taken for one").unwrap();
        assert_eq!(urls(&open(), "tides"), ["a.md"]);
        assert_eq!(open().updated, 0);
    }
}
