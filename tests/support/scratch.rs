//! A directory for one test's files.

use std::fs;
use std::path::{Path, PathBuf};

use super::{BYKEY, Program};

/// A directory that is removed when this is dropped. Names are relative to it.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// Writes a file, and the directories above it.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).expect(name)
    }

    #[track_caller]
    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The names in a directory, hidden ones too, in order.
    #[track_caller]
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).expect(name);
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The parts of a result, which must hold `_SUCCESS`, parts numbered from 0 and nothing else.
    #[track_caller]
    pub fn parts(&self, name: &str) -> Vec<Vec<u8>> {
        let names = self.list(name);
        assert_eq!(names.first().map(String::as_str), Some("_SUCCESS"), "{names:?}");
        let read = |(index, part): (usize, &String)| {
            assert!(part.starts_with(&format!("part-r-{index:05}")), "{names:?}");
            self.read(&format!("{name}/{part}"))
        };
        names[1..].iter().enumerate().map(read).collect()
    }

    /// [`parts`](Self::parts) as text.
    #[track_caller]
    pub fn text_parts(&self, name: &str) -> Vec<String> {
        self.parts(name).into_iter().map(|part| String::from_utf8(part).unwrap()).collect()
    }

    /// `bykey` with `arguments`, split as a shell would, to be run in this directory.
    pub fn bykey(&self, arguments: &str) -> Program {
        self.program(BYKEY, arguments)
    }

    /// Any program, such as `env!("CARGO_BIN_EXE_imei_join")`, to be run in this directory.
    pub fn program(&self, program: &str, arguments: &str) -> Program {
        Program::new(program, arguments, self.root())
    }

    /// A bash script, to be run in this directory. It finds the program in `$BYKEY`.
    pub fn shell(&self, script: &str) -> Program {
        self.program("bash", "-o pipefail -c").arg(script).env("BYKEY", BYKEY)
    }
}
