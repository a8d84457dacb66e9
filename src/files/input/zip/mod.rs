//! Reads a zip archive as a directory of its files.
//!
//! A member's path is the archive's with the member's name after it. That is only what messages, formats and
//! partitions go by: nothing is ever opened or created under it.

mod member;

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use zip::read::ZipFileEntry;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use crate::Abort;
use crate::storage::{self, FileRange, Opened};
use member::Archive;
pub(super) use member::Member;
pub(crate) use member::UnpackedFiles;

/// The most that Deflate makes of one byte.
const MOST_EXPANSION: u64 = 1032;

/// A member, or why it or its whole archive cannot be read. That matters only if its partition is not pruned.
pub(super) type Entry = Result<Member, String>;

/// Whether `path` has the name of a zip archive.
pub(super) fn is_named(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
}

/// The members of the file at `path`, in the order of a directory's files, if it is a zip archive.
pub(super) fn members(path: &Path, abort: &Abort) -> Option<Vec<(PathBuf, Entry)>> {
    // Examining the file reports a failure to open it.
    let Opened::File(file, version) = storage::of(path).ok()?.open(path, abort).ok()? else {
        return None;
    };
    let (mut bytes, mut magic) = (FileRange { file, offset: 0, end: version.size }, [0; 4]);
    bytes.read_exact(&mut magic).ok()?;
    // The last starts the first piece of an archive that is split over several files.
    let has_magic = matches!(&magic, b"PK\x03\x04" | b"PK\x05\x06" | b"PK\x07\x08");
    if !(has_magic || is_named(path)) || !version.is_shared() {
        return None;
    }
    match list(Archive::new(path, version), Seekable(bytes)) {
        Ok(members) => Some(members),
        // Browsers unpack a download and keep its name.
        Err(problem) => has_magic.then(|| vec![(path.into(), Err(problem))]),
    }
}

fn list(archive: Archive, bytes: Seekable) -> Result<Vec<(PathBuf, Entry)>, String> {
    let damaged = |cause| match cause {
        ZipError::Io(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => cause.to_string(),
        cause => format!("this zip archive is damaged or cut short ({cause}); get a whole copy"),
    };
    let index = ZipArchive::new(BufReader::with_capacity(64 << 10, bytes)).map_err(damaged)?;
    let has = |name| index.index_for_name(name).is_some();
    if has("[Content_Types].xml") || (has("mimetype") && has("content.xml")) {
        return Err(
            "it is an xlsx or ods workbook or another office document, which bykey does not \
                    read; export it as CSV or TSV"
                .into(),
        );
    }
    if index.has_duplicate_names() {
        return Err(
            "this zip archive has two members with the same name; unpack it, and give its files \
             as the inputs"
                .into(),
        );
    }
    let mut members = Vec::new();
    for at in 0..index.len() {
        let entry = index.by_index_data(at).map_err(damaged)?;
        // Some programs on Windows write their own separator.
        let name = entry.name().map_err(damaged)?.replace('\\', "/");
        let is_hidden = |part: &str| storage::is_hidden(Path::new(part));
        if !name.ends_with('/') && !name.split('/').any(is_hidden) {
            let path = archive.path().join(name.trim_start_matches('/'));
            members.push((path, member(&archive, &entry)));
        }
    }
    members.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(members)
}

fn member(archive: &Archive, entry: &ZipFileEntry<'_>) -> Entry {
    let is_deflated = entry.compression() == CompressionMethod::Deflated;
    let (stored_size, size) = (entry.compressed_size(), entry.size());
    let is_possible = match is_deflated {
        true => size / MOST_EXPANSION <= stored_size,
        false => size == stored_size,
    };
    // An empty member is never read, and so is checked here.
    let is_possible = is_possible && (size > 0 || entry.crc32() == 0);
    Err(if entry.encrypted() {
        "this member of a zip archive is encrypted; unpack it with its password, and give its \
         files as the inputs"
    } else if entry.is_symlink() {
        "this member of a zip archive is a symbolic link; unpack the archive, and give its files \
         as the inputs"
    } else if !is_deflated && entry.compression() != CompressionMethod::Stored {
        "this member of a zip archive is compressed by a method other than Deflate; unpack the \
         archive, and give its files as the inputs"
    } else if !is_possible || entry.header_start().saturating_add(stored_size) > archive.size() {
        "this member's size cannot be true, so the zip archive is damaged; get a whole copy"
    } else {
        return Ok(Member::new(archive, entry));
    }
    .into())
}

struct Seekable(FileRange);

impl Read for Seekable {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out)
    }
}

impl Seek for Seekable {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(more) => self.0.end.checked_add_signed(more),
            SeekFrom::Current(more) => self.0.offset.checked_add_signed(more),
        };
        self.0.offset = offset.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.0.offset)
    }
}
