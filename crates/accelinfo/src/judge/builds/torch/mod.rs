//! PyTorch's own builds: which one to install, and how an installed one runs. docs/pytorch.md gives the rules.

mod advice;
mod choice;
mod explain;
mod installed;
pub(crate) mod intel;
mod names;
mod table;
mod wheel;

pub(crate) use advice::advise;
pub use advice::{TorchAdvice, TorchBuild, TorchRequest};
pub(crate) use explain::OVERRIDE;
pub use installed::InstalledTorch;
pub(crate) use names::{Flavour, PythonVersion};
pub use names::{TorchPlatform, TorchVersion};
pub(super) use table::table;
pub(crate) use wheel::Wheel;
