//! Why a card's kernel driver is not bound to it, or cannot start it.
//!
//! Each rule looks for the proof of one cause, and the first that finds its proof gives the card's note.
//! Nothing is read for a card that works. docs/drivers.md lists the causes.

mod card;
mod module;
mod switches;

pub(crate) use switches::off_the_bus;

use std::cell::OnceCell;
use std::sync::Arc;

use super::found::Found;
use super::pci::Function;
use crate::host;
use crate::host::kernel::{self, Installation, Log, Settings};
use crate::model::{Cause, Condition, Device, Kind, Note};
use crate::system::Pass;

pub(crate) const REBUILD_INITRAMFS: &str =
    "rebuild the initramfs (`update-initramfs -u` or `dracut -f`)";

/// What differs between the vendors' kernel drivers.
pub(crate) struct KernelDriver {
    pub module: &'static str,
    /// Whether it comes with the kernel.
    pub is_in_tree: bool,
    /// Whether a card with this PCI device id is its own.
    pub is_for: fn(u16) -> bool,
    /// The drivers that take its cards if they load first.
    pub rivals: &'static [&'static str],
    /// How many windows of memory each of its cards has.
    pub bars: usize,
    /// The causes that are its own.
    pub rules: &'static [Rule],
}

pub(crate) type Rule = fn(&Case) -> Option<Explanation>;

/// These come first, and alone count for a card that is meant for another driver.
const CLAIMS: &[Rule] = &[card::driver_override, card::reserved_for_a_guest];

/// What would remain if all below it were mended comes first, and what is only likely comes last.
const RULES: &[Rule] = &[
    card::bar_unassigned,
    card::does_not_wake,
    module::no_modeset,
    vendors_own,
    module::awaits_reboot,
    module::no_headers,
    module::build_failed,
    module::not_installed,
    switches::profile,
    module::blocked,
    module::missing_symbol,
    module::rejected_signature,
    module::kernel_too_old,
    module::rival,
    module::blacklisted,
    module::secure_boot,
    card::faulty_among_its_like,
    module::probe_failed,
    module::not_loaded,
];

fn vendors_own(case: &Case) -> Option<Explanation> {
    case.driver.rules.iter().find_map(|rule| rule(case))
}

pub(crate) struct Explanation {
    cause: Cause,
    message: String,
    fix: String,
    /// Whether the machine is right to leave the card without this driver.
    is_spare: bool,
}

/// One card that its driver does not drive.
pub(crate) struct Case<'a> {
    pub pass: &'a Pass,
    pub function: Function,
    /// The PCI device ids of the cards that its driver has.
    pub working_ids: &'a [u16],
    driver: &'a KernelDriver,
    machine: &'a MachineFacts,
}

/// What is the same for all cards of one driver.
struct MachineFacts {
    is_in_container: bool,
    is_loaded: bool,
    settings: Settings,
    /// `None` in a container, whose `/lib/modules` is its image's.
    installation: Option<Installation>,
    log: Arc<Log>,
}

/// Gives each of the `cards` that lacks this driver, or that it could not start, the cause in its note.
pub(crate) fn explain(pass: &Pass, driver: &KernelDriver, cards: &mut [Found]) {
    let machine = OnceCell::new();
    let works = |device: &&Device| {
        device.accessible || matches!(device.condition, Condition::Withheld | Condition::Denied)
    };
    let working = cards.iter().map(|card| &card.device).filter(works);
    let working_ids: Vec<u16> = working.filter_map(|device| device.pci_device_id).collect();
    for Found { device, notes, .. } in cards {
        let kinds = device.condition.note_kinds();
        let is_unexplained = |note: &&mut Note| kinds.contains(&note.kind) && note.cause.is_none();
        if let Some(function) = function_to_explain(pass, driver, device)
            && let Some(note) = notes.iter_mut().find(is_unexplained)
        {
            let case = Case {
                pass,
                working_ids: &working_ids,
                function,
                driver,
                machine: machine.get_or_init(|| MachineFacts::read(pass, driver.module)),
            };
            case.explain(device, note);
        }
    }
}

