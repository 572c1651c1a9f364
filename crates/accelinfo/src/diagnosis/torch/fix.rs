//! What to do about a torch that is missing, or that does not suit a GPU.

use super::Prospects;
use crate::builds::stand_in_for;
use crate::builds::torch::{OVERRIDE, Wheel};
use crate::model::Device;

const MORE: &str = "`accelinfo targets --torch` says more";

impl Prospects {
    /// A change of one variable comes before a new installation.
    pub(super) fn fix(&self, installed: &Wheel, gpu: &Device) -> String {
        let advice = &self.for_this_python;
        let runs_as = |arch_override| {
            let pretended = Device {
                arch_override,
                ..gpu.clone()
            };
            installed.judge(&pretended).runs.is_usable()
        };
        let is_overridden = gpu.arch_override.is_some() && gpu.arch_override != gpu.arch;
        if is_overridden && runs_as(None) {
            return format!("unset {OVERRIDE}");
        }
        if advice.torch.is_some() && advice.devices.is_empty() {
            return format!("no build is known to run on it; {MORE}");
        }
        if advice.torch.is_some() && !advice.devices.contains(&gpu.id) {
            return "hide that GPU with a mask, as the build that suits the others leaves it out"
                .to_owned();
        }
        if let Some(value) = advice.env.get(OVERRIDE)
            && runs_as(gpu.arch.as_ref().and_then(stand_in_for))
        {
            return format!("as a workaround set {OVERRIDE}={value}");
        }
        let mut fix = self.installation(Some(installed));
        if is_overridden && advice.env.is_empty() {
            fix += &format!("; also unset {OVERRIDE}");
        }
        fix
    }

    pub(super) fn installation(&self, installed: Option<&Wheel>) -> String {
        let advice = &self.for_this_python;
        let (Some(build), Some(command)) = (&advice.torch, &advice.pip_command) else {
            return self.why_no_build();
        };
        let is_installed = |wheel: &Wheel| {
            wheel.version == build.version && wheel.flavour.to_string() == build.flavour
        };
        let steps = match installed {
            Some(wheel) if is_installed(wheel) => {
                return format!("no other build does better; {MORE}");
            }
            // pip takes a build of the same release, in any flavour, for the one that is asked for.
            Some(_) => format!("`pip uninstall torch`, then `{command}`"),
            None => format!("`{command}`"),
        };
        let mut fix = format!("activate that environment and run {steps}");
        for (name, value) in &advice.env {
            fix += &format!(", and as a workaround set {name}={value}");
        }
        fix
    }

    fn why_no_build(&self) -> String {
        if let Some(build) = &self.for_any_python.torch {
            return format!(
                "no build for this version of Python is known to do; use one that has torch {}. {MORE}",
                build.version
            );
        }
        match self.for_any_python.notes.first() {
            Some(note) => format!("{}; {MORE}", note.message),
            None => format!("no build is known to do; {MORE}"),
        }
    }
}
