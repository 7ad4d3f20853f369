//! Throwaway layers: views of real folders that can be written, in memory, for as long as a job lasts.
//!
//! Bubblewrap makes these itself only from version 0.11, fails where one cannot be had, and reads the table of
//! mounts again for each mount. So a view and all that is mounted in it are put together just before it starts,
//! in a namespace of the job's own, and it binds the whole.

use std::ffi::{CStr, CString, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;
use nix::sched::CloneFlags;
use nix::sys::stat::{Mode, SFlag, mknod};
use nix::unistd::{chdir, mkdir, symlinkat};

use super::namespace::OwnUser;
use super::policy::Access;
use crate::process::watch::Confine;

/// Where the views are put together. Bubblewrap gives the job another, and so has no use for it.
const STAGE: &CStr = c"/dev/shm";
const MOST_SOCKETS: usize = 64;

/// What bubblewrap's `--dev` gives. Making it here saves about the time that the layers take.
pub(super) const DEV: &str = "/dev/shm/dev";
const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&CStr, &CStr); 5] = [
    (c"/proc/self/fd", c"/dev/shm/dev/fd"),
    (c"/proc/self/fd/0", c"/dev/shm/dev/stdin"),
    (c"/proc/self/fd/1", c"/dev/shm/dev/stdout"),
    (c"/proc/self/fd/2", c"/dev/shm/dev/stderr"),
    (c"pts/ptmx", c"/dev/shm/dev/ptmx"),
];

/// Add to it parents first.
#[derive(Default)]
pub(super) struct Layers {
    /// The outermost folders, each with its view.
    views: Vec<(PathBuf, PathBuf)>,
    /// To be made on the stage.
    folders: Vec<CString>,
    mounts: Vec<Mount>,
}

struct Mount {
    source: CString,
    place: CString,
    kind: Kind,
}

enum Kind {
    /// With overlayfs's options.
    Layer(CString),
    Bind(Access),
    Device,
    Terminals,
}

pub(super) fn stage() -> &'static Path {
    Path::new(OsStr::from_bytes(STAGE.to_bytes()))
}

impl Layers {
    /// Lays one over `folder`. Returns its view, unless it lies in another's.
    pub fn cover(&mut self, folder: &Path) -> Option<PathBuf> {
        let own = format!("{}/{}", stage().display(), self.mounts.len());
        self.folders.extend(["", "-upper", "-work"].map(|part| c_string(format!("{own}{part}"))));
        // As `.`, the folder's name needs no escaping.
        let options = c_string(format!("lowerdir=.,upperdir={own}-upper,workdir={own}-work,userxattr"));
        let view = self.place_of(folder).is_none().then(|| PathBuf::from(own));
        self.views.extend(view.clone().map(|view| (folder.to_owned(), view)));
        self.add(folder, Kind::Layer(options));
        view
    }

    /// Shows the real `path` through the layer that it lies in. False if there is none.
    pub fn expose(&mut self, path: &Path, access: Access) -> bool {
        self.add(path, Kind::Bind(access))
    }

    fn add(&mut self, path: &Path, kind: Kind) -> bool {
        let Some(place) = self.place_of(path) else { return false };
        self.mounts.push(Mount { source: c_string(path), place: c_string(place), kind });
        true
    }

    fn place_of(&self, path: &Path) -> Option<PathBuf> {
        self.views.iter().find_map(|(folder, view)| Some(view.join(path.strip_prefix(folder).ok()?)))
    }

    /// The live sockets in the folders, such as a database's in /tmp. None can be reached through a layer.
    fn sockets(&self) -> Vec<PathBuf> {
        let table = std::fs::read("/proc/net/unix").unwrap_or_default();
        let table = String::from_utf8_lossy(&table);
        let named = table.lines().filter_map(|row| Some(Path::new(&row[row.find('/')?..])));
        let mut named: Vec<_> = named.filter(|path| self.place_of(path).is_some()).collect();
        named.sort();
        named.dedup();
        let is_socket = |path: &PathBuf| path.metadata().is_ok_and(|found| found.file_type().is_socket());
        named.into_iter().flat_map(Path::canonicalize).filter(is_socket).take(MOST_SOCKETS).collect()
    }

    fn add_devices(&mut self) {
        self.folders.extend(["", "/shm", "/pts"].map(|part| c_string(format!("{DEV}{part}"))));
        let devices = DEVICES.into_iter().map(|name| (name, Kind::Device)).chain([("pts", Kind::Terminals)]);
        self.mounts.extend(devices.map(|(name, kind)| Mount {
            source: c_string(format!("/dev/{name}")),
            place: c_string(format!("{DEV}/{name}")),
            kind,
        }));
    }

    /// Makes the views, and [`DEV`].
    pub fn into_confine(mut self) -> Confine {
        self.add_devices();
        let (user, needed) = (OwnUser::new(), self.mounts.len());
        for socket in self.sockets() {
            self.expose(&socket, Access::Read);
        }
        Box::new(move || {
            // No mount made in a user namespace spreads to the machine's.
            user.enter(CloneFlags::CLONE_NEWNS)?;
            mount(c"tmpfs", STAGE, c"tmpfs", 0, c"")?;
            self.folders.iter().try_for_each(|folder| mkdir(&**folder, Mode::S_IRWXU))?;
            DEVICE_LINKS.into_iter().try_for_each(|(target, link)| symlinkat(target, AT_FDCWD, link))?;
            let (needed, sockets) = self.mounts.split_at(needed);
            needed.iter().try_for_each(Mount::make)?;
            // A server may have gone meanwhile.
            sockets.iter().for_each(|socket| drop(socket.make()));
            Ok(())
        })
    }
}

impl Mount {
    fn make(&self) -> io::Result<()> {
        match &self.kind {
            Kind::Bind(access) => self.bind(*access),
            Kind::Device => {
                mknod(&*self.place, SFlag::S_IFREG, Mode::empty(), 0)?;
                self.bind(Access::Write)
            }
            Kind::Terminals => {
                mount(c"devpts", &self.place, c"devpts", 0, c"newinstance,ptmxmode=0666,mode=620")
            }
            Kind::Layer(options) => {
                chdir(&*self.source)?;
                // The kernel refuses a folder with mounts inside it, which then stays read-only.
                mount(c"overlay", &self.place, c"overlay", 0, options).or_else(|_| self.bind(Access::Read))
            }
        }
    }

    fn bind(&self, access: Access) -> io::Result<()> {
        mount(&self.source, &self.place, c"", libc::MS_BIND | libc::MS_REC, c"")?;
        if access == Access::Write { Ok(()) } else { make_read_only(&self.place) }
    }
}

fn mount(source: &CStr, place: &CStr, kind: &CStr, flags: libc::c_ulong, options: &CStr) -> io::Result<()> {
    // SAFETY: all four are valid C strings.
    let result = unsafe {
        libc::mount(source.as_ptr(), place.as_ptr(), kind.as_ptr(), flags, options.as_ptr().cast())
    };
    Ok(Errno::result(result).map(drop)?)
}

/// With the mounts inside it.
fn make_read_only(place: &CStr) -> io::Result<()> {
    let change =
        libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: the path is a valid C string, and the size is the structure's.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            place.as_ptr(),
            libc::AT_RECURSIVE,
            &raw const change,
            size_of_val(&change),
        )
    };
    Ok(Errno::result(result).map(drop)?)
}

fn c_string(text: impl AsRef<OsStr>) -> CString {
    CString::new(text.as_ref().as_bytes()).expect("no path holds a NUL")
}
