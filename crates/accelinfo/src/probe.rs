//! Where to look and what looking may do, with no global state.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io, process};

use crate::discovery::Machine;
use crate::judge::diagnosis::Diagnosis;
#[cfg(feature = "models")]
use crate::judge::fit::{self, Fit, FitRequest};
#[cfg(feature = "programs")]
use crate::judge::packages::{Program, PythonEnvironment};
use crate::judge::placement::{self, Placement, Refusal, Request};
use crate::launch::lease::Leases;
use crate::model::{Snapshot, Survey, Vendor};
use crate::monitor::Monitor;
use crate::simulate::{Rig, SIMULATE_VAR};
use crate::system::{Contact, Env, Files, LONGEST_WAIT, Pass, RemoteTool, System};
use crate::{Error, capture, host};

/// A machine to ask: this one, a captured one or a simulated one. It caches nothing.
#[derive(Clone)]
pub struct Probe {
    pub(crate) machine: Machine,
}

/// The settings of a [`Probe`].
#[derive(Clone, Default)]
#[must_use]
pub struct ProbeBuilder {
    system: System,
    sysroot: Option<PathBuf>,
    rig: Option<String>,
    seed: u64,
}

impl Probe {
    /// Starts from this machine and this process's environment.
    pub fn builder() -> ProbeBuilder {
        ProbeBuilder::default()
    }

    /// Returns whether a rig stands in for the hardware.
    pub fn is_simulated(&self) -> bool {
        self.machine.is_simulated()
    }

    /// Returns what is installed. Like [`survey`](crate::survey()), it leaves nothing behind.
    pub fn survey(&self) -> Survey {
        self.machine.survey()
    }

    /// Returns what the runtimes will see, each in its own order.
    pub fn survey_visible(&self) -> Survey {
        self.survey().visible()
    }

    /// Returns what a build for one vendor can use. `None` filters nothing.
    pub fn survey_visible_for(&self, vendor: impl Into<Option<Vendor>>) -> Survey {
        self.survey_visible().for_vendor(vendor)
    }

    /// Makes a monitor. It touches no driver until it is first asked something.
    pub fn monitor(&self) -> Monitor {
        Monitor::of(self.machine.clone())
    }

    /// Chooses devices for a job from `snapshot`, and writes the masks that select them.
    ///
    /// Only this probe's environment is read. The masks written never widen those in it.
    /// A [`visible`](crate::Report::visible) snapshot gives the same answer as the whole one.
    ///
    /// # Errors
    ///
    /// When too few devices qualify, with the reason for each.
    pub fn place(&self, snapshot: &Snapshot, request: &Request) -> Result<Placement, Refusal> {
        placement::place(snapshot, request, &self.machine.system.env)
    }

    /// Like [`Snapshot::diagnose`], and also checks what each runtime needs beyond its driver.
    ///
    /// That is its device nodes, its variables and the library that the loader would find. Files
    /// are read, and no library is loaded. A rig has none of these, so they stay unknown.
    pub fn diagnose(&self, snapshot: &Snapshot, vendor: impl Into<Option<Vendor>>) -> Diagnosis {
        let vendor = vendor.into();
        let mut diagnosis = snapshot.diagnose(vendor);
        if !self.machine.is_simulated() && !snapshot.simulated {
            diagnosis.inspect(&self.machine.system, snapshot, vendor);
        }
        diagnosis
    }

    /// Returns the machine's leases, in the folder that this probe's environment names or the usual one.
    pub fn leases(&self) -> Leases {
        Leases::new(self.machine.system.env.clone())
    }

    /// Saves this machine in `dir` so that it replays elsewhere, and returns the saved snapshot.
    ///
    /// The host's name, users, serial numbers and process names are replaced by pseudonyms.
    ///
    /// # Errors
    ///
    /// If `dir` is not empty, or cannot be written.
    pub fn capture(&self, dir: impl AsRef<Path>) -> Result<Snapshot, Error> {
        capture::capture(&self.machine, dir.as_ref())
    }
}

/// These read this machine's own files, whatever the rig or the sysroot. They load and import nothing.
#[cfg(feature = "programs")]
impl Probe {
    /// Reads the GPU packages of a Python environment, for [`Diagnosis::with_python`].
    ///
    /// `path` is an interpreter or an environment's folder, and `None` is the activated environment or else the
    /// Python on `PATH`. The interpreter is run to ask where its packages are.
    ///
    /// # Errors
    ///
    /// If there is no such Python, or its torch is too broken to tell its version.
    pub fn python_environment(&self, path: Option<&Path>) -> Result<PythonEnvironment, Error> {
        crate::programs::python::read(&Pass::new(&self.machine.system, Contact::Tools), path)
    }

