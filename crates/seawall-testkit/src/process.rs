//! Server processes and their directories, which do not outlive the test even if it is killed.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;
use tempfile::TempDir;

use crate::eventually_blocking;

/// Runs a shell command if this process dies, which closes the pipe that the shell waits on.
struct Watchdog(Child);

impl Watchdog {
    fn new(script: &str, argument: impl AsRef<OsStr>) -> Self {
        let spawned = Command::new("sh")
            .args(["-c", &format!("read -r _; {script}"), "watchdog"])
            .arg(argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        Self(spawned.expect("cannot run sh"))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// A temporary directory.
pub(crate) struct Scratch {
    directory: TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    pub fn new() -> Self {
        let directory = TempDir::with_prefix("seawall-").expect("cannot make a directory");
        // The pause lets the server die first.
        let _watchdog = Watchdog::new(r#"sleep 2; rm -rf "$1""#, directory.path());
        Self { directory, _watchdog }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.directory).stdin(Stdio::null());
        command
    }

    /// Databases refuse to run as root, so root hands the directory to `nobody`.
    pub fn unprivileged(self) -> Self {
        if self.owner().0 == 0 {
            let id = |flag| output(Command::new("id").args([flag, "nobody"])).ok()?.parse().ok();
            chown(&self.directory, id("-u"), id("-g")).expect("cannot hand over the directory");
        }
        self
    }

    pub fn command_as_owner(&self, program: impl AsRef<OsStr>) -> Command {
        let (mut command, (user, group)) = (self.command(program), self.owner());
        command.uid(user).gid(group);
        command
    }

    fn owner(&self) -> (u32, u32) {
        let metadata = fs::metadata(&self.directory).expect("the directory is gone");
        (metadata.uid(), metadata.gid())
    }
}

/// A server that can be stopped and started again.
pub(crate) struct Process {
    stop_signal: &'static str,
    running: Mutex<Option<(Child, Watchdog)>>,
}

impl Process {
    pub fn stopped_by(stop_signal: &'static str) -> Self {
        Self { stop_signal, running: Mutex::new(None) }
    }

    /// Stops the server if it runs, starts it, and waits until it is ready.
    pub fn start(&self, mut command: Command, log: &Path, mut is_ready: impl FnMut() -> bool) {
        self.stop();
        let file = File::create(log).expect("cannot make the log file");
        command.stdout(file.try_clone().expect("cannot share the log file"));
        let spawned = command.stderr(file).spawn();
        let program = command.get_program().display();
        let child = spawned.unwrap_or_else(|error| panic!("{}", missing(&command, &error)));
        let script = format!(r#"kill -s {} "$1""#, self.stop_signal);
        let watchdog = Watchdog::new(&script, child.id().to_string());

        let mut running = self.running.lock();
        let (child, _) = running.insert((child, watchdog));
        eventually_blocking(&format!("{program} is ready"), || {
            if let Ok(Some(status)) = child.try_wait() {
                let log = fs::read_to_string(log).unwrap_or_default();
                panic!("{program} ended with {status}:\n{log}");
            }
            is_ready()
        });
    }

    /// Does nothing if the server has ended, as its id may be another's by now.
    pub fn signal(&self, name: &str) {
        if let Some((child, _)) = &mut *self.running.lock()
            && let Ok(None) = child.try_wait()
        {
            let kill = format!("kill -s {name} {}", child.id());
            output(Command::new("sh").args(["-c", &kill])).expect("cannot signal the server");
        }
    }

    pub fn stop(&self) {
        self.signal(self.stop_signal);
        if let Some((mut child, _watchdog)) = self.running.lock().take() {
            _ = child.wait();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

/// What the program printed, or its complaint.
pub(crate) fn output(command: &mut Command) -> Result<String, String> {
    let ran = command.output();
    let ran = ran.unwrap_or_else(|error| panic!("{}", missing(command, &error)));
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
    match ran.status.success() {
        true => Ok(text(&ran.stdout)),
        false => Err(format!("{}\n{}", text(&ran.stderr), text(&ran.stdout))),
    }
}

fn missing(command: &Command, error: &std::io::Error) -> String {
    let program = command.get_program().display();
    format!("cannot run {program}: {error}. scripts/test installs the servers that tests need")
}

/// The first of `places`, then of the `PATH`, that holds the program.
pub(crate) fn find_program(name: &str, places: impl IntoIterator<Item = PathBuf>) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = places.into_iter().chain(std::env::split_paths(&path));
    let found = places.map(|place| place.join(name)).find(|it| it.is_file());
    found.unwrap_or_else(|| name.into())
}
