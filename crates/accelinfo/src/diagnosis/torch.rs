//! Whether an environment's torch can use the visible GPUs.

use super::{Diagnosis, PythonEnvironment};
use crate::builds::torch::{TorchAdvice, TorchPlatform, TorchRequest, Wheel, advise};
use crate::builds::{Compatibility, stand_in_for};
use crate::model::{Device, Kind, Note, NoteKind, Snapshot, Survey};

/// What the check says of one GPU.
struct Outcome {
    check: Option<bool>,
    note: Option<Note>,
}

impl Diagnosis {
    /// Adds whether the torch of `python` can use the visible GPUs, and if not, which to install.
    ///
    /// `snapshot` is the one that was diagnosed. Find the environment with
    /// [`Probe::python_environment`](crate::Probe::python_environment).
    #[must_use]
    pub fn with_python(mut self, snapshot: &Snapshot, python: PythonEnvironment) -> Self {
        let mut gpus = Vec::new();
        for status in &snapshot.devices {
            if status.device.kind == Kind::Gpu && self.visible.contains(&status.device.id) {
                gpus.push(status.device.clone());
            }
        }
        let platform = TorchPlatform::of(snapshot);
        let mut request = TorchRequest::new().platform(platform);
        request.python = python
            .version
            .as_deref()
            .and_then(|version| version.parse().ok());
        let advice = advise(&Survey::new(gpus.clone()), &request);

        let mut notes = Vec::new();
        match python
            .torch
            .as_ref()
            .and_then(|torch| torch.wheel(platform))
        {
            Some(wheel) => {
                for gpu in &gpus {
                    let outcome = judge(&wheel, gpu, &gpus, &advice);
                    notes.extend(outcome.note.map(|note| note.with_device(gpu.id)));
                    self.set_torch_check(gpu, outcome.check);
                }
            }
            None => {
                let note = Note::new(
                    NoteKind::BuildUnusable,
                    format!("{} has no torch", python.path),
                );
                notes.push(note.with_fix(fix(&advice, None)));
                for gpu in &gpus {
                    self.set_torch_check(gpu, Some(false));
                }
            }
        }
        self.notes.extend(notes);
        self.python = Some(python);
        self.torch_advice = Some(advice);
        self.ok = self.is_ok(snapshot);
        self
    }

    fn set_torch_check(&mut self, gpu: &Device, check: Option<bool>) {
        for examined in &mut self.devices {
            if examined.id == gpu.id {
                examined.checks.torch = check;
            }
        }
    }
}

fn judge(wheel: &Wheel, gpu: &Device, all: &[Device], advice: &TorchAdvice) -> Outcome {
    let verdict = wheel.judge(gpu);
    let noted = |check, kind, words: &str, fix: String| {
        let note = Note::new(kind, format!("{wheel} {words}: {}", verdict.reason));
        Outcome {
            check,
            note: Some(note.with_fix(fix)),
        }
    };
    let remedy = || workaround(wheel, gpu, advice).unwrap_or_else(|| fix(advice, Some(wheel)));
    let is_own_vendor = wheel.flavour.vendor() == Some(gpu.vendor);
    let runs_on = |other: &Device| wheel.judge(other).runs >= Compatibility::Unknown;
    let serves_a_discrete_gpu = all
        .iter()
        .any(|other| !other.is_unified() && runs_on(other));

    match verdict.runs {
        Compatibility::Native => Outcome {
            check: Some(true),
            note: None,
        },
        Compatibility::Ptx => noted(
            Some(true),
            NoteKind::BuildDoubtful,
            "starts slowly",
            remedy(),
        ),
        Compatibility::Unknown => {
            let fix = format!("try it; if it fails, {}", remedy());
            noted(None, NoteKind::BuildDoubtful, "cannot be judged", fix)
        }
        // A desktop's own graphics, beside the card that is meant for the job.
        _ if is_own_vendor && gpu.is_unified() && serves_a_discrete_gpu => noted(
            None,
            NoteKind::BuildDoubtful,
            "will not run",
            "hide that GPU with a mask".to_owned(),
        ),
        _ if is_own_vendor => noted(
            Some(false),
            NoteKind::BuildUnusable,
            "will not run",
            remedy(),
        ),
        // A build serves one vendor. That is a fault only if it leaves a GPU that is worth using for none as good.
        _ if serves_a_discrete_gpu || !is_worth_a_build(gpu, advice) => Outcome {
            check: None,
            note: None,
        },
        _ => noted(
            Some(false),
            NoteKind::BuildUnusable,
            "will not use this GPU",
            remedy(),
        ),
    }
}

/// Not so an integrated GPU that only a workaround can use, nor any for which the advice is another build.
fn is_worth_a_build(gpu: &Device, advice: &TorchAdvice) -> bool {
    if advice.torch.is_none() {
        return advice.notes.iter().any(|note| note.device == Some(gpu.id));
    }
    advice.devices.contains(&gpu.id) && (advice.env.is_empty() || !gpu.is_unified())
}

/// Where the advice needs an override anyway, the installed build may do with that alone.
fn workaround(wheel: &Wheel, gpu: &Device, advice: &TorchAdvice) -> Option<String> {
    let (name, value) = advice.env.first_key_value()?;
    let overridden = Device {
        arch_override: gpu.arch.as_ref().and_then(stand_in_for),
        ..gpu.clone()
    };
    let is_enough = advice.devices.contains(&gpu.id) && wheel.judge(&overridden).runs.is_usable();
    is_enough.then(|| format!("as a workaround set {name}={value}"))
}

fn fix(advice: &TorchAdvice, installed: Option<&Wheel>) -> String {
    let (Some(build), Some(command)) = (&advice.torch, &advice.pip_command) else {
        let reasons: Vec<&str> = advice
            .notes
            .iter()
            .map(|note| note.message.as_str())
            .collect();
        let first = reasons.first().unwrap_or(&"no build is known to do");
        return format!("{first}; `accelinfo targets --torch` says more");
    };
    let mut steps = Vec::new();
    let is_installed = |wheel: &Wheel| {
        wheel.version == build.version && wheel.flavour.to_string() == build.flavour
    };
    match installed {
        None => steps.push(format!("run `{command}`")),
        // pip takes a build of the same release, in any flavour, for the one that is asked for.
        Some(wheel) if !is_installed(wheel) => {
            steps.push(format!("run `pip uninstall torch`, then `{command}`"))
        }
        Some(_) => {}
    }
    for (name, value) in &advice.env {
        steps.push(format!("as a workaround set {name}={value}"));
    }
    if steps.is_empty() {
        return "no other build does better; `accelinfo targets --torch` says more".to_owned();
    }
    steps.join(", and ")
}