    /// Reads the environment that `VIRTUAL_ENV` or `CONDA_PREFIX` names, if there is one and it has GPU packages.
    ///
    /// # Errors
    ///
    /// As for [`python_environment`](Self::python_environment).
    pub fn activated_python_environment(&self) -> Result<Option<PythonEnvironment>, Error> {
        crate::programs::python::read_activated(&Pass::new(&self.machine.system, Contact::Tools))
    }

    /// Reads an executable or a library and what it would load, for [`Diagnosis::with_program`].
    ///
    /// # Errors
    ///
    /// If there is no such file, here or on `PATH`, or it is no binary for Linux or Windows.
    pub fn program(&self, path: impl AsRef<Path>) -> Result<Program, Error> {
        crate::programs::program::read(
            &Pass::new(&self.machine.system, Contact::Tools),
            path.as_ref(),
        )
    }
}

#[cfg(feature = "models")]
impl Probe {
    /// Says whether a model fits for inference, and on which of the devices that [`Leases::place`] would give now.
    ///
    /// `model` is a GGUF file, safetensors or their folder, a `config.json`, or a name in Hugging Face's cache.
    /// Only headers are read. It waits for a [`Monitor`]'s snapshot, so build the probe
    /// [`for_request`](ProbeBuilder::for_request).
    ///
    /// ```no_run
    /// use accelinfo::{FitRequest, FitVerdict, Probe, Request};
    ///
    /// let probe = Probe::builder().for_request(&Request::new(1)).build()?;
    /// let fit = probe.fit("model.gguf", &FitRequest::new().context(32768))?;
    /// if fit.verdict == FitVerdict::Fits {
    ///     println!("it takes {} GPUs", fit.devices.len());
    /// }
    /// # Ok::<(), accelinfo::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the model cannot be read, the request does not suit it, or the lease folder cannot be used.
    pub fn fit(&self, model: impl AsRef<Path>, request: &FitRequest) -> Result<Fit, Error> {
        let monitor = self.monitor();
        let read = || monitor.snapshot_when_ready(|_| std::ops::ControlFlow::Continue(()));
        Ok(self.fit_with(model, request, read)?.0)
    }

    /// Like [`fit`](Self::fit), on what `read` gives, and also returns the snapshot that was judged.
    /// It reads again if all that stands in the way may be the load of a job that has just ended.
    ///
    /// # Errors
    ///
    /// As for [`fit`](Self::fit).
    pub fn fit_with(
        &self,
        model: impl AsRef<Path>,
        request: &FitRequest,
        mut read: impl FnMut() -> Snapshot,
    ) -> Result<(Fit, Snapshot), Error> {
        let model = crate::weights::read(model.as_ref(), request.dtype, &self.machine.system.env)?;
        let judge = |snapshot: &Snapshot| {
            self.leases().with_place(snapshot, |place| {
                fit::judge(&model, request, snapshot, place)
            })
        };
        let mut snapshot = read();
        let (mut fit, pause) = judge(&snapshot)?;
        if let Some(pause) = pause {
            std::thread::sleep(pause);
            snapshot = read();
            fit = judge(&snapshot)?.0;
        }
        Ok((fit, snapshot))
    }
}

impl ProbeBuilder {
    /// Reads every path under `dir`. This machine's tools and libraries are then left alone, unless named.
    pub fn sysroot(self, dir: impl Into<PathBuf>) -> Self {
        Self {
            sysroot: Some(dir.into()),
            ..self
        }
    }

    /// Looks for vendor tools in `dir` instead of on `PATH`. A tool found there is always tried.
    pub fn tools(mut self, dir: impl Into<PathBuf>) -> Self {
        self.system.tools_dir = Some(dir.into());
        self
    }

    /// Reads another machine through one vendor's tool, such as `nvidia-smi`, and nothing of this one.
    ///
    /// `run` is given the tool's arguments, and bounds its own time and output. An error of the kind
    /// `TimedOut` counts as a hung driver. With no files to read, much is unknown, such as who the
    /// processes are. Masks apply only if [`env`](Self::env) is set after this.
    ///
    /// ```no_run
    /// use std::process::Command;
    ///
    /// let probe = accelinfo::Probe::builder()
    ///     .remote_tool("nvidia-smi", |arguments| {
    ///         Command::new("docker").args(["exec", "trainer", "nvidia-smi"]).args(arguments).output()
    ///     })
    ///     .build()?;
    /// println!("{} GPUs", probe.survey().devices.len());
    /// # Ok::<(), accelinfo::Error>(())
    /// ```
    pub fn remote_tool(
        mut self,
        name: impl Into<String>,
        run: impl Fn(&[&str]) -> io::Result<process::Output> + Send + Sync + 'static,
    ) -> Self {
        self.system = System {
            remote_tool: Some(RemoteTool {
                name: name.into(),
                runner: Arc::new(run),
            }),
            files: Files::out_of_reach(),
            env: Env::Given(Default::default()),
            live: false,
            leases: false,
            name_service: None,
            ..self.system
        };
        self
    }