fn function_to_explain(pass: &Pass, driver: &KernelDriver, device: &Device) -> Option<Function> {
    use Condition::*;
    let needs_a_cause = matches!(
        device.condition,
        Unbound | OtherDriver | NotSetUp | Passthrough | NotStarted
    );
    if !needs_a_cause || device.kind != Kind::Gpu || !(driver.is_for)(device.pci_device_id?) {
        return None;
    }
    let function = Function::at(&pass.files, device.pci_address?);
    // An SR-IOV function has no driver on its host by design.
    let is_spare = function.driver.is_none() && pass.files.exists(function.dir.join("physfn"));
    (!is_spare && pass.files.exists(&function.dir)).then_some(function)
}

impl MachineFacts {
    fn read(pass: &Pass, module: &str) -> Self {
        let files = &pass.files;
        let is_in_container = host::is_in_container(pass);
        Self {
            is_in_container,
            is_loaded: kernel::is_loaded(files, module),
            settings: Settings::read(files, is_in_container),
            installation: (!is_in_container)
                .then(|| Installation::read(files, module))
                .flatten(),
            log: pass.once(|| Log::read(files)),
        }
    }
}

impl Case<'_> {
    /// Whether its driver has another card of its model, which rules out all that would hold for both.
    pub fn has_working_twin(&self) -> bool {
        self.function
            .device_id
            .is_some_and(|id| self.working_ids.contains(&id))
    }

    fn explain(&self, device: &mut Device, note: &mut Note) {
        let holder = self.function.driver.as_deref();
        let is_meant_for_another = holder.is_some_and(|holder| {
            holder != self.driver.module && !self.driver.rivals.contains(&holder)
        });
        let rules = if is_meant_for_another { &[] } else { RULES };
        if let Some(mut explanation) = CLAIMS.iter().chain(rules).find_map(|rule| rule(self)) {
            if explanation.is_spare
                && matches!(
                    device.condition,
                    Condition::Unbound | Condition::OtherDriver
                )
            {
                device.condition = Condition::NotSetUp;
            }
            if holder.is_some() {
                explanation.message += &format!("; {}", note.message);
            }
            explanation.put_in(note);
        } else if self.machine.is_in_container && !is_meant_for_another {
            note.fix = Some(
                "run `accelinfo doctor` on the host, where the kernel's modules are".to_owned(),
            );
        }
        if self.machine.is_in_container && note.cause.is_some() {
            note.fix = note.fix.take().map(|fix| format!("on the host, {fix}"));
        }
    }

    pub fn is_in_container(&self) -> bool {
        self.machine.is_in_container
    }

    pub fn is_loaded(&self) -> bool {
        self.machine.is_loaded
            || self.has_working_twin()
            || self.function.driver.as_deref() == Some(self.driver.module)
    }

    /// The module's files for the running kernel, as far as they are known.
    pub fn module_files(&self) -> &[String] {
        self.machine
            .installation
            .as_ref()
            .map_or(&[], |installation| &installation.files)
    }

    /// The latest message in the kernel's log that has these words and this card's address.
    pub fn logged(&self, words: &[&str]) -> Option<&str> {
        let address = self.function.address.to_string();
        self.machine.log.find(&[words, &[&address]].concat())
    }

    /// The same for a message that names no card.
    pub fn logged_anywhere(&self, words: &[&str]) -> Option<&str> {
        self.machine.log.find(words)
    }
}

impl Explanation {
    /// For a card that the driver of the working ones cannot serve too. That is no fault in a display card.
    pub fn beside_newer_cards(self, case: &Case) -> Self {
        Self {
            fix: "use it only for a display, or remove it: the other cards need this driver"
                .to_owned(),
            is_spare: !case.function.is_a_compute_card(&case.pass.files),
            ..self
        }
    }

    pub fn put_in(self, note: &mut Note) {
        note.message = self.message;
        note.fix = Some(self.fix);
        note.cause = Some(self.cause);
    }
}

pub(crate) fn because(
    cause: Cause,
    message: impl Into<String>,
    fix: impl Into<String>,
) -> Option<Explanation> {
    Some(Explanation {
        cause,
        message: message.into(),
        fix: fix.into(),
        is_spare: false,
    })
}
