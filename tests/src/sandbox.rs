//! One user's world: a folder, an AWS account, a namespace and a proxy, with nothing from outside.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use crate::proxy::Proxy;
use crate::{Aws, Binaries, Cluster, Lab, Worker, checkout};

const PATIENCE: Duration = Duration::from_secs(300);

pub struct Sandbox {
    /// Unique in the lab, and the name of a namespace that no run owns. Files say `NS` for it.
    pub name: String,
    pub aws: Aws,
    pub cluster: Cluster,
    pub proxy: Proxy,
    folder: TempDir,
    environment: Mutex<BTreeMap<String, String>>,
}

/// Waits until `holds`, and fails the test if that never comes.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl Sandbox {
    pub fn new(lab: &Lab, binaries: &Binaries) -> Self {
        let account = format!("0{:011}", fastrand::u64(..100_000_000_000));
        let name = format!("t{}", &account[2..]);
        lab.cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        let aws =
            Aws { url: lab.aws_url.clone(), account: account.clone(), region: "us-east-1".into() };
        let (proxy, folder) = (
            Proxy::start(lab, &aws),
            TempDir::with_prefix("quittance sandbox ").expect("there is room"),
        );
        let within = |path: &str| folder.path().join(path).display().to_string();
        let search_path = format!(
            "{}:{}:{}:/usr/bin:/bin",
            binaries.0.display(),
            lab.kubernetes_tools.display(),
            checkout().join("tests/lab/bin").display()
        );
        let environment = [
            ("PATH", search_path),
            ("HOME", within("home")),
            ("TMPDIR", within("home")),
            ("KUBECONFIG", within("home/kubeconfig")),
            ("AWS_ENDPOINT_URL", proxy.aws_url.clone()),
            ("AWS_ACCESS_KEY_ID", account),
            ("AWS_SECRET_ACCESS_KEY", "lab".into()),
            ("AWS_REGION", "us-east-1".into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ];
        let sandbox = Self {
            name,
            aws,
            cluster: lab.cluster.clone(),
            environment: Mutex::new(environment.map(|(name, value)| (name.into(), value)).into()),
            proxy,
            folder,
        };
        sandbox.log_in(&json!({"token": "admin"}));
        sandbox
    }

    /// Writes the kubeconfig, with `user` as its credentials.
    pub fn log_in(&self, user: &Value) {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {"server": self.proxy.cluster_url}}],
            "users": [{"name": "lab", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": self.name}}],
        });
        self.write_bytes("home/kubeconfig", config.to_string());
    }

    pub fn set(&self, name: &str, value: &str) {
        self.environment.lock().expect("no test panicked here").insert(name.into(), value.into());
    }

    pub fn unset(&self, name: &str) {
        self.environment.lock().expect("no test panicked here").remove(name);
    }

    pub fn environment(&self) -> BTreeMap<String, String> {
        self.environment.lock().expect("no test panicked here").clone()
    }

    /// Lets commands find the programs of one of the lab's groups.
    pub fn add_tools(&self, group: &str) {
        self.set(
            "PATH",
            &format!("{}:{}", self.environment()["PATH"], crate::tool(group).display()),
        );
    }

    /// Lets commands find OpenTofu, and lets that find its AWS provider.
    pub fn add_opentofu(&self) {
        self.add_tools("opentofu");
        let plugins = crate::tool("opentofu").with_file_name("plugins");
        let mirror =
            format!("provider_installation {{\n  filesystem_mirror {{ path = {plugins:?} }}\n}}\n");
        self.write_bytes("home/.tofurc", mirror);
        self.set("CHECKPOINT_DISABLE", "1");
        // The provider's socket goes there, and a socket's path must be short.
        self.set("TMPDIR", "/tmp");
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// `NS` and `ACCOUNT` become the sandbox's own.
    pub fn fill(&self, text: &str) -> String {
        let words = text.split_inclusive(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        let fill = |word: &str| match word.trim_end_matches(|it: char| !it.is_ascii_alphanumeric())
        {
            "NS" => word.replace("NS", &self.name),
            "ACCOUNT" => word.replace("ACCOUNT", &self.aws.account),
            _ => word.into(),
        };
        words.map(fill).collect()
    }

    pub fn write(&self, relative: &str, text: &str) {
        self.write_bytes(relative, self.fill(text));
    }

    pub fn write_bytes(&self, relative: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().expect("it is in the sandbox"))
            .and_then(|()| fs::write(path, bytes))
            .expect("there is room");
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative))
            .unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    pub fn copy_example(&self, name: &str) {
        let source = checkout().join("docs/examples").join(name);
        self.shell(&format!("cp -R '{}/.' .", source.display())).exits(0);
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .envs(self.environment())
            .current_dir(self.folder.path())
            .stdin(Stdio::null());
        command
    }

    /// Starts a shell command line.
    pub fn spawn_shell(&self, line: &str) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("there is room"));
        let sink = |file: &NamedTempFile| {
            File::options().append(true).open(file.path()).expect("it was just made")
        };
        let child = self
            .command("/bin/sh")
            .args(["-c", &self.fill(line)])
            .stdout(sink(&stdout))
            .stderr(sink(&stderr))
            .spawn();
        Running { child: child.expect("there is a shell"), line: line.into(), stdout, stderr }
    }

    pub fn shell(&self, line: &str) -> Ran {
        self.spawn_shell(line).wait()
    }

    /// Starts `quittance`, as the process that the proxy's faults go to.
    pub fn spawn(&self, arguments: &str) -> Running {
        let running = self.spawn_shell(&format!("exec quittance {arguments}"));
        self.proxy.aim_at(running.child.id());
        running
    }

    pub fn quittance(&self, arguments: &str) -> Ran {
        let ran = self.spawn(arguments).wait();
        self.proxy.aim_at(0);
        ran
    }

    /// All that is in the account's first region and in the sandbox's namespace.
    pub fn contents(&self) -> Vec<String> {
        [self.aws.contents(), self.cluster.contents(&self.name)].concat()
    }

    pub fn worker(&self, table: &str, job_id: &str) -> Worker {
        let (aws, cluster, namespace) = (self.aws.clone(), self.cluster.clone(), self.name.clone());
        Worker {
            aws,
            cluster,
            namespace,
            table: table.into(),
            job_id: job_id.into(),
            copies_marks: false,
        }
    }
}

