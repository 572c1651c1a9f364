//! Learns what the host and its users are called, and where their homes are.

use std::path::Path;

use super::homes::Homes;
use super::names::Names;
use crate::model::Snapshot;
use crate::system::System;

/// Other ids are those of services, whose names are no one's own.
const HUMAN_UIDS: std::ops::Range<u32> = 1000..65534;

#[derive(Default)]
pub(super) struct Identities {
    pub names: Names,
    pub homes: Homes,
}

impl Identities {
    /// `system` must not be recording, and `snapshot` must not be scrubbed yet.
    pub fn of(system: &System, snapshot: &Snapshot) -> Self {
        let mut identities = Self::default();
        if let Some(host) = &snapshot.host.name {
            identities.names.add_host(host);
        }
        for status in &snapshot.devices {
            for process in status.processes.iter().flatten() {
                if let Some(user) = &process.user {
                    identities.names.add_user(user);
                }
            }
        }
        identities.learn_accounts(&system.files.text("/etc/passwd").unwrap_or_default());
        identities.learn_caller(system);
        identities
    }

    fn learn_accounts(&mut self, passwd: &str) {
        for line in passwd.lines() {
            let cells: Vec<&str> = line.split(':').collect();
            if let [name, _password, uid, _gid, _comment, home, ..] = cells[..]
                && let Ok(uid) = uid.parse()
                && (uid == 0 || HUMAN_UIDS.contains(&uid))
            {
                self.names.add_user(name);
                self.homes.add(home, name);
            }
        }
    }

    /// The users of a cluster are seldom in `/etc/passwd`.
    fn learn_caller(&mut self, system: &System) {
        for variable in ["USER", "LOGNAME", "USERNAME", "SUDO_USER"] {
            if let Some(name) = system.env.get(variable) {
                self.names.add_user(&name);
            }
        }
        for variable in ["HOME", "USERPROFILE"] {
            if let Some(home) = system.env.get(variable)
                && let Some(folder) = Path::new(&home).file_name()
            {
                let user = system.env.get("USER");
                let folder = folder.to_string_lossy();
                self.homes.add(&home, user.as_deref().unwrap_or(&folder));
            }
        }
    }
}