    /// Names the NVML library that a [`Monitor`] loads. It is always tried.
    pub fn nvml(mut self, file: impl Into<PathBuf>) -> Self {
        self.system.nvml = Some(file.into());
        self
    }

    /// Uses these variables, and none of the process's own.
    ///
    /// That goes for `ACCELINFO_LEASE_DIR` too: if the machine's launches set it,
    /// pass it on here, or this probe will not see their leases.
    pub fn env(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.system.env = Env::Given(
            variables
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        );
        self
    }

    /// Like [`env`](Self::env), but asks `lookup` each time that a variable is needed.
    ///
    /// It suits a program whose other threads change the environment from C, which makes reading that unsafe.
    pub fn env_lookup(
        mut self,
        lookup: impl Fn(&str) -> Option<OsString> + Send + Sync + 'static,
    ) -> Self {
        self.system.env = Env::Asked(Arc::new(lookup));
        self
    }

    /// Replaces the hardware with a rig: one of [`PRESETS`](crate::PRESETS), a JSON file or JSON text.
    pub fn simulate(self, rig: impl Into<String>) -> Self {
        Self {
            rig: Some(rig.into()),
            ..self
        }
    }

    /// Varies a preset's UUIDs, host name and workload. The default is 0.
    pub fn simulation_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets how long a vendor tool may run, and how long one driver call may take before
    /// [`Monitor::snapshot_within`] counts it as hung. The default is five seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.system.timeout = timeout.min(LONGEST_WAIT);
        self
    }

    /// Allows waking a sleeping card to read it. Off by default.
    pub fn wake(mut self, wake: bool) -> Self {
        self.system.wake = wake;
        self
    }

    /// Lets a [`Monitor`] ask Metal for Apple's memory limits. Off by default, as it is unsafe before `fork`.
    pub fn metal(mut self, metal: bool) -> Self {
        self.system.metal = metal;
        self
    }

    /// Lets a [`Monitor`] on a Mac use private interfaces: for the GPU's processes, and with the cargo
    /// feature `apple-private` for its power, clock and temperature. Off by default, as they can change
    /// with macOS, and the first snapshot then takes over a second.
    pub fn apple_private(mut self, apple_private: bool) -> Self {
        self.system.apple_private = apple_private;
        self
    }

    /// Sets whether snapshots list processes. On by default.
    pub fn processes(mut self, processes: bool) -> Self {
        self.system.processes = processes;
        self
    }

    /// Gives each process its [`arguments`](crate::Process::arguments) and parents. Off by default,
    /// as they can hold secrets. A capture never has them.
    pub fn arguments(mut self, arguments: bool) -> Self {
        self.system.arguments = arguments;
        self
    }

    /// Sets whether snapshots show leases and the queue. On by default. [`Leases`] respects them either way.
    pub fn leases(mut self, leases: bool) -> Self {
        self.system.leases = leases;
        self
    }

    /// Gives each snapshot a [`topology`](crate::Report::topology), by which devices are then chosen.
    /// Off by default. It is read once, and kept like the other static facts.
    pub fn topology(mut self, topology: bool) -> Self {
        self.system.topology = topology;
        self
    }

    /// Has a [`Monitor`] read what the SMs, the tensor cores and the memory of NVIDIA's GPUs do, from
    /// Hopper on. Off by default, as it may disturb a profiler. It takes two readings.
    ///
    /// ```
    /// let probe = accelinfo::Probe::builder().simulate("dgx-h100").activity(true).build()?;
    /// let snapshot = probe.monitor().snapshot_with_rates(std::time::Duration::from_secs(2));
    /// assert!(snapshot.devices[0].sample.as_ref().unwrap().sm_active_percent.is_some());
    /// # Ok::<(), accelinfo::Error>(())
    /// ```
    pub fn activity(mut self, activity: bool) -> Self {
        self.system.activity = activity;
        self
    }

    /// Has snapshots take [`grants`](crate::DeviceStatus::grants) from the files that a scheduler's
    /// scripts write in `dir` for dcgm-exporter or jobstats.
    pub fn job_map(mut self, dir: impl Into<PathBuf>) -> Self {
        self.system.job_map = Some(dir.into());
        self
    }

    /// Has a [`Monitor`] listen for NVIDIA's Xid errors. Off by default, as it hears only those
    /// after its first snapshot, and so suits a program that keeps running.
    pub fn events(mut self, events: bool) -> Self {
        self.system.events = events;
        self
    }

    /// Sets whether snapshots read past Xid errors from the kernel's log. By default they do wherever
    /// this process may. With `true`, a note also says so where it may not.
    pub fn kernel_log(mut self, kernel_log: bool) -> Self {
        self.system.kernel_log = Some(kernel_log);
        self
    }

    /// Has a [`Monitor`] on Linux keep the faults, Xid errors and boards that it has seen in `dir`, where
    /// a later one finds them until the machine reboots. A folder that another user can write is not used.
    pub fn state_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.system.state_dir = Some(dir.into());
        self
    }

    /// Has the fixes in reports and topologies [name the command's flags](crate::Note::name_flags). Off by default.
    pub fn name_flags(mut self, name_flags: bool) -> Self {
        self.system.names_flags = name_flags;
        self
    }

    /// Lets a [`Monitor`]'s waits for its threads be ended, as by Ctrl-C. A waiting thread calls `check` a
    /// few times a second. Once that is true, the method returns with what it has.
    pub fn interrupt_if(mut self, check: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.system.interrupt = Some(Arc::new(check));
        self
    }

    /// Sets whether the host's available memory, and so that of unified devices, is held to this
    /// process's cgroup limit. On by default. Turn it off to report on the machine for others.
    pub fn cgroup_limit(mut self, respect: bool) -> Self {
        self.system.cgroup_limit = respect;
        self
    }

    /// Sets [`wake`](Self::wake), [`topology`](Self::topology) and [`processes`](Self::processes) as
    /// choosing devices for `request` needs them.
    pub fn for_request(self, request: &Request) -> Self {
        // A job will wake its card anyway. Finding every process can take long, and few choices need it.
        self.wake(true)
            .topology(true)
            .processes(request.needs_processes())
    }

    /// Sets what [`Snapshot::check`] needs: cards are woken, and processes, leases and a scheduler's
    /// variables are passed over. Call it after [`env`](Self::env).
    pub fn for_check(self) -> Self {
        // A prolog has its job's variables, and yet sees every device.
        let env = self.system.env.clone();
        self.env_lookup(move |name| {
            env.get_os(name)
                .filter(|_| !host::JOB_VARIABLES.contains(&name))
        })
        .wake(true)
        .processes(false)
        .leases(false)
    }

    /// Replaces the clock behind rates, cached reads and moving presets. Deadlines keep to real time.
    pub fn clock(mut self, now: impl Fn() -> Instant + Send + Sync + 'static) -> Self {
        self.system.clock = Arc::new(now);
        self
    }

    /// Checks the settings. Without [`simulate`](Self::simulate), a rig in [`SIMULATE_VAR`] is used.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) for a folder that does not exist or a malformed rig.
    pub fn build(self) -> Result<Probe, Error> {
        let mut system = self.system;
        if let Some(dir) = self.sysroot {
            if dir.join("snapshot.json").is_file() && dir.join("root").is_dir() {
                return Err(Error::invalid(format!(
                    "{} is a whole capture; the sysroot is its root folder",
                    dir.display()
                )));
            }
            system.files = Files::under(existing_folder("sysroot", &dir)?);
            system.live = false;
            system.name_service = None;
        }
        if let Some(dir) = &system.tools_dir {
            system.tools_dir = Some(existing_folder("tools folder", dir)?);
        }
        // The loader would search its own path for a bare name, and miss the file in this folder.
        if let Some(file) = &system.nvml
            && let Ok(absolute) = std::path::absolute(file)
            && absolute.is_file()
        {
            system.nvml = Some(absolute);
        }
        let from_variable = system.env.get(SIMULATE_VAR).filter(|rig| !rig.is_empty());
        let rig = match self.rig.or(from_variable) {
            Some(rig) => Some(Arc::new(Rig::load(&rig, self.seed)?)),
            None => None,
        };
        Ok(Probe {
            machine: Machine::new(system, rig),
        })
    }
}

impl Monitor {
    /// Makes a monitor of this machine. Use [`Probe::monitor`] for any other settings.
    ///
    /// # Errors
    ///
    /// If [`SIMULATE_VAR`] is set to a malformed rig.
    pub fn new() -> Result<Self, Error> {
        Ok(Probe::builder().build()?.monitor())
    }
}

fn existing_folder(role: &str, dir: &Path) -> Result<PathBuf, Error> {
    std::fs::read_dir(dir)
        .and_then(|_| std::path::absolute(dir))
        .map_err(|cause| {
            Error::invalid(format!(
                "cannot use {} as the {role}: {cause}",
                dir.display()
            ))
        })
}

impl fmt::Debug for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Probe")
            .field("simulated", &self.machine.is_simulated())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for ProbeBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProbeBuilder")
            .field("sysroot", &self.sysroot)
            .field("rig", &self.rig)
            .finish_non_exhaustive()
    }
}