impl Drop for Sandbox {
    /// The product does without some permissions, so a test need not fail by itself for want of one.
    fn drop(&mut self) {
        let missing = self.proxy.harsh().missing_permissions();
        assert!(
            missing.is_empty() || std::thread::panicking(),
            "the published policy lacks {missing:?}"
        );
    }
}

pub struct Running {
    child: Child,
    line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal)
            .expect("the process has not been reaped");
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.stderr.path()).unwrap_or_default()).into()
    }

    #[track_caller]
    pub fn await_line(&mut self, text: &str) {
        eventually(&format!("`{text}` is printed"), || {
            let ended = self.child.try_wait().expect("it is our child").is_some();
            let printed = self.stderr().contains(text);
            assert!(
                printed || !ended,
                "`{}` ended without printing `{text}`:\n{}",
                self.line,
                self.stderr()
            );
            printed
        });
    }

    pub fn wait(mut self) -> Ran {
        let deadline = Instant::now() + PATIENCE;
        let status = loop {
            match self.child.try_wait().expect("it is our child") {
                Some(status) => break status,
                None => assert!(
                    Instant::now() < deadline,
                    "`{}` never ended:\n{}",
                    self.line,
                    self.stderr()
                ),
            }
            std::thread::sleep(Duration::from_millis(10));
        };
        let stdout =
            String::from_utf8_lossy(&fs::read(self.stdout.path()).unwrap_or_default()).into();
        Ran { line: self.line.clone(), code: status.code(), stdout, stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct Ran {
    line: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` ended with {:?}\n{}{}", self.line, self.code, self.stderr, self.stdout)
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit {code}, but {self}");
        self
    }

    #[track_caller]
    pub fn was_killed(self) -> Self {
        assert!(self.code.is_none(), "expected a kill, but {self}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "expected `{text}`, but {self}"
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "expected no `{text}`, but {self}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }
}
